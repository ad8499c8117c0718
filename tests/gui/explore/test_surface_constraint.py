import threading

import numpy as np
import pytest
from PIL import Image

from bilinear_studio.documents.explore.positions import PositionInterpolator
from bilinear_studio.io.grids.source import GridSource


def render_bump(angle, brightness=240):
    return brightness * np.exp(1.5 * (np.cos(np.linspace(0, 2 * np.pi, 40, False) - np.radians(angle)) - 1))


@pytest.fixture(scope="module")
def bump_directory(tmp_path_factory):
    """A bump that moves round a circle in 36 steps, at two brightnesses."""
    root = tmp_path_factory.mktemp("bumps")
    for style, step in np.ndindex(2, 36):
        (directory := root / f"s{style}").mkdir(parents=True, exist_ok=True)
        image = np.tile(render_bump(10 * step, 240 - 100 * style), (4, 1))
        Image.fromarray(image.round().astype(np.uint8)).save(directory / f"a{step}.png")
    return root


@pytest.fixture
def pane(explore, small_window, reset_explore, wait_until_idle, bump_directory):
    """Explore with `bump_directory` open, and its angle constrained to the surface."""
    reset_explore(GridSource(bump_directory))
    explore.document.set_rank(1, 7)
    wait_until_idle(small_window)
    explore.surface_bar.check_box.click()
    wait_until_idle(small_window)
    return explore


def measure_distance_to_bumps(document):
    first_row = document.model.render(document.point)[:40]
    return min(np.abs(first_row - render_bump(angle)).max() for angle in range(360))


def test_blends_sweeps_and_sliders_follow_surface_until_undone(pane, wait_until_idle):
    document = pane.document
    document.select_labels({0: 0, 1: 0})
    document.select_labels({1: 12})
    pane.blend_bar.slider.setValue(300)
    wait_until_idle(pane.window())
    assert measure_distance_to_bumps(document) < 10
    assert pane.blend_bar.slider.get_float_value() == 0.25
    pane.sliders.groups[1].rows[1].spin_box.setValue(0.3)
    assert measure_distance_to_bumps(document) < 10
    for sweep_index in (0, 3):
        pane.sweep_player.setCurrentIndex(sweep_index)
        for position in list(pane.sweep_player.create_sweep().positions)[::13]:
            document.preview_position(position)
            assert measure_distance_to_bumps(document) < 10

    while document.state.surface_factor is not None:
        pane.history.undo()
    wait_until_idle(pane.window())
    assert not pane.surface_bar.check_box.isChecked()
    pane.sliders.groups[1].rows[1].spin_box.setValue(3)
    assert measure_distance_to_bumps(document) > 30


def test_surface_and_pins_persist_through_refit_and_project(
    pane, create_window, save_project_as, wait_until_idle, tmp_path
):
    pane.sliders.groups[1].pin_buttons[1].click()
    pane.document.set_rank(1, 5)
    wait_until_idle(pane.window())
    assert pane.document.interpolator.surface.cloud.shape[1] == 5
    save_project_as(pane.window(), tmp_path / "work.bstudio")
    wait_until_idle(window := create_window(tmp_path / "work.bstudio"))
    reopened = window.get_pane("explore")
    assert reopened.surface_bar.check_box.isChecked()
    assert [pin.isChecked() for pin in reopened.sliders.groups[1].pin_buttons[:3]] == [False, True, False]
    assert reopened.document.interpolator.surface.factor == 1


def test_surface_request_with_too_few_labels_changes_nothing(small_window, explore, wait_until_idle):
    explore.surface_bar.check_box.click()
    wait_until_idle(small_window)
    assert "12 labels or more" in small_window.banner.message.text()
    assert not explore.surface_bar.check_box.isChecked()
    assert not explore.history.can_undo


def test_sweep_plays_while_worker_computes_later_frames(small_window, qtbot, monkeypatch):
    explore = small_window.get_pane("explore")
    threads = set()
    release = threading.Event()
    iterate_oscillation = PositionInterpolator.iterate_oscillation

    def iterate_then_block(*arguments, **keywords):
        threads.add(threading.current_thread())
        yield from iterate_oscillation(*arguments, **keywords)
        release.wait(10)

    monkeypatch.setattr(PositionInterpolator, "iterate_oscillation", iterate_then_block)
    start = explore.document.state.position
    explore.sweep_player.select_slider(1, 0)
    explore.sweep_player.play_sweep()
    qtbot.waitUntil(lambda: explore.document.state.position is not start)
    assert explore.sweep_player.is_playing
    explore.sweep_player.stop_sweep()
    release.set()
    assert threads and threading.main_thread() not in threads
