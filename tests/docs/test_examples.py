"""Each page's `sh` and `python` blocks run in order, as a reader would type them."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

import bilinear_studio
from bilinear_studio.io.fonts.library import bundled_library
from tests.docs.pages import PAGES, find_code_blocks

WITH_EXAMPLES = [page for page in PAGES if any(language for language, _ in find_code_blocks(page))]


@pytest.fixture
def reduced_workloads(monkeypatch):
    """Cut the long work short, and open no window. Other tests cover all of these in full."""
    few = replace(bundled_library(), typefaces=bundled_library().typefaces[::40])
    monkeypatch.setattr(bilinear_studio, "bundled_library", lambda: few)
    monkeypatch.setattr("bilinear_studio.workflows.font_completion.bundled_library", lambda: few)
    monkeypatch.setattr("bilinear_studio.workflows.font_completion.DRAFTED", "R")
    monkeypatch.setattr("bilinear_studio.lips.training._SAMPLES_PER_EXAMPLE", 4)
    monkeypatch.setattr("bilinear_studio.gui.shell.app.run_application", lambda path: 0)
    monkeypatch.setattr(
        "bilinear_studio.gui.shell.screenshots.capture_screenshots",
        lambda directory, *_: directory.mkdir() or [],
    )


def run_commands(run_cli, code):
    """The launcher and pip have tests of their own, so only the studio's lines run."""
    for line in code.splitlines():
        if line.startswith("bilinear-studio"):
            words = shlex.split(line, comments=True)[1:]
            run = run_cli(*words)
            assert run.returncode == 0, f"{line}\n{run.stderr}"
            assert "-o" not in words or Path(words[words.index("-o") + 1]).exists(), line


@pytest.mark.usefixtures("input_directory", "reduced_workloads")
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_manual_examples_run(page, run_cli):
    if any("-o model.npz" in code for _, code in find_code_blocks(page)):
        Path("model.npz").unlink()  # `fit` does not replace a model that it did not write.
    names = {}
    for language, code in find_code_blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "sh":
            run_commands(run_cli, code)


def test_manual_code_blocks_name_their_language():
    for page in PAGES:
        for language, code in find_code_blocks(page):
            assert language in ("sh", "python") or "bilinear-studio " not in code, page.name
