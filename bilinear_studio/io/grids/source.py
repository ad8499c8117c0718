"""The path of a grid and the settings for reading it. The commands import this module without NumPy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.paths import decode_path, encode_path

DEFAULT_IMAGE_SIDE = 512

CropBox = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of an image's width and height."""

Alignment = Literal["none", "auto", "points"]


@dataclass(frozen=True)
class GridSource:
    """A directory of images, an array or a table, and how to read it. Omitted settings are inferred.

    Attributes:
        path: The directory or file.
        pattern: How a directory's file names encode the factors, such as "{person}/*_{light}.pgm".
        factors: Style, content and any further factors, by name or by number from 1, among a pattern's
            fields, an array's axes or a table's columns. An empty entry is inferred.
        names: New names for those factors. An empty entry keeps the name.
        features: A table's measured columns, as names, numbers or ranges such as "4-13".
        crop: The part of each image to keep after alignment: left, top, right and bottom, from 0 to 1.
        align: "none", "auto" to align the images to each other, or "points" to align them by `points`.
        points: For each marked image, its name and then x, y, x, y of its two landmarks, as fractions of
            its width and height.
        size: The maximum side in pixels. Larger images are downscaled.

    Raises:
        InputError: If `crop` or `size` is out of range.
    """

    path: Path
    pattern: str | None = None
    factors: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    crop: CropBox | None = None
    align: Alignment = "none"
    points: tuple[tuple[str, float, float, float, float], ...] = ()
    size: int = DEFAULT_IMAGE_SIDE

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))  # Scripts often pass a string.
        if self.crop:
            left, top, right, bottom = self.crop
            if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
                raise InputError(
                    "A crop is left, top, right and bottom, each from 0 to 1, with left before right and "
                    f"top before bottom. Got {left:g}, {top:g}, {right:g}, {bottom:g}."
                )
        if self.size < 1:
            raise InputError(f"The size of pictures must be at least 1 pixel, not {self.size}.")

    def to_json(self, base: Path) -> dict[str, Any]:
        """Serialize the source.

        Args:
            base: The directory of the file that will store the result.

        Returns:
            A JSON object, in which the path is relative to `base` or to the home directory.
        """
        from bilinear_studio.io.grids.stored_source import StoredGridSource
        from bilinear_studio.io.schema import encode_record

        # The conversions are for NumPy scalars, which msgspec does not encode.
        crop = self.crop
        stored = StoredGridSource(
            path=encode_path(self.path, base),
            pattern=self.pattern,
            factors=tuple(map(str, self.factors)),
            names=tuple(map(str, self.names)),
            features=tuple(map(str, self.features)),
            crop=(float(crop[0]), float(crop[1]), float(crop[2]), float(crop[3])) if crop else None,
            align=self.align,
            points=tuple(
                (str(name), float(x1), float(y1), float(x2), float(y2))
                for name, x1, y1, x2, y2 in self.points
            ),
            size=int(self.size),
        )
        return encode_record(stored)

    @classmethod
    def from_json(cls, data: dict[str, Any], base: Path) -> GridSource:
        """Deserialize a source.

        Args:
            data: The result of `to_json`.
            base: The present directory of the file that stored `data`.

        Returns:
            The source, with an absolute path.

        Raises:
            SchemaError: If a key of `data` is missing, of the wrong type or out of range.
        """
        from bilinear_studio.io.grids.stored_source import StoredGridSource
        from bilinear_studio.io.schema import check_stored, decode_record

        stored = decode_record(StoredGridSource, data)
        if stored.crop:
            left, top, right, bottom = stored.crop
            check_stored(left < right and top < bottom, f"crop must have a positive area, got {stored.crop}")
        return cls(
            path=decode_path(stored.path, base),
            pattern=stored.pattern,
            factors=stored.factors,
            names=stored.names,
            features=stored.features,
            crop=stored.crop,
            align=stored.align,
            points=stored.points,
            size=stored.size,
        )


@dataclass(frozen=True)
class SkippedFile:
    """A file that is not in the grid.

    Attributes:
        file: Its path, relative to the grid's directory.
        reason: The rest of a sentence that starts with that path.
    """

    file: str
    reason: str
