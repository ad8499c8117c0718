import pytest
from PySide6.QtCore import QUrl

from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.gui.shell.help_dialogs import ShortcutDialog
from bilinear_studio.gui.shell.manual import ManualDialog


@pytest.fixture
def manual(small_window, trigger_action):
    trigger_action(small_window, "Manual")
    return small_window.findChild(ManualDialog)


def test_manual_opens_at_page_of_current_pane(manual):
    assert manual.page.toPlainText().startswith("Explore")
    assert not manual.page.loadResource(0, "pictures/explore.png").isNull()


def test_manual_follows_link_to_heading_of_another_page(manual):
    manual.page.anchorClicked.emit(QUrl("figures.md#dependability"))
    assert manual.contents.currentItem().text() == "Figures"
    assert manual.page.verticalScrollBar().value() > 0


def test_manual_search_selects_match_on_another_page(manual):
    manual.search_field.setText("faults.log")
    assert manual.page.textCursor().selectedText() == "faults.log"


def test_manual_has_page_for_every_pane(manual):
    for name in PANES:
        manual.show_page(name)
        assert name in manual.contents.currentItem().text().lower()


def test_shortcut_dialog_filters_actions_by_query(small_window, trigger_action):
    trigger_action(small_window, "Keyboard shortcuts")
    dialog = small_window.findChild(ShortcutDialog)
    dialog.search_field.setText("add BOOKMARK")
    entry = dialog.tree.itemBelow(dialog.tree.itemAt(1, 1))
    assert entry.text(0) == "Add bookmark"
    assert entry.text(1).endswith("D")
    assert dialog.tree.itemBelow(entry) is None
