from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.fonts.editor import completion
from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.loading import FontImport, create_import_snapshot
from bilinear_studio.documents.fonts.editor.state import FontState
from bilinear_studio.glyphs import paper
from bilinear_studio.io.fonts.drawings import read_drawings
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from bilinear_studio.workflows import font_completion
from bilinear_studio.workflows.font_completion import PartialFont, complete_font, read_training_fonts
from tests.runners import ManualRunner

DRAFTED = "HORabno`"
EARLIER_CREDITS = ("Copyright 2020 The One Project Authors",)


@pytest.fixture(autouse=True)
def small_library(monkeypatch):
    library = replace(bundled_library(), typefaces=bundled_library().typefaces[::60])
    monkeypatch.setattr(font_completion, "bundled_library", lambda: library)
    monkeypatch.setattr(font_completion, "DRAFTED", DRAFTED)
    monkeypatch.setattr(completion, "get_drafter", font_completion.create_drafter)
    monkeypatch.setattr(paper, "MODEL_IMAGE_SIZE", 24)


def write_demo_glyphs(path, characters, family="Mine", **options):
    write_font(path, {c: demo_typeface().glyphs[c] for c in characters}, family=family, **options)
    return path


def read_input(path):
    return read_font(path) if path.suffix else read_drawings(path).font()


def export_from_editor(path, output, train=(), only_own=False, method="outlines"):
    state = FontState(method=method, training_fonts=tuple(read_training_fonts(train)))
    font_import = FontImport(PartialFont.from_loaded_font(read_input(path)), (path,), only_own)
    document = FontDocument(ManualRunner())
    document.reset_to(create_import_snapshot(state, font_import))
    document.runner.finish_tasks()
    document.create_export_task()(output, ignore_progress)


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.suffix in (".glif", ".plist", ".fea"))
    return {path.relative_to(directory): path.read_bytes() for path in paths if "data" not in path.parts}


def assert_editor_matches_command(path, directory, **options):
    summary = complete_font(path, directory / "command.ufo", **options)
    export_from_editor(path, directory / "editor.ufo", **options)
    expected_files = read_files(directory / "command.ufo")
    assert len(expected_files) > len(DRAFTED)
    assert read_files(directory / "editor.ufo") == expected_files
    return summary


@pytest.mark.parametrize("name", ["font.otf", "font.ufo", "drawings"])
def test_editor_and_command_write_same_font(tmp_path, name):
    summary = assert_editor_matches_command(write_demo_glyphs(tmp_path / name, "Hno"), tmp_path)
    assert summary.drafted.startswith("ORab`")
    assert summary.credits == tuple(bundled_library().copyrights())


@pytest.mark.parametrize(
    ("name", "method"), [("font.ufo", "outlines"), ("font.ufo", "hybrid"), ("drawings", "outlines")]
)
def test_editor_and_command_keep_earlier_drafts_and_their_marks(tmp_path, name, method):
    path = write_demo_glyphs(tmp_path / name, "HOno", drafted="O", credits=EARLIER_CREDITS)
    summary = assert_editor_matches_command(path, tmp_path, method=method)
    written = read_font(tmp_path / "command.ufo")
    assert "O" not in summary.drafted
    assert set(written.drafted) == {"O", *summary.drafted}
    assert summary.credits == (*EARLIER_CREDITS, *bundled_library().copyrights())
    expected_points = np.concatenate(read_input(path).typeface.glyphs["O"].contours)
    np.testing.assert_allclose(
        np.concatenate(written.typeface.glyphs["O"].contours), expected_points, atol=1e-3
    )


@pytest.mark.parametrize(("drafted", "credits"), [("", ()), ("O", EARLIER_CREDITS)])
def test_editor_and_command_add_no_credits_when_only_accents_are_composed(tmp_path, drafted, credits):
    path = write_demo_glyphs(tmp_path / "font.ufo", DRAFTED, drafted=drafted, credits=credits)
    summary = assert_editor_matches_command(path, tmp_path)
    assert set(summary.drafted) == set("Òàò")
    assert summary.credits == credits


def test_editor_and_command_train_on_every_font_of_one_name(tmp_path):
    train = [
        write_demo_glyphs(tmp_path / "one.otf", "HnoORa"),
        write_demo_glyphs(tmp_path / "two.otf", "Hnob`"),
    ]
    path = write_demo_glyphs(tmp_path / "font.otf", "Hno")
    summary = assert_editor_matches_command(path, tmp_path, train=train, only_own=True)
    assert summary.drafted.startswith("ORab`")
    assert summary.credits == ()


def test_read_training_fonts_renames_bundled_and_repeated_names(tmp_path):
    bundled_name = bundled_library().typefaces[0].name
    families = ["Mine", bundled_name, "Mine", bundled_name]
    paths = [
        write_demo_glyphs(tmp_path / f"{index}.ufo", "H", family) for index, family in enumerate(families)
    ]
    expected = ["Mine", f"{bundled_name} (yours)", "Mine (2)", f"{bundled_name} (yours) (2)"]
    assert [font.name for font in read_training_fonts(paths)] == expected


def test_complete_font_uses_earlier_drafts_as_examples_when_font_has_no_other_ink(tmp_path):
    path = write_demo_glyphs(tmp_path / "font.ufo", "Hn", drafted="Hn")
    assert complete_font(path, tmp_path / "out.ufo").drafted.startswith("ORabo`")


def test_complete_font_rejects_unknown_method_before_reading(tmp_path):
    with pytest.raises(InputError, match=r"method must be one of outlines, .* got 'best'"):
        complete_font(tmp_path / "absent.otf", tmp_path / "out.otf", method="best")
