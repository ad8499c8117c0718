"""Measures the time and peak memory of calls and commands. Requires POSIX."""

import faulthandler
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import time
import timeit
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.benchmarks.report import MISSED, format_duration

STUDIO_EXECUTABLE = Path(sys.executable).with_name("bilinear-studio")
TIMEOUT_SECONDS = 600
MAX_BLOCKING_SECONDS = 0.05
MEGABYTES_PER_RSS_UNIT = 1e-6 if sys.platform == "darwin" else 1024e-6

# A child's peak memory starts at its parent's size, so commands are started from this small process.
LAUNCHER_SCRIPT = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])
sys.exit(bool(status))
"""


class Cost(namedtuple("Cost", "seconds cpu_seconds megabytes")):
    def __str__(self):
        return f"{_format_times(self)}, {self.megabytes:,.0f} MB"


class BlockingTime(namedtuple("BlockingTime", "seconds cpu_seconds")):
    """The longest interval between event loop iterations, in wall-clock time and in its thread's CPU time."""

    def __str__(self):
        times = _format_times(self)
        return f"{times} {MISSED}" if self.seconds > MAX_BLOCKING_SECONDS else times


def time_fastest_run(function, run_count):
    return min(timeit.repeat(function, number=1, repeat=run_count))


def read_clocks():
    """Return wall-clock seconds, and the CPU seconds of this process and its terminated children."""
    return time.perf_counter(), time.process_time() + os.times().children_user + os.times().children_system


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MEGABYTES_PER_RSS_UNIT


def measure_call(function):
    """Return the `Cost` of `function`. The peak memory is the whole process's, so use `run_in_subprocess`."""
    start_seconds, start_cpu_seconds = read_clocks()
    function()
    seconds, cpu_seconds = read_clocks()
    return Cost(seconds - start_seconds, cpu_seconds - start_cpu_seconds, get_peak_megabytes())


def measure_command(*command):
    arguments = list(map(str, command))
    process = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, *arguments],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {process.stderr}")
    seconds, cpu_seconds, max_rss = json.loads(process.stdout)
    return Cost(seconds, cpu_seconds, max_rss * MEGABYTES_PER_RSS_UNIT)


def run_in_subprocess(function, *arguments):
    """Call `function` in a new process, which is terminated after TIMEOUT_SECONDS."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_watchdog) as executor:
        return executor.submit(function, *arguments).result()


def _start_watchdog():
    faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)


def _format_times(timing):
    return f"{format_duration(timing.seconds)} ({format_duration(timing.cpu_seconds)})"
