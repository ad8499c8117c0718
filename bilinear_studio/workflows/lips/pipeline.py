"""The stages of tracking one video, which `track_video` runs at once and the window runs one at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.io.video.reading import Video, prefetch_frames
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.adaptation import MAX_KEYFRAMES, adapt_model
from bilinear_studio.lips.calibration import HeadFollower
from bilinear_studio.lips.contours import Sighting
from bilinear_studio.lips.methods import TrackingMethod
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.training_samples import crop_example

type PointsByFrame = Mapping[int, np.ndarray]
"""Points [N, 2] in stored pixels, by frame index."""

_FRAMES_PER_DIRECTION = 100  # Tracking from an anchor alternates direction after this many frames.


@dataclass(frozen=True, eq=False)
class TrackingPipeline:
    """Tracks a video in three stages: `adapt_to_keyframes`, `track_frames` and `measure_head`.

    Each stage opens the video itself, so it can run on any thread, and can be repeated alone.

    Attributes:
        open_video: Opens the video.
        method: The tracking method.
        keyframes: Outer contours [40, 2] that the user specified. Each is an anchor: tracking starts there.
        start_corners: Approximate mouth corners [2, 2]. Each is an anchor, but is not used for adaptation.
    """

    open_video: Callable[[], Video]
    method: TrackingMethod
    keyframes: PointsByFrame = field(default_factory=dict)
    start_corners: PointsByFrame = field(default_factory=dict)

    def adapt_to_keyframes(self, model: LipModel, times: np.ndarray, progress: Progress) -> LipModel:
        """Return `model` adapted to the keyframes. `times` [T] has each frame's time in seconds.

        Raises:
            InputError: A keyframe is beyond the last frame, or outside the image.
        """
        with self.open_video() as video:
            if not self.keyframes:
                return model
            self._validate_keyframes(video, len(times))
            stride = -(-len(self.keyframes) // MAX_KEYFRAMES)
            frames = sorted(self.keyframes)[::stride]
            images = read_images(Seeker(video), times[frames], scale_progress(progress, 0, 0.3))
            examples = [
                crop_example(image, self.keyframes[frame], video.pixel_aspect)
                for frame, image in zip(frames, images, strict=True)
            ]
        return adapt_model(model, examples, scale_progress(progress, 0.3, 1))

    def track_frames(
        self, model: LipModel, times: np.ndarray, progress: Progress, priority_frame: int = 0
    ) -> Iterator[tuple[int, Sighting]]:
        """Yield the index and result of each of the video's first T frames, whose times are `times` [T].

        Each frame is tracked from its nearest anchor, beginning with the anchor nearest `priority_frame`.
        Without anchors, the frames are tracked in order.
        """
        with self.open_video() as video:
            if self.keyframes or self.start_corners:
                results = self._track_from_anchors(Seeker(video), model, times, priority_frame)
            else:
                tracked = self._track_in_order(video, video.frames(), model, corners=None)
                results = enumerate(sighting for _, _, sighting in islice(tracked, len(times)))
            for done_count, result in enumerate(results):
                progress(done_count / len(times))
                yield result

    def track_remaining_frames(
        self, model: LipModel, first_frame: int, corners: np.ndarray | None, progress: Progress
    ) -> Iterator[tuple[float, Sighting]]:
        """Yield the time and result of each frame from `first_frame` on, in order and without anchors.

        `corners` [2, 2] select the mouth in `first_frame`. With None, the largest is tracked.
        """
        with self.open_video() as video:
            frames = video.frames(progress, first_frame)
            for time, _, sighting in self._track_in_order(video, frames, model, corners):
                yield time, sighting

    def measure_head(self, contours: np.ndarray, progress: Progress) -> np.ndarray:
        """Return `Track.head` [T, 2] for `contours` [T, 40, 2].

        All values are relative to the first detected mouth, so this is one pass from the first frame.
        """
        with self.open_video() as video, prefetch_frames(video, progress) as frames:
            follower = HeadFollower(video.pixel_aspect)
            pairs = zip(frames, contours, strict=False)
            return np.array([follower.follow(image, contour) for (_, image), contour in pairs]).reshape(-1, 2)

    def track_in_one_pass(
        self, model: LipModel, corners: np.ndarray | None, progress: Progress
    ) -> Iterator[tuple[float, Sighting, np.ndarray]]:
        """Yield each frame's time, result and head pose [2], ignoring the anchors.

        This fuses `track_remaining_frames` and `measure_head`, so that the video is decoded once.
        """
        with self.open_video() as video, prefetch_frames(video, progress) as frames:
            follower = HeadFollower(video.pixel_aspect)
            for time, image, sighting in self._track_in_order(video, frames, model, corners):
                yield time, sighting, follower.follow(image, sighting.contour)

    def _validate_keyframes(self, video: Video, frame_count: int) -> None:
        if (last_keyframe := max(self.keyframes)) >= frame_count:
            raise InputError(
                f"There is a keyframe at frame {last_keyframe}, "
                f"but {video.path} ends at frame {frame_count - 1}."
            )
        for frame in sorted(self.keyframes):
            if is_outside_image(self.keyframes[frame], video.size):
                raise InputError(
                    f"The keyframe at frame {frame} lies outside the picture of {video.path.name}."
                )

    def _track_in_order(
        self,
        video: Video,
        frames: Iterable[tuple[float, np.ndarray]],
        model: LipModel,
        corners: np.ndarray | None,
    ) -> Iterator[tuple[float, np.ndarray, Sighting]]:
        pending_frames: deque[tuple[float, np.ndarray]] = deque()  # The tracker reads ahead.

        def buffer_images() -> Iterator[np.ndarray]:
            for time, image in frames:
                pending_frames.append((time, image))
                yield image

        for sighting in self.method.track_frames(buffer_images(), model, video.pixel_aspect, corners):
            yield *pending_frames.popleft(), sighting

    def _track_from_anchors(
        self, seeker: Seeker, model: LipModel, times: np.ndarray, priority_frame: int
    ) -> Iterator[tuple[int, Sighting]]:
        def track_range(frames: range) -> Iterator[tuple[int, Sighting]]:
            anchor = frames[0]
            sightings = self.method.track_frames(
                (seeker.frame_at(times[frame])[1] for frame in frames),
                model,
                seeker.video.pixel_aspect,
                corners=self.start_corners.get(anchor),
                keyframes={0: self.keyframes[anchor]} if anchor in self.keyframes else None,
            )
            return zip(frames, sightings, strict=True)

        anchors = sorted({*self.keyframes, *self.start_corners})
        boundaries = [0, *((left + right) // 2 + 1 for left, right in pairwise(anchors)), len(times)]
        segments = zip(anchors, boundaries, boundaries[1:], strict=False)
        for anchor, start, stop in sorted(segments, key=lambda segment: abs(segment[0] - priority_frame)):
            forwards = track_range(range(anchor, stop))
            backwards = islice(track_range(range(anchor, start - 1, -1)), 1, None)
            for _ in range(start, stop, _FRAMES_PER_DIRECTION):
                yield from islice(forwards, _FRAMES_PER_DIRECTION)
                if start < anchor:
                    yield from islice(backwards, _FRAMES_PER_DIRECTION)


def read_images(seeker: Seeker, times: np.ndarray, progress: Progress) -> Iterator[np.ndarray]:
    """Yield the image [H, W, 3] at each of `times` [N], in seconds."""
    for index, time in enumerate(times):
        progress(index / len(times))
        yield seeker.frame_at(time)[1]


def is_outside_image(contour: np.ndarray, size: tuple[int, int]) -> bool:
    """Return whether `contour` [N, 2] is centred outside an image of `size`, or is far larger than it."""
    centre = contour.mean(axis=0)
    return bool((centre < 0).any() or (centre > size).any() or np.ptp(contour) > 2 * max(size))
