"""Snapshots and checks of the invariants that a window must keep after any sequence of operations."""

import ctypes
import gc
import json
import os
import sys
import threading
import zlib
from collections import Counter
from dataclasses import fields
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QImage, QPixmapCache
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QTabBar, QToolTip, QWidget
from shiboken6 import isValid

VIEW_KEYS = {"character", "text", "views", "switched", "queue", "drafts"}
"""Stored keys that are not part of the undo history."""
MAX_PIXEL_DIFFERENCE = 48
MIN_STALE_PIXEL_COUNT = 20


def capture_undoable_state(page, base_directory):
    """Return what `page` would save, excluding the parts that undo does not restore."""
    if not (serialized := page.serialize_state(base_directory)):
        return None
    state = json.loads(json.dumps(serialized.state))
    if "guidance" in state:  # Excludes the tracks, which may have been cancelled at any frame.
        records = sorted((state, *state["clips"]), key=lambda record: record["fingerprint"])
        return {
            f"clip {index}: {key}": value
            for index, record in enumerate(records)
            for key, value in _get_undoable_clip_state(record).items()
        }
    if "drafts" in state:  # The stored arrays mix the drafts with the user's outlines.
        return {field.name: getattr(page.document.state, field.name) for field in fields(page.document.state)}
    checksums = {name: zlib.crc32(np.ascontiguousarray(array)) for name, array in serialized.arrays.items()}
    return {key: value for key, value in state.items() if key not in VIEW_KEYS} | checksums


def _get_undoable_clip_state(record):
    return record["guidance"] | {
        "video": record["fingerprint"],
        "tiers": record["notes"].get("tiers") or None,
        "calibration": record["notes"].get("calibration"),
    }


def _get_pixels(image):
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4).astype(int)


def _capture_explore(page):
    view = page.mixture_view
    view.set_mode(0)
    results = {
        "kind": page.kind_box.currentText(),
        "caption": view.caption.text(),
        "bookmarks": [page.bookmark_list.item(row).text() for row in range(page.bookmark_list.count())],
    }
    if view.image_view.isVisible():
        results["image"] = _get_pixels(view.image_view.image)
    elif view.curve_plot and view.curve_plot.isVisible():
        results["curve"] = view.curve_plot.curve.getData()[1]
    return results


def _capture_classify(page):
    evaluation = page.document.evaluation
    return {
        "probabilities": evaluation.get_probabilities(evaluation.step_count),
        "method": page.options_card.method_box.currentText(),
    }


def _capture_extrapolate(page):
    return {"score": page.score_label.text(), "method": page.method_box.currentText()}


def _capture_translate(page):
    page.select_cell(0, 1)
    return {
        "score": page.score_label.text(),
        "result": page.result_tile.view.observation,
        "method": page.method_box.currentText(),
    }


def _capture_editor(page):
    return {
        character: np.concatenate([[glyph.advance], *map(np.ravel, glyph.contours)])
        for character, glyph in page.document.glyphs.items()
    }


def _capture_compare(page):
    return {"rows": [(row.title, "".join(row.letters)) for row in page.table.rows]}


def _capture_warp(page):
    return {"blend": page.blend_views[0].ink, "fraction": page.blend_slider.spin_box.value()}


def _capture_surfaces(page):
    return {"surface": page.document.displayed_result.nodes, "error": page.error_card.summary_label.text()}


def _capture_lips(page):
    return {
        "frame": _get_pixels(page.view.video.image),
        "contour": page.view.video.contour,
        "lanes": [lane.title for lane in page.view.timeline.lanes],
    }


CAPTURE_FUNCTIONS = {
    "ExplorePane": _capture_explore,
    "ClassifyPage": _capture_classify,
    "ExtrapolatePage": _capture_extrapolate,
    "TranslatePage": _capture_translate,
    "EditorPage": _capture_editor,
    "ComparePage": _capture_compare,
    "WarpPage": _capture_warp,
    "SurfacesPane": _capture_surfaces,
    "LipsPane": _capture_lips,
}


