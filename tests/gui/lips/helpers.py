"""Mouse input, TextGrids and projects for the tests of the Lips pane."""

import csv
import zlib

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QGuiApplication, QMouseEvent

from bilinear_studio.io.projects import Project, write_project

INTERVALS = [(0, 0.3, "b"), (0.3, 0.6, "<æ&>"), (0.6, 0.9, "m")]
LEFT_BUTTON = Qt.MouseButton.LeftButton


def drag_point(view, point, offset, modifier=Qt.KeyboardModifier.NoModifier, should_release=True):
    """Drag from `point` by `offset`, both in the stored pixels of the image in `view`."""
    start = view.get_image_transform().map(QPointF(*point))
    end = view.get_image_transform().map(QPointF(*np.add(point, offset)))
    events = [(QMouseEvent.Type.MouseButtonPress, start), (QMouseEvent.Type.MouseMove, end)]
    if should_release:
        events.append((QMouseEvent.Type.MouseButtonRelease, end))
    for event_type, position in events:
        event = QMouseEvent(
            event_type, position, view.mapToGlobal(position), LEFT_BUTTON, LEFT_BUTTON, modifier
        )
        QGuiApplication.sendEvent(view, event)


def click_point(view, point):
    drag_point(view, point, (0, 0))


def get_banner_text(window):
    return window.banner.message.text() if window.banner.isVisible() else ""


def get_lanes(lips):
    return {lane.title: lane for lane in lips.view.timeline.lanes}


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def write_textgrid(path, encoding="utf-8"):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 0.9, "<exists>", 1]
    lines += ['"IntervalTier"', '"phones"', 0, 0.9, len(INTERVALS)]
    lines += [part for start, end, label in INTERVALS for part in (start, end, f'"{label}"')]
    path.write_text("\n".join(map(str, lines)), encoding=encoding)
    return path


def open_serialized(window, wait_until_idle, path, serialized):
    """Write `serialized` as the project `path`, and open it without a prompt."""
    write_project(path, Project({"lips": serialized}, "lips"))
    window.project.clear_modified()
    window.open_path(path)
    wait_until_idle(window)


def compute_crc_fingerprint(path):
    """Return the fingerprint of release 0.2.0, independently of the code under test."""
    content = path.read_bytes()
    return f"{len(content)}-{zlib.crc32(content[: 1 << 20]):08x}"
