import numpy as np
import pytest

from bilinear_studio.lips.time_series import apply_low_pass_filter, compute_velocity


def filter_one_segment(values, times):
    return apply_low_pass_filter(values, times, np.zeros(len(times), int))


@pytest.mark.parametrize("frame_rate", [25, 60, 240])
@pytest.mark.parametrize(("frequency", "gain"), [(2, 1), (5, 0.996), (10, 0.5)])
def test_low_pass_filter_has_butterworth_gain_and_matching_derivative(frame_rate, frequency, gain):
    times = np.arange(4 * frame_rate) / frame_rate
    phases = 2 * np.pi * frequency * times + 1
    values, velocities = filter_one_segment(np.sin(phases), times)
    middle = slice(frame_rate, -frame_rate)
    assert values[middle] == pytest.approx(gain * np.sin(phases[middle]), abs=0.005)
    assert velocities[middle] / (2 * np.pi * frequency) == pytest.approx(
        gain * np.cos(phases[middle]), abs=0.02
    )


def test_low_pass_filter_keeps_peak_speed_of_noisy_motion_at_high_frame_rate():
    times = np.arange(480) / 120
    noisy = np.sin(4 * np.pi * times) + np.random.default_rng(0).normal(0, 0.05, len(times))
    peak_speeds = np.abs(filter_one_segment(noisy, times)[1][15:-15]).reshape(-1, 30).max(axis=1)
    assert peak_speeds.mean() == pytest.approx(4 * np.pi, rel=0.05)


def test_low_pass_filter_keeps_uniform_motion_with_uneven_timestamps():
    times = np.cumsum(np.random.default_rng(0).choice([1, 1, 1, 2], 100) / 60)
    values, velocities = filter_one_segment(3 + 7 * times, times)
    assert values == pytest.approx(3 + 7 * times)
    assert velocities[1:-1] == pytest.approx(7)


def test_low_pass_filter_does_not_spread_missing_values():
    values, velocities = filter_one_segment(np.array([1, 1, 1, np.nan, 5, 5, 5]), np.arange(7) / 25)
    assert values == pytest.approx([1, 1, 1, np.nan, 5, 5, 5], nan_ok=True)
    assert np.flatnonzero(np.isfinite(velocities)).tolist() == [1, 5]


@pytest.mark.parametrize("frame_count", [0, 1, 3])
def test_equal_timestamps_keep_values_and_have_no_velocity(frame_count):
    values = np.array([1.0, 5, 9])[:frame_count]
    times = np.zeros(frame_count)
    filtered, velocities = filter_one_segment(values, times)
    assert filtered.tolist() == values.tolist()
    assert np.isnan(velocities).all()
    assert np.isnan(compute_velocity(values, times, np.zeros(frame_count, int))).all()
