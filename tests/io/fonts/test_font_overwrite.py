import shutil
import subprocess
from dataclasses import replace

import pytest
import ufoLib2

from bilinear_studio import (
    InputError,
    ProtectedOutputError,
    bundled_library,
    complete_font,
    demo_typeface,
    read_font,
    write_font,
)


@pytest.fixture(autouse=True)
def small_library(monkeypatch):
    library = replace(bundled_library(), typefaces=bundled_library().typefaces[::40])
    monkeypatch.setattr("bilinear_studio.workflows.font_completion.bundled_library", lambda: library)
    monkeypatch.setattr("bilinear_studio.workflows.font_completion.DRAFTED", "k")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def select_glyphs(characters):
    return {character: demo_typeface().glyphs[character] for character in characters}


@pytest.mark.parametrize(
    ("output_name", "edited_name"),
    [("Draft.ufo", "glyphs/k.glif"), ("Draft.ufo", "notes.txt"), ("svgs", "k.svg"), ("svgs", "LICENCE.txt")],
)
def test_font_complete_reruns_until_output_is_edited(run_cli, save_font, tmp_path, output_name, edited_name):
    font_path = save_font(".ttf")
    output = tmp_path / output_name
    complete_font(font_path, output)
    assert run_cli("font", "complete", font_path, "-o", output).returncode == 0
    with (output / edited_name).open("a") as file:
        file.write("<!-- edited -->")
    expected_files = read_files(output)
    result = run_cli("font", "complete", font_path, "-o", output)
    assert result.returncode == 2 and "--overwrite" in result.stderr
    assert read_files(output) == expected_files
    assert run_cli("font", "complete", font_path, "-o", output, "--overwrite").returncode == 0
    assert ("edited" in (output / edited_name).read_text()) == (edited_name == "notes.txt")


def test_complete_font_overwrites_unrelated_ufo_but_keeps_entries_outside_the_font(save_font, tmp_path):
    output = tmp_path / "Other.ufo"
    other_font = ufoLib2.Font()
    other_font.newGlyph("unrelated")
    other_font.newLayer("sketches").newGlyph("unrelated")
    other_font.save(output)
    kept_paths = [output / name for name in (".git/objects/ab", "glyphs/todo.txt", "glyphs.backup/a.glif")]
    for path in kept_paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("user data")
    kept_paths[0].chmod(0o444)
    font_path = save_font(".ttf")
    with pytest.raises(ProtectedOutputError):
        complete_font(font_path, output)
    for overwrite in (True, False):
        complete_font(font_path, output, overwrite=overwrite)
        assert [path.read_text() for path in kept_paths] == ["user data"] * 3
        assert "k" in read_font(output).typeface.glyphs and not list(output.rglob("unrelated*"))


@pytest.mark.parametrize(("name", "structure"), [("in.ufo", "package"), ("in.ufoz", "zip")])
def test_complete_font_writes_ufo_directory_from_ufo_source(source_ufo, tmp_path, name, structure):
    source_ufo.save(tmp_path / name, structure=structure)
    complete_font(tmp_path / name, output := tmp_path / "Draft.ufo")
    assert (output / "metainfo.plist").is_file() and (output / "glyphs/k.glif").is_file()
    if shutil.which("fontforge"):
        # FontForge's native scripting mode crashes on any UFO that has a lib.
        script = "import fontforge, sys; print(len(fontforge.open(sys.argv[1])['k'].foreground[0]))"
        result = subprocess.run(
            ["fontforge", "-lang=py", "-c", script, output], capture_output=True, check=True
        )
        assert int(result.stdout) >= 3


@pytest.mark.parametrize("input_name", ["svgs", "svgs/a.svg"])
def test_complete_font_never_writes_into_its_own_drawings(tmp_path, input_name):
    write_font(tmp_path / "svgs", select_glyphs("aH"))
    with pytest.raises(InputError, match="is an input"):
        complete_font(tmp_path / input_name, tmp_path / "svgs", overwrite=True)


def test_write_font_removes_only_unedited_svgs_of_earlier_font(tmp_path):
    write_font(tmp_path, select_glyphs("abc"), credits=["Copyright Ann"])
    shutil.copy(tmp_path / "b.svg", tmp_path / "b backup.svg")
    (tmp_path / "c.svg").write_text("edited")
    write_font(tmp_path, select_glyphs("a"))
    assert {path.name for path in tmp_path.iterdir()} == {"a.svg", "b backup.svg", "c.svg"}


@pytest.mark.parametrize("suffix", [".ufo", ".otf", ".ttf", ""])
def test_complete_font_stores_no_input_or_output_directory(source_ufo, tmp_path, suffix):
    (directory := tmp_path / "private-user").mkdir()
    source_ufo.save(directory / "in.ufo")
    complete_font(directory / "in.ufo", directory / "out" / f"Draft{suffix}")
    content = b"".join(read_files(directory / "out").values()).replace(b"\0", b"")
    assert content and b"private-user" not in content
