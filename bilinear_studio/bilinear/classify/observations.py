"""Labelled observations before any averaging."""

from dataclasses import dataclass, replace

import numpy as np

from bilinear_studio.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Observations:
    """N observations with their labels. Labels are converted to arrays of strings.

    Attributes:
        features: Finite values [N, K]: flattened images of `picture_shape`, or one value for each of
            `feature_names`.
        styles: The style label of each row [N], or None if unknown.
        contents: The content label of each row [N], or None if unknown. An empty label is also unknown.
        picture_shape: (H, W) or (H, W, 3) if the rows are images.
        feature_names: The column names if the rows come from a table.
        style_name: The name of the style factor, for messages and exports.
        content_name: The name of the content factor, for messages and exports.

    Raises:
        InputError: `features` is not a finite numeric matrix, or the labels have another length.
    """

    features: np.ndarray
    styles: np.ndarray | None = None
    contents: np.ndarray | None = None
    picture_shape: tuple[int, ...] | None = None
    feature_names: tuple[str, ...] = ()
    style_name: str = "style"
    content_name: str = "content"

    def __post_init__(self) -> None:
        features = np.asarray(self.features)
        if features.ndim != 2 or not features.size or features.dtype.kind not in "biuf":
            raise InputError(
                "features must be a non-empty numeric array [rows, features], "
                f"got dtype {features.dtype} and shape {features.shape}."
            )
        if not (is_finite := np.isfinite(features)).all():
            row, column = np.argwhere(~is_finite)[0]
            raise InputError(
                f"Every feature must be a finite number, got {features[row, column]} "
                f"for feature {column + 1} of observation {row + 1}."
            )
        object.__setattr__(self, "features", features)
        for name in ("styles", "contents"):
            if (labels := getattr(self, name)) is not None:
                if len(labels) != len(features):
                    raise InputError(
                        f"{name} must have {len(features)} labels, one per observation, got {len(labels)}."
                    )
                object.__setattr__(self, name, np.asarray(labels).astype(str))

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: np.ndarray) -> Observations:
        """Select a subset of the observations.

        Args:
            rows: A boolean mask [N], or row indices.

        Returns:
            The selected rows with their labels.
        """
        styles, contents = (
            None if labels is None else labels[rows] for labels in (self.styles, self.contents)
        )
        return replace(self, features=self.features[rows], styles=styles, contents=contents)


def encode_labels(labels: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the distinct `labels` [N] in order of first occurrence, and each one's index [N] among them."""
    indices = {label: index for index, label in enumerate(dict.fromkeys(labels.tolist()))}
    return tuple(indices), np.fromiter(map(indices.__getitem__, labels.tolist()), np.intp, len(labels))


def standardize_features(train: Observations, test: Observations) -> tuple[Observations, Observations]:
    """Return both sets with each feature in training standard deviations from the training mean."""
    mean = train.features.mean(axis=0)
    scale = np.where((train.features == train.features[0]).all(axis=0), 1, train.features.std(axis=0))
    train, test = (replace(subset, features=(subset.features - mean) / scale) for subset in (train, test))
    return train, test
