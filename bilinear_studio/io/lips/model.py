"""Lip model files: an .npz of plain arrays with a version number. docs/formats.md lists the arrays."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.archives import open_archive, read_archive_arrays
from bilinear_studio.io.overwrite import write_output
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.schema import SchemaError, check_stored, get_stored_array
from bilinear_studio.io.versions import format_newer_version_message, get_program_version
from bilinear_studio.lips.contours import POINT_COUNT, normalize_contours
from bilinear_studio.lips.model import FEATURE_RADII, LipModel, to_seam
from bilinear_studio.lips.regression import NEUTRAL_SHAPE, Regression, extract_features
from bilinear_studio.surfaces.surface import Surface

# The weights suit only the features that they were trained on, so any change to those is a new version.
_VERSION = 1
_MAX_UNPACKED_BYTES = 100 * 2**20
_SHAPE_SIZE = 2 * POINT_COUNT

type _Arrays = Mapping[str, np.ndarray]


@cache
def shipped_lip_model() -> LipModel:
    """Return the bundled lip model, which is loaded once."""
    return load_lip_model(get_resource_path("lips/lip-model.npz"))


def save_lip_model(path: Path | str, model: LipModel) -> None:
    """Write a lip model file.

    Args:
        path: The .npz file to write.
        model: The model. Its name is not stored.

    Raises:
        InputError: `path` may not be replaced.
    """
    arrays = _encode_surface(model.surface) | _encode_regression(model.judge, "judge")
    for index, step in enumerate(model.steps):
        arrays |= _encode_regression(step, f"step{index}")
    if model.seam:
        arrays |= _encode_regression(model.seam, "seam")
    with write_output(Path(path)) as temporary_path, temporary_path.open("wb") as file:
        # The version goes last, so that a file which has lost its optional arrays lacks that too.
        np.savez(
            file, allow_pickle=False, **arrays, program=get_program_version(), lip_model_version=_VERSION
        )


def load_lip_model(path: Path | str) -> LipModel:
    """Read a lip model file.

    Args:
        path: A file from `save_lip_model`.

    Returns:
        The model. Its name is the file's, with a checksum that distinguishes files of the same name.

    Raises:
        InputError: The file is not a lip model, is damaged, or is from a newer version.
    """
    path = Path(path)
    damaged_message = f"{path} is not a lip model, or is damaged"
    with open_archive(path, _MAX_UNPACKED_BYTES, InputError(f"{damaged_message}.")) as archive:
        arrays = read_archive_arrays(archive)
    name = f"{path.name} (SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()[:12]})"
    try:
        _check_version(path, arrays)
        return _decode_model(name, arrays)
    except SchemaError as error:
        raise InputError(f"{damaged_message}: {error}.") from error


def _check_version(path: Path, arrays: _Arrays) -> None:
    version = int(get_stored_array(arrays, "lip_model_version", (), kinds="iu"))
    if version > _VERSION:
        program = str(arrays["program"]) if "program" in arrays else None
        raise InputError(f"{path} {format_newer_version_message(version, _VERSION, program)}.")
    check_stored(version == _VERSION, f"lip_model_version must be {_VERSION}, got {version}")


def _decode_model(name: str, arrays: _Arrays) -> LipModel:
    seam = None
    if any(array_name.startswith("seam_") for array_name in arrays):
        seam = _decode_regression(arrays, "seam", output_count=to_seam(NEUTRAL_SHAPE[None]).shape[1])
    return LipModel(
        name=name,
        surface=_decode_surface(arrays),
        steps=tuple(
            _decode_regression(arrays, f"step{index}", output_count=_SHAPE_SIZE)
            for index in range(len(FEATURE_RADII))
        ),
        judge=_decode_regression(arrays, "judge", output_count=1),
        seam=seam,
    )


def _encode_surface(surface: Surface) -> dict[str, np.ndarray]:
    arrays = {
        "surface_centres": surface.centres,
        "surface_axes": surface.axes,
        "surface_spreads": surface.spreads,
        "surface_radii": surface.radii,
        "surface_bounds": surface.bounds,
        "surface_bends": surface.bends,
        "surface_scales": surface.scales,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _decode_surface(arrays: _Arrays) -> Surface:
    def get_optional_array(name: str, shape: tuple[int | None, ...]) -> np.ndarray | None:
        return get_stored_array(arrays, name, shape) if name in arrays else None

    axes = get_stored_array(arrays, "surface_axes", (None, None, _SHAPE_SIZE))
    check_stored(axes.size, "the array surface_axes is empty")
    patch_count, dimension, _ = axes.shape
    surface = Surface(
        centres=get_stored_array(arrays, "surface_centres", (patch_count, _SHAPE_SIZE)),
        axes=axes,
        spreads=get_stored_array(arrays, "surface_spreads", (patch_count, dimension)),
        radii=get_stored_array(arrays, "surface_radii", (patch_count,)),
        bounds=get_optional_array("surface_bounds", (patch_count, 2, dimension)),
        bends=get_optional_array("surface_bends", (patch_count, None, _SHAPE_SIZE)),
        scales=get_optional_array("surface_scales", (_SHAPE_SIZE,)),
    )
    check_stored(
        all((lengths > 0).all() for lengths in (surface.spreads, surface.radii, surface.units)),
        "surface_spreads, surface_radii and surface_scales must be positive",
    )
    check_stored(
        surface.bends is None or surface.bends.shape[1] > dimension,
        f"surface_bends must have more than {dimension} terms",
    )
    return surface


def _encode_regression(regression: Regression, prefix: str) -> dict[str, np.ndarray]:
    return {
        f"{prefix}_direct": regression.direct,
        f"{prefix}_hidden": regression.hidden,
        f"{prefix}_hidden_bias": regression.hidden_bias,
        f"{prefix}_output": regression.output,
        f"{prefix}_output_bias": regression.output_bias,
    }


def _decode_regression(arrays: _Arrays, prefix: str, output_count: int) -> Regression:
    feature_count = _count_features()
    hidden = get_stored_array(arrays, f"{prefix}_hidden", (feature_count, None))
    hidden_count = hidden.shape[1]
    return Regression(
        direct=get_stored_array(arrays, f"{prefix}_direct", (feature_count, output_count)),
        hidden=hidden,
        hidden_bias=get_stored_array(arrays, f"{prefix}_hidden_bias", (hidden_count,)),
        output=get_stored_array(arrays, f"{prefix}_output", (hidden_count, output_count)),
        output_bias=get_stored_array(arrays, f"{prefix}_output_bias", (output_count,)),
    )


@cache
def _count_features() -> int:
    """Return the number of inputs of every regressor, by extracting the features of a blank image."""
    shapes, pose = normalize_contours(NEUTRAL_SHAPE.reshape(1, POINT_COUNT, 2))
    return int(extract_features(np.zeros((1, 2, 2, 2), np.uint8), shapes, pose, FEATURE_RADII[0]).shape[1])
