import subprocess
import sys

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.widgets.image import ImageView
from bilinear_studio.io.grids.source import GridSource


def test_rail_offers_exports_of_current_pane(small_window, wait_until_idle, set_export_path, tmp_path):
    actions = small_window.rail.menu_buttons["Export"].popup_menu.actions()
    set_export_path(tmp_path / "mixture.png")
    actions[0].trigger()
    wait_until_idle(small_window)
    assert Image.open(tmp_path / "mixture.png").width
    assert {action.parent() for action in actions} == {small_window.active_page}


def test_banner_dismisses_notice_but_not_error(small_window):
    small_window.active_page.notice_posted.emit("Exported")
    assert small_window.banner.dismiss_timer.isActive()
    small_window.active_page.failed.emit("The export failed.")
    assert not small_window.banner.dismiss_timer.isActive()


def test_banner_shows_long_message_without_moving_pane(small_window, wait_until_idle):
    pane = small_window.active_page
    label = small_window.banner.message
    expected_geometry = pane.geometry(), pane.mapTo(small_window, pane.pos())
    pane.failed.emit("A long message. " * 30)
    wait_until_idle(small_window)
    assert label.isVisible()
    assert label.height() >= label.heightForWidth(label.width())
    assert (pane.geometry(), pane.mapTo(small_window, pane.pos())) == expected_geometry


def test_dropped_directory_opens_through_import_dialog(
    qtbot, small_window, drop_path, wait_until_idle, get_stored_state, image_directory
):
    for path in image_directory.glob("p0/*"):
        path.unlink()
    drop_path(small_window, image_directory)
    qtbot.keyClick(small_window.findChild(QDialog), Qt.Key.Key_Return)
    wait_until_idle(small_window)
    assert [len(weights) for weights in get_stored_state(small_window)["position"]] == [4, 4]


def test_theme_action_recolours_image_view(small_window, trigger_action):
    view = next(view for view in small_window.findChildren(ImageView) if view.isVisible())
    for title, scheme in (("Light", theme.LIGHT), ("Dark", theme.DARK)):
        trigger_action(small_window, title)
        assert view.grab().toImage().pixelColor(0, 0).name() == scheme.card


def test_commands_import_neither_qt_nor_numpy():
    program = "import sys, bilinear_studio.cli.commands; assert not {'PySide6', 'numpy'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_every_explore_tab_fits_small_screen_with_four_factors(
    small_window, wait_until_idle, get_stored_state, tmp_path
):
    for index, cell in enumerate(np.ndindex(2, 2, 2, 2)):
        Image.new("L", (8, 8), 10 * index).save(tmp_path / "a{}_b{}_c{}_d{}.png".format(*cell))
    source = GridSource(tmp_path, pattern="{who}_{pose}_{mood}_{eyes}")
    small_window.active_page.receive_message(OpenGridMessage(source))
    wait_until_idle(small_window)
    assert len(get_stored_state(small_window)["position"]) == 4
    (tabs,) = small_window.active_page.findChildren(QTabWidget)
    for index in range(tabs.count()):
        tabs.setCurrentIndex(index)
        wait_until_idle(small_window)
        assert small_window.minimumSizeHint().width() <= 1280, tabs.tabText(index)
