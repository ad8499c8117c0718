import subprocess
import sys
from pathlib import Path


def test_short_random_walk_reports_no_failures():
    """It runs in a subprocess, since it patches the demos and must also exit cleanly."""
    arguments = ["-m", "tests.trials.walk", "--steps", "90", "--check-every", "45", "--seed", "1"]
    process = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert " 0 failures" in process.stdout
