"""The messages that one pane sends to another through the window, so that neither imports the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bilinear_studio.documents.grid_origin import GridOrigin


@dataclass(frozen=True)
class OpenMixtureMessage:
    """Asks Explore to open `origin` and show a mixture. `weights` has each factor's weights by label."""

    origin: GridOrigin
    weights: Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class OpenGridMessage:
    """Asks Explore or Generalise to open a grid without the import dialog.

    Attributes:
        origin: The grid, whose factors are already determined.
        page: The page of Generalise that opens it.
        photo: An input image for the Translate page.
    """

    origin: GridOrigin
    page: str = "extrapolate"
    photo: Path | None = None


type PaneMessage = OpenGridMessage | OpenMixtureMessage
