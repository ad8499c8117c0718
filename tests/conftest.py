import os
import subprocess
import sys

import pytest
from hypothesis import settings

from bilinear_studio.gui.display import use_offscreen_platform

use_offscreen_platform()
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The tests already run on every core.
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def state_directory(tmp_path_factory):
    """Keep the output ledger out of the user's directories."""
    directory = tmp_path_factory.mktemp("state")
    os.environ["BILINEAR_STUDIO_STATE"] = str(directory)
    return directory


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run a command as typed, in this process, and give its exit code and what it printed."""
    from bilinear_studio.cli.main import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["bilinear-studio", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return subprocess.CompletedProcess(words, stop.value.code or 0, printed.out, printed.err)

    return run
