"""The bilinear paper's experiments on face images: basis images, extrapolation and translation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from bilinear_studio.bilinear.extrapolate.extrapolator import Extrapolator
from bilinear_studio.bilinear.fit import Fitter
from bilinear_studio.bilinear.grid import Factor, Grid
from bilinear_studio.bilinear.model import Model
from bilinear_studio.bilinear.translate.translator import Translator
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.workflows.exports.report import (
    ReportFigure,
    ReportSection,
    ReportTable,
    render_image_grid,
    stack_horizontally,
)

_MIN_LABELS = 4
_BASIS_GRID_SHAPE = (3, 4)
_HELD_OUT_LABELS = slice(1, None, 4)
_MAX_EXTRAPOLATION_COLUMNS = 7
_MAX_TRANSLATION_COLUMNS = 4
_DEFAULT_TITLE = "the studio's default"
# The report uses the paper's terms and equation numbers, in the order of its figure 9.
_EXTRAPOLATION_ROWS: dict[str, str] = {
    "asymmetric": "asymmetric (equation 20)",
    "combination": "linear combination",
    "paper": "hybrid (equation 21)",
    "default": _DEFAULT_TITLE,
}


def select_complete_subgrid(grid: Grid) -> Grid:
    """Return a two-factor grid without missing cells, so that every prediction has a true image.

    The labels with the largest fraction of missing cells are dropped first.

    Raises:
        InputError: If `grid` does not hold images, or fewer than 4 × 4 cells remain.
    """
    if not grid.layout.picture_shape:
        raise InputError("The experiments on faces need a grid of pictures.")
    indices = [list(range(label_count)) for label_count in grid.layout.shape[:2]]
    observed_mask = grid.counts.reshape(*grid.layout.shape[:2], -1)[..., 0] > 0
    while not (submask := observed_mask[np.ix_(*indices)]).all():
        observed_fractions = (submask.mean(axis=1), submask.mean(axis=0))
        axis = int(observed_fractions[1].min() < observed_fractions[0].min())
        del indices[axis][observed_fractions[axis].argmin()]
    style_indices, content_indices = indices
    if min(len(style_indices), len(content_indices)) < _MIN_LABELS:
        raise InputError(
            f"The experiments on faces need {_MIN_LABELS} styles by {_MIN_LABELS} contents without a missing "
            f"cell, but the grid has {len(style_indices)} by {len(content_indices)}."
        )
    return _select_subgrid(grid, style_indices, content_indices)


def reproduce_basis_images(grid: Grid, progress: Progress) -> ReportSection:
    """Figures 2 to 4: the symmetric and both asymmetric models of a small part of `grid`, at full rank."""
    style_count, content_count = _BASIS_GRID_SHAPE
    subgrid = _select_subgrid(grid, range(style_count), _sample_evenly(grid.layout.shape[1], content_count))
    fitter = Fitter(subgrid, progress)
    styles, contents = subgrid.layout.factors
    cells = fitter.fit(_BASIS_GRID_SHAPE).reconstruct().reshape(*_BASIS_GRID_SHAPE, *_get_image_shape(grid))
    reconstruction = render_image_grid(list(cells), styles.labels, contents.labels, "Reconstructed")
    figures = []
    for name, style_factor, caption in (
        ("figure-2", None, "Figure 2. The symmetric model: one set of basis images, which two vectors mix."),
        ("figure-3", 1, "Figure 3. The asymmetric model, with a basis for each column."),
        ("figure-4", 0, "Figure 4. The asymmetric model, with a basis for each row."),
    ):
        basis_image = _render_basis(fitter.fit(_BASIS_GRID_SHAPE, style_factor), _get_image_shape(grid))
        figures.append(ReportFigure(name, caption, stack_horizontally(basis_image, reconstruction)))
    return ReportSection(
        "Figures 2 to 4: basis images",
        ["Three styles by four contents, which full rank rebuilds exactly.", *figures],
    )


def reproduce_extrapolation(grid: Grid, progress: Progress) -> ReportSection:
    """Section 5: hold out most cells of every fourth style, and predict them with each model."""
    style_count, content_count = grid.layout.shape
    image_shape = _get_image_shape(grid)
    observed_contents = _sample_evenly(content_count, min(5, content_count // 2))
    held_out_contents = [content for content in range(content_count) if content not in observed_contents]
    test_styles = range(style_count)[_HELD_OUT_LABELS]
    extrapolator = Extrapolator(
        grid, [(style, content) for style in test_styles for content in held_out_contents]
    )
    figure_cells = [
        (test_styles[0], held_out_contents[index])
        for index in _sample_evenly(len(held_out_contents), _MAX_EXTRAPOLATION_COLUMNS)
    ]
    table_rows = []
    image_rows = []
    for index, (method, title) in enumerate(_EXTRAPOLATION_ROWS.items()):
        method_count = len(_EXTRAPOLATION_ROWS)
        method_progress = scale_progress(progress, index / method_count, (index + 1) / method_count)
        table_rows.append([title, f"{extrapolator.fill(method, None, method_progress).error:.1f}"])
        image_rows.append([extrapolator.predict(cell, method).reshape(image_shape) for cell in figure_cells])
    image_rows.append([grid.values[cell].reshape(image_shape) for cell in figure_cells])
    column_titles = [grid.layout.factors[1].labels[content] for _, content in figure_cells]
    image = render_image_grid(image_rows, [*_EXTRAPOLATION_ROWS.values(), "truth"], column_titles)
    return ReportSection(
        "Section 5: extrapolation",
        [
            f"Every fourth style keeps {len(observed_contents)} of its {content_count} cells. "
            "The paper judges by eye.",
            ReportTable("extrapolation", ("model", "RMSE, grey levels"), table_rows),
            ReportFigure("extrapolation", "The first of those styles, by each model of figure 9.", image),
        ],
    )


def reproduce_translation(grid: Grid, progress: Progress) -> ReportSection:
    """Section 6: hold out every fourth style and content, and translate images in which both are new."""
    style_count, content_count = grid.layout.shape
    test_styles = range(style_count)[_HELD_OUT_LABELS]
    test_contents = range(content_count)[_HELD_OUT_LABELS]
    test_cells = [(style, content) for style in test_styles[:3] for content in test_contents[:2]]
    training_styles = [style for style in range(style_count) if style not in test_styles]
    training_contents = [content for content in range(content_count) if content not in test_contents]
    training_grid = _select_subgrid(grid, training_styles, training_contents)
    images = grid.values.reshape(style_count, content_count, *_get_image_shape(grid))
    truths = [
        (images[style, training_contents], images[training_styles, content]) for style, content in test_cells
    ]
    translators = {
        "equations 22 and 23": Translator(training_grid, "paper"),
        _DEFAULT_TITLE: Translator(training_grid),
    }
    table_rows = []
    figure_rows: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # For the first test cell.
    for method_index, (title, translator) in enumerate(translators.items()):
        errors = []
        for cell_index, (cell, (true_row, true_column)) in enumerate(zip(test_cells, truths, strict=True)):
            progress((method_index + cell_index / len(test_cells)) / len(translators))
            result = translator.translate(images[cell])
            errors.append(
                [_compute_mean_rmse(result.row, true_row), _compute_mean_rmse(result.column, true_column)]
            )
            figure_rows.setdefault(title, (result.row, result.column))
        table_rows.append([title, *(f"{error:.1f}" for error in np.mean(errors, axis=0))])
    figure_rows["truth"] = truths[0]
    return ReportSection(
        "Section 6: translation",
        [
            f"Every fourth style and content is left out, and {len(test_cells)} pictures with both new are "
            "translated. The paper judges by eye.",
            ReportTable("translation", ("method", "RMSE, new style", "RMSE, new content"), table_rows),
            ReportFigure(
                "figure-10",
                "Figure 10.",
                _render_translation(images[test_cells[0]], figure_rows, training_grid),
            ),
        ],
    )


def _render_basis(model: Model, image_shape: tuple[int, ...]) -> Image.Image:
    """Draw the basis images, each scaled so that zero is mid-grey and its extreme is black or white."""
    basis = 128 + 127 * model.basis / np.abs(model.basis).max(axis=-1, keepdims=True).clip(1e-9)
    row_titles, column_titles = (
        factor.labels
        if index == model.style
        else [f"{factor.name} {number}" for number in range(1, rank + 1)]
        for index, (factor, rank) in enumerate(zip(model.layout.factors, model.ranks, strict=True))
    )
    images = list(basis.reshape(*model.ranks, *image_shape))
    return render_image_grid(images, row_titles, column_titles, "Basis images")


def _render_translation(
    input_image: np.ndarray, rows: dict[str, tuple[np.ndarray, np.ndarray]], training_grid: Grid
) -> Image.Image:
    """Draw `input_image`, then each of `rows`: its images by training content, and by training style."""
    styles, contents = training_grid.layout.factors
    panels = [render_image_grid([[input_image]], [], [""], "Given")]
    for part_index, title, labels in (
        (0, "The new style, with each known content", contents.labels),
        (1, "The new content, in each known style", styles.labels),
    ):
        indices = _sample_evenly(len(labels), _MAX_TRANSLATION_COLUMNS)
        image_rows = [list(parts[part_index][indices]) for parts in rows.values()]
        panels.append(render_image_grid(image_rows, list(rows), [labels[index] for index in indices], title))
    return stack_horizontally(*panels)


def _select_subgrid(grid: Grid, style_indices: Sequence[int], content_indices: Sequence[int]) -> Grid:
    """Return these styles and contents of `grid`, at the first label of any further factor."""
    factors = tuple(
        Factor(factor.name, tuple(factor.labels[index] for index in indices))
        for factor, indices in zip(grid.layout.factors, (style_indices, content_indices), strict=False)
    )
    first_labels = [np.array(0)] * (grid.counts.ndim - 2)
    selection = (*np.ix_(style_indices, content_indices), *first_labels)
    return Grid(replace(grid.layout, factors=factors), grid.values[selection], grid.counts[selection])


def _sample_evenly(length: int, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced indices below `length`, including the first and the last."""
    return sorted(set(np.linspace(0, length - 1, max_count).round().astype(int).tolist()))


def _get_image_shape(grid: Grid) -> tuple[int, ...]:
    return grid.layout.picture_shape or ()


def _compute_mean_rmse(images: np.ndarray, true_images: np.ndarray) -> float:
    """Return the mean, over the first axis, of each image's root-mean-square error."""
    return float(np.sqrt(((images - true_images) ** 2).reshape(len(images), -1).mean(axis=1)).mean())
