from collections import Counter

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractSlider, QAbstractSpinBox, QComboBox, QHeaderView, QScrollBar

from bilinear_studio import InputError
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.pane import import_pane_class
from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.gui.shell import screenshots


def raise_error(error):
    raise error


def fail_job_with_input_error(pane):
    pane.create_job().start(lambda _: raise_error(InputError("No demo data.")), print)


def fail_job_with_exception(pane):
    pane.create_job().start(lambda _: raise_error(TypeError("in job")), print)


def fail_slot(pane):
    pane.set_status("Loaded")
    QTimer.singleShot(0, lambda: raise_error(KeyError("in slot")))


def list_convention_violations(window):
    """Return a message for each rule that every page must follow, and that the active page breaks."""
    size = window.layout().minimumSize()
    controls = [
        control
        for control_class in (QAbstractSlider, QAbstractSpinBox, QComboBox)
        for control in window.active_page.findChildren(control_class)
        if not isinstance(control, QScrollBar | QHeaderView)
    ]
    key_counts = Counter(
        key.toString() for action in window.get_active_actions() for key in action.shortcuts()
    )
    checks = {
        f"the minimum size is {size}": size.width() <= 1280 and size.height() <= 680,
        "a control has no accessible name": all(control.accessibleName() for control in controls),
        f"a shortcut is bound twice: {key_counts.most_common(1)}": max(key_counts.values()) == 1,
        "there is no hint": window.status_bar.hint_label.text(),
        "there is no export": "Ctrl+E" in key_counts and window.rail.menu_buttons["Export"].isEnabled(),
        "there is no demo": window.rail.menu_buttons["Demos"].isEnabled(),
    }
    return [message for message, is_satisfied in checks.items() if not is_satisfied]


@pytest.fixture(autouse=True)
def restore_theme(qapp):
    yield
    theme.set_scheme(None)


@pytest.fixture
def single_pane(monkeypatch):
    monkeypatch.setattr(screenshots, "PANES", {"explore": PANES["explore"]})


def test_tour_captures_every_page_and_each_follows_shared_conventions(run_cli, tmp_path, monkeypatch):
    violations = {}
    save_screenshot = screenshots._save_screenshot

    def save_and_check(window, path):
        save_screenshot(window, path)
        violations[path.stem] = list_convention_violations(window)

    monkeypatch.setattr(screenshots, "_save_screenshot", save_and_check)
    result = run_cli("tour", "-o", tmp_path, "--width", 1280, "--height", 720)
    assert result.returncode == 0, result.stderr
    assert violations.keys() > PANES.keys()
    assert violations == {name: [] for name in violations}
    for name in violations:
        assert np.asarray(Image.open(tmp_path / f"{name}.png")).std() > 15


@pytest.mark.parametrize(
    ("open_demo", "cause"),
    [
        (fail_job_with_input_error, "No demo data."),
        (fail_job_with_exception, "TypeError('in job')"),
        (fail_slot, "KeyError('in slot')"),
        (lambda pane: None, "it shows nothing."),
    ],
)
def test_tour_exits_with_error_when_demo_fails(single_pane, run_cli, tmp_path, monkeypatch, open_demo, cause):
    monkeypatch.setattr(import_pane_class(PANES["explore"].location), "open_demo", open_demo)
    result = run_cli("tour", "-o", tmp_path)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1] == f"Error: The explore demo failed: {cause}"
    assert not list(tmp_path.iterdir())


def test_tour_replaces_user_image_only_with_overwrite(single_pane, run_cli, tmp_path):
    (path := tmp_path / "explore.png").write_text("user data")
    assert "--overwrite" in run_cli("tour", "-o", tmp_path).stderr and path.read_text() == "user data"
    assert run_cli("tour", "-o", tmp_path, "--overwrite").returncode == 0
    assert path.read_bytes().startswith(b"\x89PNG")
