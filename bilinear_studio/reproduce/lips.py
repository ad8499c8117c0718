"""Section 3 of the surface paper on the demo clip: the snake, the paper's tracker and the default method.

Contours have shape [40, 2], in pixels. A frame index counts from the start of `FRAME_NUMBERS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from bilinear_studio.core.progress import Progress
from bilinear_studio.io.lips.contours import load_demo_contours
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.contours import compute_contour_error, normalize_contours
from bilinear_studio.lips.gradient_ascent import ASCENT_STEP_COUNT, GradientAscentTracker, Regularizer
from bilinear_studio.lips.methods import LIP_METHODS, pair_frames_with_sightings
from bilinear_studio.surfaces.learn import learn_surface
from bilinear_studio.surfaces.surface import Surface
from bilinear_studio.workflows.exports.drawing import CURVE_COLOUR, HIGHLIGHT_COLOUR, SUPERSAMPLING_FACTOR
from bilinear_studio.workflows.exports.report import (
    ReportFigure,
    ReportSection,
    ReportTable,
    render_image_grid,
)

FRAME_NUMBERS = range(40, 765)  # The clip's first frames are blurred.
_SURFACE_DIMENSION = 5
_PATCH_COUNT = 12
_NEIGHBOUR_COUNT = 60
_MAX_TRACKED_ERROR = 0.1  # In mouth widths. A frame with a larger error counts as lost.
_RELAXATION_FRAME_STEP = 10
_MIN_ROBUSTNESS_RATIO = 2  # The ratio of lost frames that counts as "far more robust".
_TILE_SIZE = np.array([280, 210])
_METHOD_COLOURS = {
    "snake": "#3cc59c",
    "paper": HIGHLIGHT_COLOUR,
    "default": "#5cb8f0",
}  # In the report's order.


@dataclass(frozen=True)
class _LabelledClip:
    """The demo video, with the `reference_contours` [T, 40, 2] of `FRAME_NUMBERS`."""

    seeker: Seeker
    reference_contours: np.ndarray

    def read_frame(self, frame_index: int) -> np.ndarray:
        return self.seeker.frame_at(self.seeker.times[FRAME_NUMBERS[frame_index]])[1]

    def render_tile(self, frame_index: int, contours_by_colour: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the mouth region of a frame at `_TILE_SIZE`, with the contours drawn on it."""
        reference = self.reference_contours[frame_index]
        crop_size = 1.7 * np.ptp(reference[:, 0]) * _TILE_SIZE / _TILE_SIZE[0]
        corner = reference.mean(axis=0) + 0.5 - crop_size / 2
        canvas_size = SUPERSAMPLING_FACTOR * _TILE_SIZE
        canvas = Image.fromarray(self.read_frame(frame_index)).resize(
            tuple(canvas_size), Image.Resampling.BICUBIC, box=(*corner, *(corner + crop_size))
        )
        canvas_contours = {
            colour: (contour + 0.5 - corner) * canvas_size / crop_size
            for colour, contour in contours_by_colour.items()
        }
        return _draw_contours(canvas, canvas_contours)


@dataclass(frozen=True)
class _Relaxations:
    """Gradient ascent on F separate frames, each from a generic mouth at the reference's position.

    Attributes:
        frame_indices: The F frames.
        contours: The contour before each step and after the last, shape [F, steps + 1, 40, 2].
        initial_errors: In mouth widths, shape [F].
        final_errors: Likewise.
    """

    frame_indices: range
    contours: np.ndarray
    initial_errors: np.ndarray
    final_errors: np.ndarray


