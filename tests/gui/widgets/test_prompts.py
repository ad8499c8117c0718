import pytest
from PySide6.QtWidgets import QFileDialog

from bilinear_studio.gui.widgets.prompts import prompt_open_file, prompt_open_files, prompt_save_path


def test_open_prompts_return_ufo_when_its_marker_file_is_selected(monkeypatch, tmp_path):
    ufo = tmp_path / "mine.ufo"

    def select_marker_file(*_, filter):
        assert "metainfo.plist" in filter
        return str(ufo / "metainfo.plist"), ""

    monkeypatch.setattr(QFileDialog, "getOpenFileName", select_marker_file)
    monkeypatch.setattr(
        QFileDialog, "getOpenFileNames", lambda *_, filter: ([select_marker_file(filter=filter)[0]], "")
    )
    assert prompt_open_file(None, "Open", "Fonts", [".otf", ".ufo"]) == ufo
    assert prompt_open_files(None, "Open", "Fonts", [".otf", ".ufo"]) == [ufo]


@pytest.mark.parametrize("suffix", [".ufo", ""])
def test_prompt_save_path_does_not_propose_name_of_existing_directory(qtbot, monkeypatch, tmp_path, suffix):
    class AcceptingDialog(QFileDialog):
        def __init__(self, *arguments, filter):
            super().__init__(*arguments, str(tmp_path), filter)

        def exec(self):
            return True

    monkeypatch.setattr("bilinear_studio.gui.widgets.prompts.QFileDialog", AcceptingDialog)
    (tmp_path / f"mine{suffix}").mkdir()
    assert prompt_save_path(None, "Export", "mine", {"Directory": suffix}) == tmp_path / f"mine-2{suffix}"
