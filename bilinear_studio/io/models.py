"""Model files: an .npz of plain arrays, one of which is a JSON description."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from bilinear_studio.bilinear.grid import Factor, Layout
from bilinear_studio.bilinear.model import Model
from bilinear_studio.core.errors import InputError
from bilinear_studio.io.archives import (
    DESERIALIZATION_ERRORS,
    open_archive,
    parse_stored_json,
    read_archive_arrays,
)
from bilinear_studio.io.overwrite import protect_files, write_output
from bilinear_studio.io.paths import check_stored_path, get_relative_path
from bilinear_studio.io.schema import (
    FiniteFloat,
    Index,
    check_file_format,
    check_stored,
    decode_record,
    encode_record,
    get_stored_array,
)
from bilinear_studio.io.versions import get_program_version

MODEL_FORMAT = "bilinear-studio model"
MODEL_FORMAT_VERSION = 1
MAX_MODEL_BYTES = 8 * 2**30

# Released versions stored the labels of a grid built in Python without converting them to strings.
_StoredName = str | int | float | bool | None


class StoredFactor(msgspec.Struct, frozen=True):
    """One entry of a model description's `factors`."""

    name: _StoredName
    labels: Annotated[tuple[_StoredName, ...], msgspec.Meta(min_length=1)]


class StoredModel(msgspec.Struct, frozen=True, omit_defaults=True):
    """A model's description. Only a model file has the optional keys; a model in a project does not."""

    format: str
    version: Index
    factors: Annotated[tuple[StoredFactor, ...], msgspec.Meta(min_length=2)]
    picture_shape: tuple[Index, ...] | None
    features: tuple[_StoredName, ...]
    style: Index | None
    explained: FiniteFloat
    program: str | None = None
    source: str | None = None
    source_sha256: str | None = None


