import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QImage

from bilinear_studio.gui.panes.lips import frame_loader
from bilinear_studio.gui.panes.lips.video_view import EXPLORED_COLOUR, TRACKED_COLOUR
from bilinear_studio.gui.widgets.image import to_qimage
from bilinear_studio.lips.contours import normalize_contours
from bilinear_studio.lips.measures import measure, measure_track
from bilinear_studio.workflows.lips.tracking import track_video
from tests.gui.lips.helpers import LEFT_BUTTON

Key = Qt.Key
PIXEL_ASPECT = 128 / 117


def grab_pixels(widget):
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def find_painted_points(view, colour, image_shape, aspect):
    """Return the stored pixels [N, 2] under what is painted in `colour`, without the view's transform."""
    pixels = grab_pixels(view)
    rows, columns = np.nonzero(np.abs(pixels - QColor(colour).getRgb()[:3]).max(axis=2) < 12)
    image_size = np.array(image_shape[1::-1])
    view_size = np.array(pixels.shape[1::-1])
    scale = (view_size / (image_size * (aspect, 1))).min() * np.array([aspect, 1])
    return (np.c_[columns, rows] + 0.5 - view_size / 2) / scale + image_size / 2 - 0.5


def test_stepping_paints_each_frame_with_its_own_contour(qtbot, wait_until_idle, window, lips, video, images):
    track = track_video(video)
    assert np.ptp(measure(track.contours).outer_height_px) > 5
    steps = [(Key.Key_Right, frame) for frame in range(1, 6)]
    steps += [(Key.Key_End, 23), (Key.Key_Right, 23), (Key.Key_Left, 22), (Key.Key_Home, 0)]
    for key, frame in steps:
        qtbot.keyClick(window.windowHandle(), key)
        wait_until_idle(window)
        assert lips.view.video.image == to_qimage(images[frame])
        points = find_painted_points(lips.view.video, TRACKED_COLOUR, images[0].shape, PIXEL_ASPECT)
        contour = track.contours[frame]
        distances = np.linalg.norm(points[:, None] - contour, axis=2)
        assert distances.min(axis=0).max() < 0.8
        assert distances.min(axis=1).max() < 1.5
        expected_centre = (contour.min(axis=0) + contour.max(axis=0)) / 2
        assert (points.min(axis=0) + points.max(axis=0)) / 2 == pytest.approx(expected_centre, abs=0.35)
        expected_width = measure_track(track)["width_px"][frame]
        assert float(lips.view.readings.texts[0]) == pytest.approx(expected_width, abs=0.06)


def test_scrubbing_ends_on_frame_under_cursor(qtbot, wait_until_idle, window, lips, clip):
    timeline = lips.view.timeline
    timeline.zoom_by(1.5)
    points = [QPoint(round(timeline.axis.time_to_x(frame / 25)), 60) for frame in (2, 14, 5, 11)]
    qtbot.mousePress(timeline, LEFT_BUTTON, pos=points[0])
    for point in points:
        qtbot.mouseMove(timeline, point)
    qtbot.mouseRelease(timeline, LEFT_BUTTON, pos=points[-1])
    wait_until_idle(window)
    assert clip.current_frame == 11
    assert not lips.view.frame_image.is_preview
    assert lips.view.frame_image.time == pytest.approx(11 / 25)


def test_overlay_and_clicks_stay_aligned_on_scaled_screen():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "stepping or scrubbing"]
    environment = {**os.environ, "QT_SCALE_FACTOR": "1.5"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "2 passed" in result.stdout, result.stdout


def test_frame_loader_shows_marked_preview_during_slow_jump(monkeypatch, wait_until_idle, window, lips):
    monkeypatch.setattr(frame_loader, "PREVIEW_TIMEOUT_SECONDS", -1)
    displayed = []
    lips.frame_loader.loaded.connect(
        lambda frame_image: displayed.append((round(25 * frame_image.time), lips.view.video.badge))
    )
    lips.view.transport.seek_frame(23)
    wait_until_idle(window)
    assert displayed == [(20, "Preview: frame 20"), (23, "")]


def test_frame_loader_prefetches_next_frame(qtbot, lips):
    loader = lips.frame_loader
    lips.view.transport.seek_frame(5)
    qtbot.waitUntil(lambda: loader.prefetched_image is not None and loader.prefetched_image.time > 0.2)
    lips.view.transport.seek_frame(6)
    assert lips.view.displayed_frame == 6


def test_surface_panel_draws_explored_shape_without_editing(qtbot, window, lips, clip):
    view = lips.view
    panel = view.surface_panel
    contours = clip.contours.copy()
    slider = panel.slider_rows[0].slider
    qtbot.mouseClick(slider, LEFT_BUTTON, pos=QPointF(slider.value_to_x(2), 10).toPoint())
    shape, _ = normalize_contours(view.mouth.explored_contour, PIXEL_ASPECT)
    expected_coordinates = [2, *clip.arrays.chart_coordinates[0, 1:]]
    assert clip.chart.compute_coordinates(shape) == pytest.approx(expected_coordinates, abs=0.1)
    assert len(find_painted_points(view.video, EXPLORED_COLOUR, (180, 180), 1)) > 40

    qtbot.mouseClick(panel.map, LEFT_BUTTON, pos=QPoint(70, 50))
    assert panel.map.map_to_widget(panel.explored_coordinates) == pytest.approx([70, 50])
    qtbot.keyClick(window.windowHandle(), Key.Key_Escape)
    assert view.mouth.explored_contour is None
    assert np.array_equal(clip.contours, contours)
