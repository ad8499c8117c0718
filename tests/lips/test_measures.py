from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio import (
    Calibration,
    HeadFollower,
    InputError,
    Interval,
    Tier,
    Track,
    measure,
    measure_intervals,
    measure_track,
    spot_check,
    spot_check_frames,
)
from tests.benchmarks.lip_millimetres import transform_frame
from tests.talker import create_ellipse, get_talking_contours, load_talking_frames

CALIBRATION = Calibration(0, (0, 0), (0, 100), 50)


def create_track(apertures, degrees=0):
    """A mouth 100 px wide at 25 frames a second. NaN is a frame without one."""
    outer = np.array([create_ellipse(100, 30 + gap, degrees) for gap in apertures])
    inner = np.array([create_ellipse(80, gap, degrees) for gap in apertures])
    return Track(np.arange(len(outer)) / 25, outer, np.ones(len(outer)), inner=inner)


def test_measure_uses_mouth_axes_and_square_pixels():
    contours = np.array([create_ellipse(60, 30, 40) / (4 / 3, 1), np.full((40, 2), np.nan)])
    seen, unseen = np.transpose(measure(contours, 4 / 3))
    assert seen == pytest.approx([60, 30, np.pi * 30 * 15], rel=0.005)
    assert np.isnan(unseen).all()


def test_measure_track_uses_mouth_axes_for_sizes_and_velocities():
    track = create_track([0, 10, 20, 30], degrees=25)
    squeezed = replace(track, contours=track.contours / (2, 1), inner=track.inner / (2, 1), pixel_aspect=2)
    columns = measure_track(squeezed, Calibration(0, (0, 0), (50, 0), 50))
    assert columns["width_mm"] == pytest.approx([50] * 4)
    assert columns["aperture_mm"] == pytest.approx([0, 5, 10, 15], rel=0.01, abs=1e-9)
    assert columns["area_mm2"][0] == pytest.approx(np.pi * 25 * 7.5, rel=0.01)
    assert columns["outer_height_mm_per_s"][1:3] == pytest.approx([125, 125])
    assert columns["closed"].tolist() == [1, 0, 0, 0]


def test_measure_track_filters_jitter_but_not_keyframes():
    gaps = 20 + np.random.default_rng(0).normal(0, 0.3, 200)
    track = replace(create_track(gaps), times=np.arange(200) / 100, keyframes=np.arange(200) == 120)
    raw, smoothed = (measure_track(track, filtered=on)["aperture_px"] for on in (False, True))
    assert np.diff(smoothed[:100]).std() < np.diff(raw[:100]).std() / 3
    assert smoothed[120] == raw[120]


@pytest.mark.parametrize("frame_rate", [25, 120])
@pytest.mark.parametrize("closure_seconds", [0.04, 0.2])
def test_measure_track_keeps_closures(frame_rate, closure_seconds):
    times = np.arange(2 * frame_rate) / frame_rate
    gaps = np.clip(250 * (np.abs(times - 1) - closure_seconds / 2), 0, 20)
    columns = measure_track(replace(create_track(gaps), times=times))
    assert columns["aperture_px"][gaps == 0] == pytest.approx(0, abs=1e-9)
    assert columns["aperture_px"] == pytest.approx(gaps, abs=1.5)
    assert columns["aperture_px"].min() >= 0
    assert columns["closed"][gaps == 0].all()


def test_measure_track_does_not_filter_or_differentiate_across_gaps():
    track = create_track([10, 10, 10, np.nan, 11, 11, 11, 12, 12, 12])
    columns = measure_track(replace(track, times=track.times + (np.arange(10) > 6)))
    assert columns["outer_height_px"][[2, 4, 6, 7]] == pytest.approx([40, 41, 41, 42])
    assert np.flatnonzero(np.isfinite(columns["outer_height_px_per_s"])).tolist() == [1, 5, 8]


def test_measure_track_omits_millimetres_for_lost_head_and_flags_rotation():
    head = np.array([(1, 0)] * 5 + [(1, 25)] * 5 + [(np.nan, np.nan)] * 20)
    columns = measure_track(replace(create_track([5] * 30), head=head), CALIBRATION)
    assert columns["turned"][[0, 8]].tolist() == [0, 1]
    assert np.isnan(columns["width_mm"][-1])
    assert columns["width_px"][-1] == pytest.approx(100)


def test_measure_intervals_counts_valid_frames():
    tier = Tier("t", (Interval(0, 0.16, "b"), Interval(0.17, 0.17, "point"), Interval(9, 10, "late")))
    word, point, late = measure_intervals(create_track([0, np.nan, 10, 20, 30]), [tier], CALIBRATION)
    assert (word["frames"], word["valid_frames"], word["closed_frames"]) == (4, 3, 1)
    assert (word["mean_outer_height_mm"], point["mean_outer_height_mm"]) == pytest.approx((20, 30))
    assert late["valid_frames"] == 0
    assert np.isnan(late["mean_width_mm"])


@pytest.mark.parametrize(("zoom", "roll", "aspect"), [(1.3, 0, 1), (0.75, 0, 1), (1, 20, 1), (1.1, 5, 1.5)])
def test_head_follower_keeps_millimetres_constant_when_camera_moves(zoom, roll, aspect):
    image, contour = load_talking_frames()[0], get_talking_contours()[0]
    copies = [
        transform_frame(image, contour, zoom**fraction, roll * fraction, aspect)
        for fraction in np.linspace(0, 1, 4)
    ]
    copies = [copy for copy in copies for _ in range(4)][:-3]
    follower = HeadFollower(aspect)
    head = np.array([follower.follow(*copy) for copy in copies])
    track = Track(np.arange(13) / 25, np.array([each for _, each in copies]), np.ones(13), aspect, head=head)
    columns = measure_track(track, CALIBRATION, filtered=False)
    assert columns["width_mm"][::4] == pytest.approx(columns["width_mm"][0], rel=0.01)
    assert not columns["turned"].any()


def test_spot_check_reports_error_in_millimetres():
    circles = np.array([create_ellipse(100, 100)] * 6)
    track = Track(np.arange(6) / 25, circles, np.ones(6), keyframes=np.arange(6) < 2)
    assert spot_check_frames(track) == [2, 3, 4, 5]
    result = spot_check(track, {2: create_ellipse(104, 104), 3: circles[3]}, CALIBRATION)
    assert (result.mean, result.worst, result.width) == pytest.approx((0.5, 1, 1), rel=0.01)
    assert "0.50 mm" in result.sentence


@pytest.mark.parametrize(("frame", "end", "length"), [(0, (0, 0), 5), (0, (9, 9), 0), (7, (9, 9), 5)])
def test_calibration_rejects_invalid_arguments(frame, end, length):
    with pytest.raises(InputError, match="known length"):
        measure_track(create_track([1, 2]), Calibration(frame, (0, 0), end, length))
