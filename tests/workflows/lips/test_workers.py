import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.workflows.lips.workers import run_in_workers

TIMEOUT_SECONDS = 60
PARENT_SCRIPT = """
import time
import numpy as np
from bilinear_studio.workflows.lips.workers import run_in_workers

def block(progress):
    print("started", flush=True)
    time.sleep(120)

list(run_in_workers([block], np.ones(1), str, lambda fraction: None))
"""


def test_run_in_workers_fails_only_task_of_killed_worker(capfd):
    def run_task(index, progress):
        if index in (0, 3):
            os.kill(os.getpid(), signal.SIGTERM)
        return f"done {index}"

    tasks = [partial(run_task, index) for index in range(5)]
    results = run_in_workers(tasks, np.full(5, 0.2), "failed {}".format, ignore_progress)
    assert sorted(results) == ["done 1", "done 2", "done 4", "failed 0", "failed 3"]
    assert "Traceback" not in capfd.readouterr().err


def test_workers_exit_when_parent_is_killed():
    parent = subprocess.Popen([sys.executable, "-c", PARENT_SCRIPT], stdout=subprocess.PIPE, text=True)
    assert parent.stdout.readline() == "started\n"
    parent.kill()
    # The pipe closes only when the worker, which inherited it, has exited too.
    assert parent.communicate(timeout=TIMEOUT_SECONDS)[0] == ""
