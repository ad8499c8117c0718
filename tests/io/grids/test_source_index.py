from pathlib import Path

import pytest

from bilinear_studio.core.progress import OperationCancelledError
from bilinear_studio.io.grids.source_index import BUFFERED_IMAGES_PER_THREAD, MAX_THREAD_COUNT, map_images
from bilinear_studio.io.images import InvalidImageError


@pytest.mark.parametrize("shape", [(8, 8), (512, 512)])
def test_map_images_yields_results_and_image_errors_in_order(shape):
    def read_image(index):
        if index == 70:
            raise InvalidImageError(Path("a.png"), "is damaged")
        return index

    fractions = []
    results = list(map_images(read_image, 200, shape, fractions.append))
    assert results.pop(70).reason == "is damaged"
    assert results == [*range(70), *range(71, 200)]
    assert fractions == [index / 200 for index in range(201)]


def test_map_images_reads_only_one_buffer_ahead_when_cancelled():
    def cancel_operation(_fraction):
        raise OperationCancelledError

    read_indices = []
    with pytest.raises(OperationCancelledError):
        list(map_images(read_indices.append, 10_000, (512, 512), cancel_operation))
    assert len(read_indices) <= BUFFERED_IMAGES_PER_THREAD * MAX_THREAD_COUNT + 1
