"""Exporting an extrapolation: the filled cells and their errors."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.extrapolate.extrapolator import Extrapolation
from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.names import create_file_names
from bilinear_studio.io.overwrite import OverwritePolicy, protect_files
from bilinear_studio.io.tables.table import write_table

EXTRAPOLATE_COMMAND = "extrapolate"
TABLE_NAME = "filled.csv"


def export_extrapolation(
    folder: Path | str,
    result: Extrapolation,
    inputs: Sequence[Path] = (),
    progress: Progress = ignore_progress,
) -> None:
    """Save the filled cells.

    Images are saved as <style>/<content>.png, one level deeper for each further factor, and measurements as
    filled.csv. An earlier export's unedited files are removed for the cells that `result` does not fill.

    Args:
        folder: The output directory.
        result: The filled cells.
        inputs: Files and directories that must not be replaced or written into.
        progress: Called with the completed fraction, from 0 to 1.

    Raises:
        InputError: If an output is inside `inputs`, cannot be written, or is protected.
    """
    directory = Path(folder)
    layout = result.layout
    with protect_files(EXTRAPOLATE_COMMAND, inputs=inputs) as policy:
        check_extrapolation_outputs(policy, directory, layout, result.cells)
        paths = _list_output_paths(directory, layout, result.cells)
        if layout.picture_shape:
            for index, (path, values) in enumerate(zip(paths, result.values, strict=True)):
                progress(index / len(paths))
                write_picture(path, values.reshape(layout.picture_shape))
        elif paths:
            features = layout.features or [str(index + 1) for index in range(result.values.shape[1])]
            _write_cell_table(paths[0], result, features, result.values)
        all_paths = _list_output_paths(directory, layout, np.ndindex(layout.shape))
        policy.remove_stale_outputs(set(all_paths) - set(paths))


def export_errors(path: Path, result: Extrapolation) -> None:
    """Save a row for each filled cell, with its root-mean-square error if its true value is known."""
    _write_cell_table(path, result, ["rmse"], ([error] for error in result.errors))


def check_extrapolation_outputs(
    policy: OverwritePolicy, directory: Path, layout: Layout, cells: Iterable[Sequence[int]]
) -> None:
    """Raise `InputError` unless `policy` allows every file of `cells`, each an index into the grid."""
    paths = _list_output_paths(directory, layout, cells)
    policy.check_outside_inputs(*paths)
    policy.check_outputs(*paths)


def _list_output_paths(directory: Path, layout: Layout, cells: Iterable[Sequence[int]]) -> list[Path]:
    if layout.picture_shape is None:
        return [directory / TABLE_NAME] if any(cells) else []
    file_names = [create_file_names(factor.labels) for factor in layout.factors]
    stems = ("/".join(names[index] for names, index in zip(file_names, cell, strict=True)) for cell in cells)
    return [directory / f"{stem}.png" for stem in stems]


def _write_cell_table(
    path: Path, result: Extrapolation, column_names: Sequence[str], values: Iterable[Iterable[float]]
) -> None:
    """Write a row for each cell of `result`: its labels, and then its entry of `values`."""
    factors = result.layout.factors
    rows = (
        [*(factor.labels[index] for factor, index in zip(factors, cell, strict=True)), *cell_values]
        for cell, cell_values in zip(result.cells, values, strict=True)
    )
    write_table(path, [*(factor.name for factor in factors), *column_names], rows)
