"""The table of experiments, and the function that runs them into one report."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from bilinear_studio.bilinear.grid import Grid
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.grids import demos
from bilinear_studio.io.overwrite import protect_files
from bilinear_studio.reproduce import classification, faces, fonts, lips, surfaces
from bilinear_studio.workflows.exports.report import ReportSection, check_report_outputs, write_report


class FaceGrids:
    """The data of the experiments on faces: `user_grid`, or else the demo that suits each, loaded lazily."""

    def __init__(self, user_grid: Grid | None) -> None:
        self._user_grid = user_grid and faces.select_complete_subgrid(user_grid)

    @cached_property
    def pose_grid(self) -> Grid:
        return self._user_grid or faces.select_complete_subgrid(demos.load_posed_heads())

    @cached_property
    def lighting_grid(self) -> Grid:
        return self._user_grid or demos.load_heads()


EXPERIMENTS: dict[str, Callable[[FaceGrids, Progress], ReportSection]] = {
    "table-1": lambda _, progress: classification.reproduce_vowel_table(progress),
    "speakers": lambda _, progress: classification.reproduce_speaker_validation(progress),
    "basis": lambda grids, progress: faces.reproduce_basis_images(grids.pose_grid, progress),
    "poses": lambda grids, progress: classification.reproduce_pose_validation(grids.pose_grid, progress),
    "averages": lambda _, progress: fonts.reproduce_shape_averages(progress),
    "fonts": lambda _, progress: fonts.reproduce_font_extrapolation(progress),
    "extrapolation": lambda grids, progress: faces.reproduce_extrapolation(grids.lighting_grid, progress),
    "translation": lambda grids, progress: faces.reproduce_translation(grids.lighting_grid, progress),
    "surfaces": lambda _, progress: surfaces.reproduce_surface_learning(progress),
    "lips": lambda _, progress: lips.reproduce_lip_tracking(progress),
}


def reproduce_papers(
    folder: Path | str,
    grid: Grid | None = None,
    only: Sequence[str] = (),
    progress: Progress = ignore_progress,
    *,
    overwrite: bool = False,
) -> Path:
    """Recompute the papers' tables and figures, and write them beside the published numbers.

    Args:
        folder: The output directory, for `report.md`, a CSV of each table and a PNG of each figure.
        grid: Images of people (the style) by pose or lighting (the content), for the experiments on faces.
            By default they use the synthetic demo heads.
        only: The names of the experiments to run, from `EXPERIMENTS`. By default all are run.
        progress: Called with the completed fraction, from 0 to 1.
        overwrite: Whether to replace files that were edited, or that are not from an earlier report.

    Returns:
        The path of `report.md`.

    Raises:
        InputError: If `only` has an unknown name, `grid` lacks 4 × 4 complete cells of images, or an output
            file is protected.
    """
    if unknown_names := [name for name in only if name not in EXPERIMENTS]:
        raise InputError(
            f"There is no experiment “{unknown_names[0]}”. Choose from {', '.join(EXPERIMENTS)}."
        )
    names = [name for name in EXPERIMENTS if name in only or not only]
    grids = FaceGrids(grid)
    output_directory = Path(folder)
    face_origin = "the grid given" if grid else "the synthetic demo heads"
    data_section = ReportSection("Data", [f"Faces are from {face_origin}."])
    sections: list[ReportSection] = []
    with protect_files("reproduce", overwrite=overwrite):
        for index, name in enumerate(names):
            # An experiment's file names are known once it has run, so a conflict stops the next one.
            check_report_outputs(output_directory, sections)
            experiment_progress = scale_progress(progress, index / len(names), (index + 1) / len(names))
            sections.append(EXPERIMENTS[name](grids, experiment_progress))
        return write_report(output_directory, "The papers, recomputed", [*sections, data_section])
