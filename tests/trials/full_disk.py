"""Exhaust the disk at many points of every write. The error must be one line, and the old file must remain.

    python -m tests.trials.full_disk [--disk SMALL_EMPTY_FILE_SYSTEM]

Without `--disk`, a file size limit simulates the full disk.
"""

import argparse
import resource
import shutil
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bilinear_studio.core.errors import InputError
from tests.trials.writers import WRITERS, is_each_file_intact, write_both_versions

FREE_SPACE_FRACTIONS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999)
MAX_DISK_BYTES = 64 << 20


@contextmanager
def limit_free_space(byte_count, disk=None):
    if disk:
        filler_path = disk / "filler"
        filler_path.write_bytes(bytes(max(0, shutil.disk_usage(disk).free - byte_count)))
        try:
            yield
        finally:
            filler_path.unlink()
        return
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


def check_writer(name, directory, fractions=FREE_SPACE_FRACTIONS, disk=None):
    """Yield a failure message, or "", for a write with each of `fractions` of the required space free."""
    writer = WRITERS[name]
    old, new = write_both_versions(name, directory)
    required_bytes = max(
        path.stat().st_size for path in (directory / "version 1").rglob("*") if path.is_file()
    )
    for fraction in fractions:
        output_directory = shutil.copytree(directory / "version 0", (disk or directory) / "output")
        path = output_directory / name
        failure = ""
        try:
            with limit_free_space(int(fraction * required_bytes), disk):
                writer.write(path, 1)
            if writer.read(path) != new:
                failure = "truncated without an error"
        except InputError as error:
            message = str(error)
            if not is_each_file_intact(writer.read(path), old, new):
                failure = "lost the old file"
            elif (
                str(output_directory) not in message or "cannot be written" not in message or "\n" in message
            ):
                failure = f"unexpected message: {message}"
        except Exception as error:
            failure = f"raised {error!r}"
        if not failure and any(output_directory.rglob(".*")):
            failure = "left a temporary file"
        yield failure
        shutil.rmtree(output_directory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disk", type=Path)
    disk = parser.parse_args().disk
    if disk and shutil.disk_usage(disk).total > MAX_DISK_BYTES:
        parser.error(f"--disk will be filled, so it must hold at most {MAX_DISK_BYTES >> 20} MB.")
    counts = Counter()
    for name in WRITERS:
        with TemporaryDirectory() as directory:
            failures = list(check_writer(name, Path(directory), disk=disk))
        counts.update(map(bool, failures))
        print(f"{name:16}", "; ".join(sorted(set(filter(None, failures)))) or "ok")
    print(f"{counts.total()} writes, {counts[True]} failures")
    sys.exit(bool(counts[True]))


if __name__ == "__main__":
    main()
