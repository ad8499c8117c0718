"""Kill a process while it saves or exports, and check that the old or the new file is intact.

    python -m tests.trials.kills [--kills 200] [--seed 0]

Half the kills occur after a random delay. The others occur just before or after a random file system call,
which covers intervals too short for a timer. A kill outside the write is checked, but not counted.
Requires `fork`, so it does not run on Windows.
"""

import argparse
import mmap
import os
import random
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bilinear_studio.io import atomic
from tests.trials.writers import WRITERS, is_each_file_intact, write_both_versions

# Indices into the statistics that a child process keeps in shared memory.
ACTIVE_WRITE_COUNT, CALL_COUNT, WRITE_SECONDS = range(3)
TIMEOUT_SECONDS = 60
MUTATING_CALLS = {
    "open",
    "write",
    "close",
    "__exit__",
    "fsync",
    "rename",
    "replace",
    "mkdir",
    "unlink",
    "rmdir",
}
OUTCOMES = ("old", "new", "mixed", "broken", "missed")


def write_in_child(name, path, kill_at_call=None, kill_delay=None):
    """Write version 1 to `path` in a child process, and return the child's statistics [3] at its exit.

    The child is killed at the file system call with index `kill_at_call`, or `kill_delay` seconds after the
    write begins. An infinite `kill_delay` times the write without the overhead of counting calls.
    """
    statistics = np.frombuffer(mmap.mmap(-1, 24))
    read_fd, write_fd = os.pipe()
    if not (child_pid := os.fork()):
        try:
            signal.alarm(TIMEOUT_SECONDS)
            _instrument_writes(statistics, write_fd, kill_at_call, should_count_calls=kill_delay is None)
            # PyAV keeps a converter per thread, and the workers of this thread's did not survive the fork.
            ThreadPoolExecutor(1).submit(WRITERS[name].write, path, 1).result()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(write_fd)
    if kill_delay is not None:
        os.read(read_fd, 1)
        if kill_delay < np.inf:
            time.sleep(kill_delay)
            os.kill(child_pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    os.close(read_fd)
    assert exit_code in (0, -signal.SIGKILL), f"Writing {name} failed with exit code {exit_code}."
    return statistics


def _instrument_writes(statistics, start_signal_fd, kill_at_call, should_count_calls):
    reserve_temporary_path = atomic._reserve_temporary_path
    start_time = None

    def count_call(_frame, event, function):
        if event.startswith("c_") and function.__name__ in MUTATING_CALLS:
            owner = getattr(function, "__self__", None)
            module_names = type(owner).__module__, getattr(owner, "__name__", None)
            if owner is sys.modules["posix"] or "_io" in module_names:
                if statistics[CALL_COUNT] == kill_at_call:
                    os.kill(os.getpid(), signal.SIGKILL)
                statistics[CALL_COUNT] += 1

    @contextmanager
    def reserve_and_record(path):
        nonlocal start_time
        statistics[ACTIVE_WRITE_COUNT] += 1
        if start_time is None:
            start_time = time.perf_counter()
            os.write(start_signal_fd, b".")
        sys.setprofile(count_call if should_count_calls else None)
        with reserve_temporary_path(path) as reservation:
            yield reservation
        statistics[ACTIVE_WRITE_COUNT] -= 1
        statistics[WRITE_SECONDS] = time.perf_counter() - start_time
        if not statistics[ACTIVE_WRITE_COUNT]:
            sys.setprofile(None)

    atomic._reserve_temporary_path = reserve_and_record


def run_trial(directory, kill_count, seed=0, names=tuple(WRITERS)):
    """Return a Counter of OUTCOMES for each of the file `names`."""
    rng = random.Random(seed)
    profiles = {}
    counts = {name: Counter() for name in names}

    def copy_old_version(name):
        shutil.rmtree(directory / "output", ignore_errors=True)
        return shutil.copytree(directory / name / "version 0", directory / "output") / name

    for name in names:
        old, new = write_both_versions(name, directory / name)
        call_count = int(write_in_child(name, copy_old_version(name))[CALL_COUNT])
        seconds = write_in_child(name, copy_old_version(name), kill_delay=np.inf)[WRITE_SECONDS]
        profiles[name] = old, new, call_count, seconds
    for kill_index, name in zip(range(kill_count), cycle(names)):
        old, new, call_count, max_delay = profiles[name]
        is_timed = kill_index // len(names) % 2
        is_interrupted = False
        while not is_interrupted:
            path = copy_old_version(name)
            if is_timed:
                statistics = write_in_child(name, path, kill_delay=rng.uniform(0, max_delay))
            else:
                statistics = write_in_child(name, path, kill_at_call=rng.randrange(call_count))
            is_interrupted = statistics[ACTIVE_WRITE_COUNT] > 0
            outcome = _classify_outcome(name, path, old, new)
            counts[name][outcome if is_interrupted or outcome == "broken" else "missed"] += 1
            max_delay *= 0.8
    return counts


def _classify_outcome(name, path, old, new):
    """Return which version is at `path`. It is also "broken" if another write to `path` fails."""
    writer = WRITERS[name]
    try:
        contents = writer.read(path)
        assert is_each_file_intact(contents, old, new)
        writer.write(path, 1)
        assert writer.read(path) == new
    except Exception:
        traceback.print_exc()
        return "broken"
    if contents == old:
        return "old"
    return "new" if contents == new else "mixed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        counts = run_trial(Path(directory), options.kills, options.seed)
    counts["all"] = sum(counts.values(), Counter())
    print(" " * 16, *(f"{outcome:>8}" for outcome in OUTCOMES))
    for name, row in counts.items():
        print(f"{name:16}", *(f"{row[outcome]:8}" for outcome in OUTCOMES))
    print("Mixed: an export of several files, each intact. Missed: outside the write, and not counted.")
    sys.exit(bool(counts["all"]["broken"]))


if __name__ == "__main__":
    main()
