import sys
from pathlib import Path

import pytest

from bilinear_studio.cli.main import run_window_program
from bilinear_studio.gui.shell import app


def test_window_program_opens_argument_without_console(monkeypatch):
    opened = []

    def run(path):
        with sys.stdout, sys.stderr:
            sys.stdout.write("顔")
            opened.append((path, sys.stderr.write("a warning")))
        return 0

    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(app, "run_application", run)
        for name, value in {"argv": ["studio", "fit"], "stdout": None, "stderr": None}.items():
            patch.setattr(sys, name, value)
        run_window_program()
    assert (stop.value.code, opened) == (0, [(Path("fit"), 9)])
