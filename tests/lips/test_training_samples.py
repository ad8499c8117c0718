import numpy as np
import pytest

from bilinear_studio import InputError
from bilinear_studio.io.lips.contours import COORDINATE_COLUMNS, read_labels
from bilinear_studio.lips.augmentation import CROP_AXIS, deform_lips
from bilinear_studio.lips.crops import sample_images
from bilinear_studio.lips.training_samples import crop_example, generate_training_samples
from tests.talker import create_ellipse

LABEL = np.vstack([create_ellipse(40, 22), create_ellipse(34, 8)])


def test_deform_lips_keeps_contour_aligned_with_pixels():
    lips = (LABEL @ (1, 1j) - (100 + 80j)) / 40
    source, moved = deform_lips(CROP_AXIS + 1j * CROP_AXIS[:, None], lips, 0.1, np.random.default_rng(0))
    heights = sample_images(source.imag.copy()[None, None], moved[None] * 32 + 47.5 * (1 + 1j))[0, 0]
    assert np.ptp(moved[40:].imag) > np.ptp(lips[40:].imag) + 0.05
    assert heights == pytest.approx(lips.imag, abs=0.02)


@pytest.mark.parametrize("points", [40, 80])
def test_training_samples_have_inner_contour_only_if_example_has(points):
    frame = np.random.default_rng(0).integers(40, 200, (160, 200, 3), np.uint8)
    samples = generate_training_samples([crop_example(frame, LABEL[:points])], 30)
    assert np.isfinite(samples.contours).all()
    if points == 40:
        assert np.isnan(samples.inner).all()
    else:
        assert (np.diff([samples.contours[:, 10, 1], samples.inner[:, 10, 1]], axis=0) > 0).all()
        assert (np.diff([samples.inner[:, 30, 1], samples.contours[:, 30, 1]], axis=0) > 0).all()


def test_read_labels_includes_inner_contour_where_present(tmp_path):
    def write_and_read_labels(*inners):
        header = ["frame", *COORDINATE_COLUMNS, *(f"inner_{name}" for name in COORDINATE_COLUMNS)]
        rows = [[frame, *LABEL[:40].ravel(), *inner] for frame, inner in enumerate(inners)]
        (tmp_path / "a.csv").write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))
        return read_labels(tmp_path / "a.csv")

    labels = write_and_read_labels(LABEL[40:].ravel(), [""] * 80)
    assert labels[0] == pytest.approx(LABEL)
    assert labels[1] == pytest.approx(LABEL[:40])
    with pytest.raises(InputError, match="inner contour is outside the mouth"):
        write_and_read_labels([0] * 80)
