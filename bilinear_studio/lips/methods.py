"""The registry of lip tracking methods: learned steps, the paper's gradient ascent, and the plain snake."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.lips.contours import Sighting, compute_contour_error
from bilinear_studio.lips.gradient_ascent import (
    GradientAscentTracker,
    Regularizer,
    create_surface_regularizer,
    smooth_contour,
)
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.tracker import track
from bilinear_studio.surfaces.surface import Surface

type RegularizerFactory = Callable[[Surface], Regularizer]

# The distance from the default method's contour, in mouth widths, at which confidence is halved.
_HALF_CONFIDENCE_DISAGREEMENT = 0.06


class TrackFunction(Protocol):
    """The signature of `track`."""

    def __call__(
        self,
        frames: Iterable[np.ndarray],
        model: LipModel,
        pixel_aspect: float = 1.0,
        corners: np.ndarray | None = None,
        keyframes: Mapping[int, np.ndarray] | None = None,
    ) -> Iterator[Sighting]: ...


class TrackingMethod(NamedTuple):
    """The implementation of a method.

    Attributes:
        track_frames: Tracks a mouth through frames.
        create_regularizer: For a gradient ascent method, builds its regularizer from the lip surface, so
            that comparisons can show each iterate.
    """

    track_frames: TrackFunction
    create_regularizer: RegularizerFactory | None = None


def pair_frames_with_sightings(
    frames: Iterable[np.ndarray],
    model: LipModel,
    pixel_aspect: float = 1.0,
    corners: np.ndarray | None = None,
    keyframes: Mapping[int, np.ndarray] | None = None,
) -> Iterator[tuple[np.ndarray, Sighting]]:
    """Yield each frame with the result of `track` for it."""
    pending_frames: deque[np.ndarray] = deque()  # `itertools.tee` would retain dozens of frames.

    def buffer_frames() -> Iterator[np.ndarray]:
        for frame in frames:
            pending_frames.append(frame)
            yield frame

    for sighting in track(buffer_frames(), model, pixel_aspect, corners, keyframes):
        yield pending_frames.popleft(), sighting


def _create_ascent_method(create_regularizer: RegularizerFactory) -> TrackingMethod:
    """Gradient ascent can detect neither a mouth nor its loss, so the default method supplies both."""

    def track_by_ascent(
        frames: Iterable[np.ndarray],
        model: LipModel,
        pixel_aspect: float = 1.0,
        corners: np.ndarray | None = None,
        keyframes: Mapping[int, np.ndarray] | None = None,
    ) -> Iterator[Sighting]:
        tracker = GradientAscentTracker(create_regularizer(model.surface), pixel_aspect)
        for frame, reference in pair_frames_with_sightings(frames, model, pixel_aspect, corners, keyframes):
            if reference.keyframe:
                tracker.previous_contour = reference.contour
                yield reference
            elif relaxation := tracker.track_frame(frame, reference.contour):
                contour = relaxation.contours[-1]
                disagreement = float(compute_contour_error(contour, reference.contour))
                confidence = reference.confidence / (1 + (disagreement / _HALF_CONFIDENCE_DISAGREEMENT) ** 2)
                yield Sighting(contour, confidence)
            else:
                yield reference

    return TrackingMethod(track_by_ascent, create_regularizer)


LIP_METHODS = MethodRegistry[TrackingMethod](
    Method(
        name="default",
        title="Learned steps",
        description="Learned steps, each followed by projection on to the lip surface.",
        implementation=TrackingMethod(track),
    ),
    Method(
        name="paper",
        title="Paper’s gradient ascent",
        description="Gradient ascent, with projection on to the lip surface.",
        implementation=_create_ascent_method(create_surface_regularizer),
    ),
    Method(
        name="snake",
        title="Plain snake",
        description="Gradient ascent, constrained only by smoothness.",
        implementation=_create_ascent_method(lambda _surface: smooth_contour),
    ),
)


def get_tracking_method(name: str) -> TrackingMethod:
    """Return the implementation of the method `name`, or raise an `InputError` that lists the valid names."""
    return LIP_METHODS.get_method(name).implementation
