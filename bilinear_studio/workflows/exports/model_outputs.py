"""Exporting from a model: one observation, a contact sheet, a sweep, or the coefficients.

Observations that are not images are drawn as curves, or written as numbers if the suffix is .csv or .tsv.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.mixing import Mixer
from bilinear_studio.bilinear.model import Model, Point
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.suffixes import TABLE_OUTPUT_DELIMITERS
from bilinear_studio.io.tables.table import check_table_path, write_table
from bilinear_studio.workflows.exports.contact_sheet import render_contact_sheet
from bilinear_studio.workflows.exports.drawing import (
    Limits,
    compute_value_limits,
    render_chart,
    render_image,
    upscale_image,
)
from bilinear_studio.workflows.exports.slides import FPS, export_captioned_movie


def export_picture(path: Path | str, model: Model, point: Point) -> None:
    """Save the observation at one point.

    Args:
        path: An image file. For a model of measurements, it gets a chart, or may be a .csv or .tsv file.
        model: The model to render.
        point: A coefficient vector [r_f] for each factor.

    Raises:
        InputError: If the suffix is unsupported, or `path` cannot be written or is protected.
    """
    path = Path(path)
    observation = model.render(point)
    if _is_table_output(path, model):
        write_table(path, _get_feature_names(model), [observation])
    elif model.layout.picture_shape:
        write_picture(path, observation.reshape(model.layout.picture_shape))
    else:
        chart = render_chart(model.layout, observation, compute_value_limits([observation]))
        write_picture(path, np.asarray(chart))


def export_contact_sheet(path: Path | str, model: Model, progress: Progress = ignore_progress) -> None:
    """Save the model's reconstruction of every cell, with the imputed cells marked.

    Args:
        path: An image file, or for a model of measurements a .csv or .tsv file.
        model: The model to render.
        progress: Called with the completed fraction, from 0 to 1.

    Raises:
        InputError: If the suffix is unsupported, or `path` cannot be written or is protected.
    """
    path = Path(path)
    if not _is_table_output(path, model):
        write_picture(path, np.asarray(render_contact_sheet(model, progress)))
        return
    factors = model.layout.factors
    values = model.reconstruct()

    def iterate_rows() -> Iterator[list[object]]:
        for row_index, cell in enumerate(np.ndindex(model.counts.shape)):
            progress(row_index / model.counts.size)
            labels = [factor.labels[index] for factor, index in zip(factors, cell, strict=True)]
            yield [*labels, "no" if model.counts[cell] else "yes", *values[cell]]

    header = [*(factor.name for factor in factors), "filled", *_get_feature_names(model)]
    write_table(path, header, iterate_rows())


def export_sweep(
    path: Path | str,
    model: Model,
    points: Sequence[Point],
    progress: Progress = ignore_progress,
    captions: Sequence[str] = (),
) -> None:
    """Save a movie of 25 frames per second, with a frame for each point.

    Args:
        path: An .mp4 or .gif file, or for a model of measurements a .csv or .tsv file.
        model: The model to render.
        points: For each frame, a coefficient vector [r_f] for each factor.
        progress: Called with the completed fraction, from 0 to 1.
        captions: A caption for each point. If given, the movie is sized for a slide.

    Raises:
        InputError: If the suffix is unsupported, or `path` cannot be written or is protected.
    """
    from bilinear_studio.io.video.writing import write_movie  # PyAV is slow to import.

    path = Path(path)
    layout = model.layout
    if _is_table_output(path, model):
        rows = ([index, *model.render(point)] for index, point in enumerate(points))
        write_table(path, ["frame", *_get_feature_names(model)], rows)
        return
    mixer = Mixer(model)
    limits: Limits = (0, 255)
    if points and not layout.picture_shape:
        limits = compute_value_limits([mixer.render(point) for point in points])

    def render_observations() -> Iterator[np.ndarray]:
        for index, point in enumerate(points):
            progress(index / len(points))
            yield mixer.render(point)

    def render_frame(observation: np.ndarray) -> np.ndarray:
        if layout.picture_shape:
            return np.asarray(upscale_image(render_image(layout, observation)))
        return np.asarray(render_chart(layout, observation, limits))

    if captions:
        export_captioned_movie(path, layout, zip(render_observations(), captions, strict=True), limits)
    else:
        write_movie(path, map(render_frame, render_observations()), FPS)


def export_coefficients(path: Path | str, model: Model) -> None:
    """Save the coefficient vector of each label of each factor, one in each row.

    Args:
        path: A .csv or .tsv file.
        model: The model. An asymmetric model's style has bases instead of coefficients, and gets no rows.

    Raises:
        InputError: If the suffix is unsupported, or `path` cannot be written or is protected.
    """
    path = Path(path)
    check_table_path(path, "coefficients")
    factors = model.layout.factors
    factor_indices = [index for index in range(len(factors)) if index != model.style]
    max_rank = max(model.ranks[index] for index in factor_indices)
    rows = (
        [factors[index].name, label, *vector, *[None] * (max_rank - len(vector))]
        for index in factor_indices
        for label, vector in zip(factors[index].labels, model.vectors[index], strict=True)
    )
    write_table(path, ["factor", "label", *(f"c{index + 1}" for index in range(max_rank))], rows)


def _is_table_output(path: Path, model: Model) -> bool:
    return model.layout.picture_shape is None and path.suffix.lower() in TABLE_OUTPUT_DELIMITERS


def _get_feature_names(model: Model) -> Sequence[str]:
    return model.layout.features or [str(index + 1) for index in range(model.basis.shape[-1])]