def reproduce_lip_tracking(progress: Progress) -> ReportSection:
    """Score each method against the reference contours, and draw figures 7 to 9."""
    reference_contours, training_contours = load_demo_contours()
    surface = learn_surface(
        normalize_contours(training_contours)[0],
        method="paper",
        dimension=_SURFACE_DIMENSION,
        patches=_PATCH_COUNT,
        neighbours=_NEIGHBOUR_COUNT,
    )
    regularizers = {
        method.name: create_regularizer(surface)
        for method in LIP_METHODS
        if (create_regularizer := method.implementation.create_regularizer)
    }
    with Video(get_resource_path("demos/cap13_edit2.mp4")) as video:
        clip = _LabelledClip(Seeker(video), reference_contours[FRAME_NUMBERS])
        tracks, restart_counts = _track_clip(clip, regularizers, progress)
        relaxations = {name: _relax_frames(clip, regularizer) for name, regularizer in regularizers.items()}
        figures = [
            _create_snake_figure(clip, relaxations["snake"]),
            _create_axes_figure(surface),
            _create_relaxation_figure(clip, relaxations["paper"]),
            _create_tracks_figure(clip, tracks),
        ]
    errors = {name: compute_contour_error(tracks[name], clip.reference_contours) for name in _METHOD_COLOURS}
    # The negation counts NaN, where no mouth was detected, as lost.
    lost_fractions = {name: float(np.mean(~(errors[name] <= _MAX_TRACKED_ERROR))) for name in errors}
    tracking_rows = [
        (
            _get_method_title(name),
            _to_percent(np.nanmean(errors[name])),
            _to_percent(lost_fractions[name]),
            restart_counts.get(name, ""),
        )
        for name in errors
    ]
    relaxation_rows = [("The crude start", _to_percent(relaxations["paper"].initial_errors.mean()))]
    for name in ("snake", "paper"):
        relaxation_rows.append((_get_method_title(name), _to_percent(relaxations[name].final_errors.mean())))
    claim_rows = _evaluate_claims(surface, clip.reference_contours, lost_fractions)
    return ReportSection(
        "Tracking lips (the surface paper's figures 7 to 9)",
        [
            f"The paper's recordings are not to hand, so this is {len(FRAME_NUMBERS)} frames of the demo "
            "clip. The reference contours are model-labelled by MediaPipe Face Mesh. As published, the "
            f"paper's tracker has a {_SURFACE_DIMENSION}-dimensional surface of this talker's own lips, "
            "learned from another clip. "
            "**The default (learned steps) was trained on this very clip**, so its figure flatters it.",
            ReportTable("lip-claims", ("Published", "Computed", "Verdict"), claim_rows),
            f"“Far more robust” is taken to mean {_MIN_ROBUSTNESS_RATIO} times fewer lost frames. The first "
            "claim is easy here, since the mouth is small and a model's contours are smoother than a "
            "snake's.",
            "Following from frame to frame. Errors are in % of mouth width, and a frame is lost above "
            f"{100 * _MAX_TRACKED_ERROR:g}. A gradient ascent contour that leaves the mouth is restarted "
            "on it.",
            ReportTable(
                "lip-tracking", ("Method", "Mean error", "Frames lost (%)", "Restarts"), tracking_rows
            ),
            f"Relaxing every {_RELAXATION_FRAME_STEP}th frame by itself, from a plain mouth in the "
            "reference's place:",
            ReportTable("lip-relaxing", ("Method", "Mean error"), relaxation_rows),
            *figures,
        ],
    )