def serialize_model(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the description of `model` as a JSON object, and its arrays by name."""
    return encode_record(_describe_model(model)), _collect_arrays(model)


def deserialize_model(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    """The inverse of `serialize_model`. Raises `SchemaError` if a key or an array is invalid."""
    return _build_model(decode_record(StoredModel, description), arrays)


def save_model(path: Path | str, model: Model, source: Path | None = None) -> None:
    """Save a model as an .npz file.

    Args:
        path: The file to write.
        model: The fitted model.
        source: The path of the grid that it was fitted to, which `render` then never replaces.

    Raises:
        InputError: If `path` cannot be written, or the overwrite policy protects it.
    """
    path = Path(path)
    stored = msgspec.structs.replace(_describe_model(model), program=get_program_version())
    if source:
        stored = _add_source_path(stored, get_relative_path(source, path.parent))
    description = np.array(json.dumps(encode_record(stored)))
    with (
        protect_files(inputs=[source] if source else []),
        write_output(path) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        np.savez(file, allow_pickle=False, description=description, **_collect_arrays(model))


def load_model(path: Path | str) -> Model:
    """Load a model.

    Args:
        path: An .npz file that `save_model` or the `fit` command wrote.

    Returns:
        The model.

    Raises:
        InputError: If the file is not a model, is damaged, exceeds 8 GB, or has a newer format.
    """
    path = Path(path)
    damaged_error = InputError(f"{path} is not a fitted model, or is damaged.")
    with open_archive(path, MAX_MODEL_BYTES, damaged_error) as archive:
        arrays = read_archive_arrays(archive)
        text = str(get_stored_array(arrays, "description", (), kinds="U"))
        description = parse_stored_json(text, "description")
        check_file_format(path, description, MODEL_FORMAT, MODEL_FORMAT_VERSION)
        return _build_model(decode_record(StoredModel, description), arrays)


def find_model_inputs(model_path: Path, output: Path) -> list[Path]:
    """Return the paths that `output` must not replace: the model, and the grid that it was fitted to.

    `load_model` must have accepted `model_path`. A grid that is stored as a digest is found only if it is
    `output` or an ancestor of `output`.
    """
    with np.load(model_path, allow_pickle=False) as arrays:
        stored = decode_record(StoredModel, json.loads(str(arrays["description"])))
    if stored.source is not None:
        return [model_path, (model_path.parent / stored.source).resolve()]
    grid_paths = (
        candidate
        for candidate in (output, *output.absolute().parents, *output.resolve().parents)
        if _hash_path(get_relative_path(candidate, model_path.parent)) == stored.source_sha256
    )
    return [model_path, *grid_paths]


def is_model_file(path: Path) -> bool:
    """Return whether `path` has the members of a model, as opposed to another .npz file."""
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, *DESERIALIZATION_ERRORS):
        return False
    with archive:
        return {"description.npy", "basis.npy"} <= set(archive.namelist())


def _describe_model(model: Model) -> StoredModel:
    # The conversions are for NumPy scalars, which msgspec does not encode.
    layout = model.layout
    return StoredModel(
        format=MODEL_FORMAT,
        version=MODEL_FORMAT_VERSION,
        factors=tuple(
            StoredFactor(str(factor.name), tuple(map(str, factor.labels))) for factor in layout.factors
        ),
        picture_shape=None if layout.picture_shape is None else tuple(map(int, layout.picture_shape)),
        features=tuple(map(str, layout.features)),
        style=None if model.style is None else int(model.style),
        explained=float(model.explained),
    )


def _collect_arrays(model: Model) -> dict[str, np.ndarray]:
    arrays = {"basis": model.basis, "counts": model.counts}
    for index, (vectors, spectrum) in enumerate(zip(model.vectors, model.spectra, strict=True)):
        arrays[f"vectors_{index}"] = vectors
        arrays[f"spectrum_{index}"] = spectrum
    return arrays


def _add_source_path(stored: StoredModel, relative_path: str) -> StoredModel:
    """Return `stored` with the grid's `relative_path`, or only its digest if it may name a user."""
    private_names = {"home", "users", Path.home().name.casefold(), Path.home().resolve().name.casefold()}
    if private_names.isdisjoint(relative_path.casefold().split("/")):
        return msgspec.structs.replace(stored, source=relative_path)
    return msgspec.structs.replace(stored, source_sha256=_hash_path(relative_path))


def _hash_path(path: str) -> str:
    return hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()


def _build_model(stored: StoredModel, arrays: Mapping[str, np.ndarray]) -> Model:
    """Return the model, or raise `SchemaError` if `arrays` are inconsistent with `stored` or each other."""
    factors = tuple(Factor(str(factor.name), tuple(map(str, factor.labels))) for factor in stored.factors)
    layout = Layout(factors, stored.picture_shape, tuple(map(str, stored.features)))

    basis = get_stored_array(arrays, "basis", (None,) * (len(factors) + 1))
    check_stored(basis.size, f"the array basis has the empty shape {basis.shape}")
    *ranks, observation_length = basis.shape
    _check_observation_length(layout, observation_length)

    counts = get_stored_array(arrays, "counts", layout.shape, kinds="biuf")
    check_stored(counts.min() >= 0 and counts.any(), "the array counts is negative or all zero")
    if stored.style is not None:
        check_stored(
            stored.style < len(factors) and ranks[stored.style] == layout.shape[stored.style],
            f"style must be the index of a factor with a basis for each label, got {stored.style}",
        )
    if stored.source is not None:
        check_stored_path(stored.source)
    vectors = tuple(
        get_stored_array(arrays, f"vectors_{index}", shape)
        for index, shape in enumerate(zip(layout.shape, ranks, strict=True))
    )
    spectra = tuple(
        get_stored_array(arrays, f"spectrum_{index}", (label_count,))
        for index, label_count in enumerate(layout.shape)
    )
    return Model(
        layout=layout,
        vectors=vectors,
        basis=basis,
        counts=counts,
        explained=stored.explained,
        spectra=spectra,
        style=stored.style,
    )


def _check_observation_length(layout: Layout, length: int) -> None:
    if (shape := layout.picture_shape) is not None:
        check_stored(
            len(shape) >= 2 and shape[2:] in ((), (3,)) and prod(shape) == length,
            f"picture_shape must be (H, W) or (H, W, 3) with {length} values, got {shape}",
        )
    check_stored(
        len(layout.features) in (0, length),
        f"features must have 0 or {length} names, got {len(layout.features)}",
    )
