from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from PySide6.QtCore import SignalInstance

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.base import ReplacedWork
from bilinear_studio.gui.framework import paged_pane
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError

DEMO_STATE = SerializedState({"is_demo": True})


class StoringPage(Pane):
    """A page whose whole state is the value that it serializes."""

    serialized = None

    def show_state(self, serialized):
        self.serialized = serialized

    def open_demo(self):
        self.show_state(DEMO_STATE)

    def serialize_state(self, base_directory):
        return self.serialized

    def restore_state(self, serialized, base_directory, progress):
        return partial(self.show_state, serialized)


class TwoPagePane(paged_pane.PagedPane):
    PAGES: ClassVar = {"first": ("", "The first page"), "second": ("", "The second page")}


@pytest.fixture
def pane(qtbot, monkeypatch):
    monkeypatch.setattr(paged_pane, "import_pane_class", lambda _: StoringPage)
    qtbot.addWidget(pane := TwoPagePane())
    return pane


def load_state(pane, serialized):
    pane.prepare_to_restore(serialized)
    return pane.restore_state(serialized, Path(), ignore_progress)


def test_restore_state_gives_each_page_its_own_state_and_arrays(pane):
    state = {"current": "second", "pages": {"first": {"rank": 1}, "second": {"rank": 2}}}
    serialized = SerializedState(state, {"second/points/0": np.zeros(2)})
    load_state(pane, serialized)()
    assert pane.active_page is pane.pages["second"]
    assert [list(page.serialized.arrays) for page in pane.pages.values()] == [[], ["points/0"]]
    assert pane.serialize_state(Path()) == serialized


def test_restore_state_returns_opened_page_without_stored_state_to_demo(pane):
    pane.show_page("first").show_state(SerializedState({"rank": 1}))
    load_state(pane, SerializedState({"current": "second", "pages": {"second": {"rank": 2}}}))()
    assert pane.pages["first"].serialized is DEMO_STATE


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"pages": {}}, "current"),
        ({"current": "first"}, "pages"),
        ({"current": [], "pages": {}}, "current"),
        ({"current": "third", "pages": {}}, "third"),
        ({"current": "first", "pages": []}, "pages"),
        ({"current": "first", "pages": {"first": 1}}, "pages"),
        ({"current": "first", "pages": {"third": {}}}, "third"),
    ],
)
def test_restore_state_raises_schema_error_for_malformed_state(pane, state, cause):
    with pytest.raises(SchemaError, match=cause):
        load_state(pane, SerializedState(state))


def test_paged_pane_forwards_every_signal_that_pane_declares(qtbot, pane):
    page = pane.get_page("first")
    emissions = [
        (page.status_changed, pane.status_changed, ["status"]),
        (page.failed, pane.failed, ["error"]),
        (page.notice_posted, pane.notice_posted, ["notice"]),
        (page.busy_changed, pane.busy_changed, []),
        (page.edited, pane.edited, []),
        (page.replacement_started, pane.replacement_started, []),
        (page.replaced, pane.replaced, []),
        (page.work_discarded, pane.work_discarded, [ReplacedWork(("bookmarks",))]),
        (page.save_requested, pane.save_requested, []),
        (page.message_sent, pane.message_sent, ["explore", DEMO_STATE]),
    ]
    for page_signal, pane_signal, arguments in emissions:
        with qtbot.waitSignal(pane_signal) as forwarded:
            page_signal.emit(*arguments)
        assert forwarded.args == arguments
    declared_names = {name for name in vars(Pane) if isinstance(getattr(page, name), SignalInstance)}
    assert len(declared_names - {"active_page_changed"}) == len(emissions)