def _track_clip(
    clip: _LabelledClip, regularizers: Mapping[str, Regularizer], progress: Progress
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """Return each method's contours [T, 40, 2], and each gradient-ascent method's number of restarts."""
    trackers = {name: GradientAscentTracker(regularizer) for name, regularizer in regularizers.items()}
    tracks = {name: np.empty_like(clip.reference_contours) for name in LIP_METHODS.names}
    frames = map(clip.read_frame, range(len(FRAME_NUMBERS)))
    for index, (frame, detection) in enumerate(pair_frames_with_sightings(frames, shipped_lip_model())):
        progress(index / len(FRAME_NUMBERS))
        tracks["default"][index] = detection.contour
        for name, tracker in trackers.items():
            tracks[name][index] = tracker.relax_frame(frame, clip.reference_contours[index]).contours[-1]
    return tracks, {name: tracker.initialization_count - 1 for name, tracker in trackers.items()}


def _relax_frames(clip: _LabelledClip, regularizer: Regularizer) -> _Relaxations:
    frame_indices = range(0, len(FRAME_NUMBERS), _RELAXATION_FRAME_STEP)
    references = clip.reference_contours[frame_indices]
    contours = np.array(
        [
            GradientAscentTracker(regularizer).relax_frame(clip.read_frame(index), reference).contours
            for index, reference in zip(frame_indices, references, strict=True)
        ]
    )
    return _Relaxations(
        frame_indices=frame_indices,
        contours=contours,
        initial_errors=compute_contour_error(contours[:, 0], references),
        final_errors=compute_contour_error(contours[:, -1], references),
    )


def _evaluate_claims(
    surface: Surface, reference_contours: np.ndarray, lost_fractions: Mapping[str, float]
) -> list[tuple[str, str, str]]:
    shapes, pose = normalize_contours(reference_contours)
    mouth_widths = abs(pose.span)
    point_distances = np.abs((surface.project(shapes) - shapes).view(complex))
    pixel_error = float((point_distances.mean(axis=1) * mouth_widths).mean())
    paper_lost = lost_fractions["paper"]
    snake_lost = lost_fractions["snake"]
    return [
        (
            "Five dimensions describe the contours to a pixel",
            f"{pixel_error:.2f} px, on a mouth {mouth_widths.mean():.0f} px wide",
            _format_verdict(pixel_error <= 1),
        ),
        (
            "Tracking on the surface is far more robust than the snake",
            f"{_to_percent(paper_lost)} % of frames lost, against the snake's {_to_percent(snake_lost)} %",
            _format_verdict(_MIN_ROBUSTNESS_RATIO * paper_lost < snake_lost),
        ),
    ]


def _create_snake_figure(clip: _LabelledClip, snakes: _Relaxations) -> ReportFigure:
    tiles = [
        clip.render_tile(snakes.frame_indices[index], {_METHOD_COLOURS["snake"]: snakes.contours[index, -1]})
        for index in (snakes.final_errors.argmin(), snakes.final_errors.argmax())
    ]
    titles = ["a) The best placed", "b) Stuck in a local minimum"]
    image = render_image_grid([tiles], [""], titles, height=_TILE_SIZE[1])
    return ReportFigure("lip-figure-7", "Figure 7: the best and the worst snake from a crude start.", image)


def _create_axes_figure(surface: Surface) -> ReportFigure:
    patch_index = np.linalg.norm(surface.centres - surface.centres.mean(axis=0), axis=1).argmin()
    centre = surface.centres[patch_index]
    axes = surface.axes[patch_index] * surface.spreads[patch_index, :, None]
    canvas_size = SUPERSAMPLING_FACTOR * _TILE_SIZE

    def render_shape(shape: np.ndarray) -> np.ndarray:
        contours = {
            colour: points.reshape(-1, 2) * 0.75 * canvas_size[0] + canvas_size / 2
            for colour, points in (("#d0d4dc", centre), (CURVE_COLOUR, shape))
        }
        return _draw_contours(Image.new("RGB", tuple(canvas_size), "white"), contours)

    tiles = [[render_shape(centre + deviation * axes[axis]) for deviation in (-3, 0, 3)] for axis in (0, 2)]
    image = render_image_grid(
        tiles, ["First axis", "Third axis"], ["-3 s.d.", "Centre", "+3 s.d."], height=_TILE_SIZE[1]
    )
    caption = "Figure 8: two principal axes of one patch of the talker's surface."
    return ReportFigure("lip-figure-8", caption, image)


def _create_relaxation_figure(clip: _LabelledClip, relaxations: _Relaxations) -> ReportFigure:
    index = (relaxations.initial_errors - relaxations.final_errors).argmax()
    tiles = [
        clip.render_tile(
            relaxations.frame_indices[index], {HIGHLIGHT_COLOUR: relaxations.contours[index, step]}
        )
        for step in (0, 3, ASCENT_STEP_COUNT)
    ]
    titles = ["a) The crude estimate", "b) After 3 steps", f"c) After {ASCENT_STEP_COUNT}"]
    caption = "Figure 9: the paper's relaxation, in the frame where it gains most."
    return ReportFigure(
        "lip-figure-9", caption, render_image_grid([tiles], [""], titles, height=_TILE_SIZE[1])
    )


def _create_tracks_figure(clip: _LabelledClip, tracks: Mapping[str, np.ndarray]) -> ReportFigure:
    frame_indices = np.linspace(0, len(FRAME_NUMBERS) - 1, 6).astype(int)
    tiles = [
        [
            clip.render_tile(index, {"white": clip.reference_contours[index], colour: tracks[name][index]})
            for index in frame_indices
        ]
        for name, colour in _METHOD_COLOURS.items()
    ]
    row_titles = [_get_method_title(name).replace("’", "'") for name in _METHOD_COLOURS]
    column_titles = [f"Frame {FRAME_NUMBERS[index]}" for index in frame_indices]
    caption = "Following the clip, at evenly spaced frames. The reference is white."
    return ReportFigure(
        "lip-methods", caption, render_image_grid(tiles, row_titles, column_titles, height=150)
    )


def _draw_contours(canvas: Image.Image, contours_by_colour: Mapping[str, np.ndarray]) -> np.ndarray:
    """Draw closed contours on the supersampled `canvas`, and return it reduced. NaN contours are skipped."""
    draw = ImageDraw.Draw(canvas)
    for colour, contour in contours_by_colour.items():
        if np.isfinite(contour).all():
            draw.line(np.r_[contour, contour[:2]].ravel().tolist(), colour, 2 * SUPERSAMPLING_FACTOR, "curve")
    return np.asarray(canvas.reduce(SUPERSAMPLING_FACTOR))


def _get_method_title(name: str) -> str:
    return LIP_METHODS.get_method(name).title


def _format_verdict(is_reproduced: bool) -> str:
    return "reproduces" if is_reproduced else "does not reproduce"


def _to_percent(fraction: float) -> float:
    return round(100 * float(fraction), 1)
