import numpy as np
import pytest
from PIL import Image

from bilinear_studio import shipped_lip_model
from bilinear_studio.lips import tracker
from bilinear_studio.lips.contours import compute_contour_error
from bilinear_studio.lips.tracker import find_mouths, track
from tests.talker import get_talking_contours, load_talking_frames
from tests.talker import track_contours as track_frame_contours


def transform_frames(transform):
    return [np.asarray(transform(Image.fromarray(frame))) for frame in load_talking_frames()]


def track_contours(frames, **guidance):
    return np.array([each.contour for each in track(frames, shipped_lip_model(), **guidance)])


@pytest.mark.parametrize("face", [0, 1])
def test_track_does_not_switch_to_other_face_when_mouth_is_lost(face):
    frames = np.concatenate([np.array(load_talking_frames())[:, :, 100:320]] * 2, axis=2)
    expected = get_talking_contours() + np.array([220 * face - 100, 0])
    frames[3:8, :, 220 * face : 220 * (face + 1)] = 90
    left_to_right = find_mouths(frames[0], shipped_lip_model())
    assert len(left_to_right) == 2
    errors = compute_contour_error(track_contours(frames, corners=left_to_right[face][::20]), expected)
    assert np.flatnonzero(np.isnan(errors)).tolist() == [3, 4, 5, 6, 7]
    assert np.nanmax(errors) < 0.02


def test_track_initializes_close_up_from_approximate_corners():
    box = (176, 186, 236, 231)
    frames = [
        np.asarray(Image.fromarray(frame).resize((840, 630), box=box)) for frame in load_talking_frames()
    ]
    expected = (get_talking_contours() + 0.5 - box[:2]) * 14 - 0.5
    actual = track_contours(frames, corners=expected[0, ::20] + [[20, -15], [10, 20]])
    assert compute_contour_error(actual, expected).max() < 0.035


def test_track_matches_face_mesh_landmarks():
    corners_and_middles = [[189.0, 206.3], [206.2, 197.8], [223.6, 206.8], [205.9, 220.4]]
    assert get_talking_contours()[10, ::10] == pytest.approx(np.array(corners_and_middles), abs=1.5)


def test_track_reads_only_one_batch_ahead():
    frames = iter(2 * load_talking_frames())
    assert next(tracker.track(frames, shipped_lip_model())).confidence > 0.8
    assert len(list(frames)) == 12


@pytest.mark.parametrize("speed", [0, 2])
def test_track_batched_matches_unbatched(monkeypatch, speed):
    frames = [np.roll(frame, speed * max(0, n - 3), axis=1) for n, frame in enumerate(load_talking_frames())]
    batched = track_frame_contours(frames)
    monkeypatch.setattr(tracker, "_MAX_BATCH_FRAMES", 1)
    assert compute_contour_error(batched, track_frame_contours(frames)).max() < 0.006


def test_track_accepts_reused_frame_buffer():
    buffer = load_talking_frames()[0].copy()
    reused = (np.add(frame, 0, out=buffer) for frame in load_talking_frames())
    assert track_frame_contours(reused) == pytest.approx(get_talking_contours())


def test_track_result_is_independent_of_later_frames():
    frames = [*load_talking_frames()[:5], load_talking_frames()[5][:250]]
    assert track_frame_contours(frames)[:5] == pytest.approx(get_talking_contours()[:5], abs=1e-3)


@pytest.mark.parametrize(("size", "aspect"), [((200, 150), 1), ((2400, 1800), 1), ((300, 300), 4 / 3)])
def test_track_is_invariant_to_frame_size_and_pixel_aspect(size, aspect):
    actual = track_frame_contours(transform_frames(lambda image: image.resize(size)), pixel_aspect=aspect)
    assert (
        compute_contour_error((actual + 0.5) * (400, 300) / size - 0.5, get_talking_contours()).max() < 0.025
    )


def test_track_accepts_greyscale_frames():
    actual = track_frame_contours(transform_frames(lambda image: image.convert("L").convert("RGB")))
    assert compute_contour_error(actual, get_talking_contours()).max() < 0.025


def test_track_detects_tilted_face_in_first_frame():
    actual = track_frame_contours(transform_frames(lambda image: image.rotate(30, Image.Resampling.BICUBIC)))
    cos, sin, middle = np.cos(np.pi / 6), np.sin(np.pi / 6), (199.5, 149.5)
    upright = (actual - middle) @ [[cos, sin], [-sin, cos]] + middle
    assert compute_contour_error(upright, get_talking_contours()).max() < 0.025


def test_track_returns_nan_only_while_mouth_is_occluded():
    frames = np.array(load_talking_frames())
    x, y = get_talking_contours()[5].mean(axis=0).astype(int)
    frames[4:8, y - 18 : y + 22, x - 30 : x + 30] = frames[4, y - 25, x - 22]
    assert np.flatnonzero(np.isnan(track_frame_contours(frames)).any(axis=(1, 2))).tolist() == [4, 5, 6, 7]


def test_track_reacquires_mouth_after_cut():
    frames = np.array(load_talking_frames())
    frames[6:] = np.roll(frames[6:], 110, axis=2)
    assert (
        compute_contour_error(track_frame_contours(frames)[6:] - (110, 0), get_talking_contours()[6:]).max()
        < 0.02
    )


def test_track_skips_false_positive_face(monkeypatch):
    expected, proposals = get_talking_contours(), tracker.propose_mouth_poses

    def propose_with_false_positive(*arguments):
        centres, spans = proposals(*arguments)
        return np.append(centres[0] - 70j, centres), np.append(spans[0], spans)

    monkeypatch.setattr(tracker, "propose_mouth_poses", propose_with_false_positive)
    assert track_frame_contours(load_talking_frames()) == pytest.approx(expected)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (120, 160)])
def test_track_detects_no_mouth_in_noise(size):
    frames = np.random.default_rng(0).integers(256, size=(2, *size, 3), dtype=np.uint8)
    assert np.isnan(track_frame_contours(frames)).all()


@pytest.mark.parametrize(("degrees", "is_accepted"), [(12, True), (25, False)])
def test_track_rejects_mouth_tilted_relative_to_face(monkeypatch, degrees, is_accepted):
    left, right = get_talking_contours()[0, ::20] @ (1, 1j)
    proposals = np.array([(left + right) / 2]), np.array([(right - left) * np.exp(1j * np.radians(degrees))])
    monkeypatch.setattr(tracker, "propose_mouth_poses", lambda *_: proposals)
    assert np.isfinite(track_frame_contours(load_talking_frames()[:1])).all() == is_accepted
