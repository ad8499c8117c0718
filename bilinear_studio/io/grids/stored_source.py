"""The stored schema of `GridSource`, which imports it lazily because it needs msgspec and NumPy."""

from typing import Annotated, Literal

import msgspec

from bilinear_studio.io.schema import UnitFloat

# A fraction of an image's side. A landmark may be outside the image, but not far enough to overflow.
_LandmarkCoordinate = Annotated[float, msgspec.Meta(ge=-100, le=100)]
_Landmarks = tuple[str, _LandmarkCoordinate, _LandmarkCoordinate, _LandmarkCoordinate, _LandmarkCoordinate]


class StoredGridSource(msgspec.Struct, frozen=True):
    """A `source` in a project. `GridSource` describes the keys."""

    path: str
    pattern: str | None = None
    factors: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    crop: tuple[UnitFloat, UnitFloat, UnitFloat, UnitFloat] | None = None
    align: Literal["none", "auto", "points"] = "none"
    points: tuple[_Landmarks, ...] = ()
    size: Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)] = 512
