import numpy as np
import pytest

from bilinear_studio.lips.crops import crop_frame, sample_images


@pytest.mark.parametrize("width", [12, 40, 500])
@pytest.mark.parametrize("centre", [900 + 600j, 50 + 1150j])
def test_crop_from_frame_maps_points_to_their_pixels(width, centre):
    x, y = np.meshgrid(np.arange(1600), np.arange(1200))
    spot = np.array([centre.real / 1.1 + 0.3, centre.imag - 0.4])
    sigma = min(width / 8, 7)
    frame = 255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / (2 * sigma**2))
    crop = crop_frame(np.dstack([frame.astype(np.uint8)] * 3), centre, width, 1.1)
    weights = crop.pixels[..., 0] / crop.pixels[..., 0].sum()
    middle = np.array([weights.sum(axis=axis) @ np.arange(len(weights)) for axis in (0, 1)])
    assert middle == pytest.approx(crop.from_frame(spot), abs=0.1)


def test_sample_images_is_exact_on_ramp_and_clamps_at_border():
    ramp = (np.arange(8) + 10 * np.arange(8)[:, None]).astype(np.uint8)
    values = sample_images(ramp[None, None], np.array([[2.25 + 3.5j, -5 + 99j]]))
    assert values[0, 0] == pytest.approx([37.25, 70], abs=0.02)
