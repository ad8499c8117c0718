"""Exports name their talker, join only comparable results, and never replace the user's files."""

import numpy as np
import pytest
from PySide6.QtWidgets import QPushButton

from bilinear_studio.documents.lips.calibration import name_talker
from bilinear_studio.gui.panes.lips import export
from bilinear_studio.gui.panes.lips.export import LipExportDialog
from bilinear_studio.workflows.lips.exports import LipOutput
from tests.gui.lips.helpers import INTERVALS, read_rows, write_textgrid


@pytest.fixture
def export_study(wait_until_idle, study_window, study_pane):
    """Export the study, and return the banner's message."""

    def run_export(path, kind, clips=None):
        study_pane.exporter.export_output(path, LipOutput(kind), clips or study_pane.document.clips)
        wait_until_idle(study_window)
        return study_window.banner.message.text()

    return run_export


def test_export_matches_output_of_command(run_cli, wait_until_idle, window, lips, video, tmp_path):
    lips.exporter.export_output(tmp_path / "pane.csv", LipOutput("frames"), lips.document.clips)
    wait_until_idle(window)
    assert run_cli("lips", "track", video, "-o", tmp_path).returncode == 0
    actual = np.genfromtxt(tmp_path / "pane.csv", delimiter=",")
    expected = np.genfromtxt(tmp_path / f"{video.stem}.csv", delimiter=",")
    assert actual.shape == expected.shape
    assert len(actual) == 25
    assert actual == pytest.approx(expected, abs=0.011, nan_ok=True)


def test_export_dialog_writes_each_kind(wait_until_idle, trigger_action, window, lips, tmp_path, monkeypatch):
    def choose_path(_parent, _title, name, formats):
        return tmp_path / (name.removeprefix("<b>") + next(iter(formats.values())))

    monkeypatch.setattr(export, "prompt_save_path", choose_path)
    window.open_path(write_textgrid(tmp_path / "a.TextGrid"))
    wait_until_idle(window)
    for kind in ("intervals", "overlay", "resampled"):
        trigger_action(window, "Measures or video…")
        (dialog,) = [each for each in lips.findChildren(LipExportDialog) if each.isVisible()]
        dialog.kind_buttons[kind].click()
        dialog.unfiltered_box.setChecked(kind == "resampled")
        dialog.accept()
    wait_until_idle(window)
    intervals = read_rows(tmp_path / "talk-intervals.csv")
    samples = read_rows(tmp_path / "talk-100Hz-unfiltered.csv")
    assert [row["label"] for row in intervals] == [label for *_, label in INTERVALS]
    assert [row["source"] for row in samples[:2]] == ["tracked", "interpolated"]
    assert len(samples) == 93
    assert (tmp_path / "talk-overlay.mp4").stat().st_size


def test_export_gives_each_clip_a_distinct_file(export_study, tmp_path):
    export_study(tmp_path / "out", "frames")
    assert sorted(path.name for path in tmp_path.glob("out/*.csv")) == ["2.csv", "ann-1.csv", "bo-1.csv"]


def test_send_grid_opens_talkers_in_explore(
    study_window, wait_until_idle, trigger_action, tmp_path, monkeypatch
):
    monkeypatch.setattr(export, "prompt_save_path", lambda *_: tmp_path / "shapes.csv")
    trigger_action(study_window, "Talkers × labels to Explore…")
    wait_until_idle(study_window)
    explore = study_window.panes[study_window.current_pane_name]
    assert set(explore.document.layout.factors[0].labels) == {"ann", "bo"}


@pytest.mark.parametrize("kind", ["frames", "resampled"])
def test_export_names_talker_in_every_row(export_study, study_pane, tmp_path, kind):
    name_talker(study_pane.document, study_pane.document.clips[2:], 'Bo, "Jr"')
    export_study(tmp_path / "out", kind)
    talkers = [{row["talker"] for row in read_rows(path)} for path in sorted(tmp_path.glob("out/*.csv"))]
    assert talkers == [{"ann"}, {"ann"}, {'Bo, "Jr"'}]


def test_export_never_replaces_video_of_another_clip(export_study, study_pane):
    first, _, other = study_pane.document.clips
    content = other.source.path.read_bytes()
    assert "is an input" in export_study(other.source.path, "overlay", [first])
    assert other.source.path.read_bytes() == content


def test_export_rejects_overlay_on_changed_video(export_study, study_pane, tmp_path):
    first, _, other = study_pane.document.clips
    first.source.path.write_bytes(other.source.path.read_bytes())
    assert "no longer the file" in export_study(tmp_path / "a.mp4", "overlay", [first])
    assert not (tmp_path / "a.mp4").exists()


def test_export_never_replaces_textgrid_through_link(
    export_study, wait_until_idle, study_window, study_pane, study_directory, tmp_path
):
    opened_path = write_textgrid(tmp_path / "labels.TextGrid")
    study_pane.open_path(opened_path)
    wait_until_idle(study_window)
    for index, textgrid in enumerate([opened_path, study_directory / "bo" / "1.TextGrid"]):
        link = tmp_path / f"{index}.csv"
        link.hardlink_to(textgrid)
        assert "is an input" in export_study(link, "frames", study_pane.document.clips[:1])


def test_export_keeps_user_files_that_dialog_did_not_confirm(export_study, tmp_path):
    for destination, kind, name in [("a.csv", "intervals", "a.json"), ("out", "frames", "out/2.csv")]:
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("notes")
        assert path.name in export_study(tmp_path / destination, kind)
        assert path.read_text() == "notes"


def test_export_rejects_table_of_different_methods(
    export_study, trigger_action, study_window, study_pane, tmp_path, monkeypatch
):
    trigger_action(study_window, "Plain snake")
    assert "Plain snake: ann/2.mp4" in export_study(tmp_path / "words.csv", "intervals")
    trigger_action(study_window, "Measures or video…")
    dialog = study_pane.findChild(LipExportDialog)
    assert [button.text() for button in dialog.findChildren(QPushButton) if button.isEnabled()] == ["Cancel"]
    dialog.reject()
    monkeypatch.setattr(export, "prompt_save_path", lambda *_: tmp_path / "shapes.csv")
    trigger_action(study_window, "Talkers × labels to Explore…")
    assert "different methods" in study_window.banner.message.text()
    assert not list(tmp_path.glob("*.csv"))