def capture_results(page):
    """Return what `page` displays of its saved state, independently of the current tool, tab and zoom."""
    return CAPTURE_FUNCTIONS[type(page).__name__](page) | {
        "status": page.status.replace("right-drag", "drag")
    }


def find_differences(actual, expected):
    """Return the (actual, expected) values of each key at which two snapshots differ."""
    return {
        key: (actual.get(key), expected.get(key))
        for key in actual.keys() | expected.keys()
        if not _is_close(actual.get(key), expected.get(key))
    }


def _is_close(actual, expected):
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        tolerance = 0.01 * np.abs(expected).max(initial=0)
        return actual.shape == expected.shape and np.allclose(
            actual, expected, rtol=0, atol=tolerance, equal_nan=True
        )
    return type(actual) is type(expected) and actual == expected


def find_stale_views(window):
    """Return the names of views whose pixels on screen differ from those of a repaint."""
    on_screen = _get_pixels(window.screen().grabWindow(window.winId()).toImage())
    repainted = _get_pixels(window.grab().toImage())
    if on_screen.shape != repainted.shape:
        return []
    rows, columns = np.nonzero(np.abs(on_screen - repainted).max(axis=2) > MAX_PIXEL_DIFFERENCE)
    if len(rows) < MIN_STALE_PIXEL_COUNT:
        return []
    view = window.childAt(int(columns[len(rows) // 2]), int(rows[len(rows) // 2]))
    return [f"{type(view).__name__} {view.accessibleName()}"]


def find_unescaped_markup(window, markup):
    """Return the objects in which Qt would interpret `markup` as rich text, or its & as a mnemonic."""
    locations = ["a tooltip"] if markup in QToolTip.text() else []
    for child in window.findChildren(QObject):
        texts = [child.toolTip()] if isinstance(child, QWidget) else []
        is_rich_text = isinstance(child, QLabel) and child.textFormat() != Qt.TextFormat.PlainText
        if is_rich_text or isinstance(child, QAction | QAbstractButton):
            texts.append(child.text())
        elif isinstance(child, QTabBar):
            texts.extend(map(child.tabText, range(child.count())))
        locations += [_describe_object(child) for text in texts if markup in text]
    return locations


class _Mallinfo2(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


def measure_resource_usage():
    """Return a Counter for each resource that could leak. Memory and open files need Linux."""
    gc.collect()
    QPixmapCache.clear()  # Qt limits it to 10 MB.
    usage = {
        "Qt objects": Counter(
            _describe_object(child)
            for widget in QApplication.topLevelWidgets()
            for child in (widget, *widget.findChildren(QObject))
        ),
        "threads": Counter(all=threading.active_count()),
    }
    # The walk's searches create wrappers for Qt's internal objects, which PySide keeps after their deletion.
    # Neither those wrappers nor their attribute dictionaries count.
    objects = gc.get_objects()
    usage["Python objects"] = Counter(type(value).__name__ for value in objects if isValid(value))
    usage["Python objects"]["dict"] -= len(objects) - usage["Python objects"].total()
    del objects
    usage["Python objects"]["frozen"] = gc.get_freeze_count()
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if hasattr(libc, "malloc_trim"):
            libc.malloc_trim(0)
        if hasattr(libc, "mallinfo2"):  # It excludes the freed pages that each thread's arena retains.
            libc.mallinfo2.restype = _Mallinfo2
            statistics = libc.mallinfo2().fields
            usage["MB allocated"] = Counter(mapped=statistics[4] >> 20, heap=statistics[7] >> 20)
        page_count = int(Path("/proc/self/statm").read_text().split()[1])
        usage["MB resident"] = Counter(resident=page_count * os.sysconf("SC_PAGESIZE") >> 20)
        usage["files"] = Counter(open=len([*Path("/proc/self/fd").iterdir()]))
    return usage


def _describe_object(qt_object):
    return f"{type(qt_object).__name__} in {type(qt_object.parent()).__name__}"
