"""Run the commands on input over each documented limit, under a memory cap.

    python -m tests.trials.limits

The files are sparse or have forged headers, so they take little disk space. macOS does not enforce the cap.
"""

import io
import os
import resource
import struct
import subprocess
import sys
import time
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl

MAX_MEMORY_BYTES = 10**9
MAX_CPU_SECONDS = 1
CLI_SCRIPT = "from bilinear_studio.cli.main import main; main()"
# The window shows the error in its banner and stays open, so the project reader is called directly.
PROJECT_READER_SCRIPT = """
import pathlib, sys
from bilinear_studio.core.errors import InputError
from bilinear_studio.io.projects import read_project
try:
    read_project(pathlib.Path(sys.argv[1]))
except InputError as error:
    print(error, file=sys.stderr)
    sys.exit(2)
"""


def write_sparse_file(name, size, header=b""):
    with Path(name).open("wb") as file:
        file.write(header)
        file.truncate(len(header) + size)
    return name


def encode_array_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue()


def write_forged_archive(name, member, size, content=b""):
    """Write a zip whose central directory declares `size` as the uncompressed size of `member`."""
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, content)
        archive.getinfo(member).file_size = size
    return name


def write_forged_png(name, side):
    def encode_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    Path(name).parent.mkdir(exist_ok=True)
    header = encode_chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + encode_chunk(b"IDAT") + encode_chunk(b"IEND"))
    return name


def create_large_image_grid():
    for index in range(1600):
        write_forged_png(f"many/{index // 40}_{index % 40}.png", 512)
    return ["fit", "many", "-o", "model.npz"]


def create_large_table_grid():
    lines = (f"s{index},c{index}," + "0.5," * 29 + "0.5\n" for index in range(6000))
    Path("rows.csv").write_text(
        "style,content," + ",".join(f"f{index}" for index in range(30)) + "\n" + "".join(lines)
    )
    return ["info", "rows.csv"]


def create_large_npy_grid():
    return ["info", write_sparse_file("grid.npy", 5 * 10**9, encode_array_header((50, 25, 1000, 1000)))]


def create_large_npz_grid():
    return [
        "info",
        write_forged_archive("grid.npz", "images.npy", 5 * 10**9, encode_array_header((50, 25, 1000, 1000))),
    ]


def create_many_files():
    Path("files").mkdir()
    for index in range(200_001):
        if index % 1000:  # Links are faster to create than files.
            os.link(f"files/{index // 1000}_0.png", f"files/{index // 1000}_{index % 1000}.png")
        else:
            Path(f"files/{index // 1000}_0.png").touch()
    return ["info", "files"]


def create_large_image():
    write_forged_png("large/a_b.png", 13000)
    return ["info", "large"]


def create_large_table():
    return ["info", write_sparse_file("table.csv", 10**9 + 1)]


def create_large_sample_table():
    return ["surface", "project", write_sparse_file("samples.csv", 10**9 + 1), "samples.csv", "-o", "out.csv"]


def create_large_sample_array():
    name = write_sparse_file("samples.npy", 12 * 10**8, encode_array_header((10**8, 3)))
    return ["surface", "project", name, name, "-o", "out.csv"]


def create_large_workbook():
    return ["info", write_forged_archive("book.xlsx", "xl/worksheets/sheet1.xml", 2 * 10**9)]


def create_sparse_workbook():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save("far.xlsx")
    return ["info", "far.xlsx"]


def create_large_video_frame():
    name = write_sparse_file("wide.y4m", 16000 * 9000, b"YUV4MPEG2 W16000 H9000 F25:1 Cmono\nFRAME\n")
    return ["lips", "track", name, "-o", "lips"]


def create_large_project():
    return [write_forged_archive("work.bstudio", "project.json", 9 * 10**9)]


CASES = {
    create_large_image_grid: "4 GB",
    create_large_table_grid: "4 GB",
    create_large_npy_grid: "4 GB",
    create_large_npz_grid: "4 GB",
    create_many_files: "200,000 files",
    create_large_image: "150 megapixels",
    create_large_table: "1 GB",
    create_large_sample_table: "1 GB",
    create_large_sample_array: "1 GB",
    create_large_workbook: "1 GB",
    create_sparse_workbook: "1 GB",
    create_large_video_frame: "8K",
    create_large_project: "8 GB",
}
"""Each function writes an input and returns the command's arguments. The error must name the limit."""


def run_case(case):
    """Return the completed process, and its wall-clock and CPU seconds, including start-up."""
    script = PROJECT_READER_SCRIPT if case is create_large_project else CLI_SCRIPT
    arguments = [sys.executable, "-c", script, *case()]
    start = time.perf_counter()
    start_times = os.times()
    result = subprocess.run(
        arguments,
        capture_output=True,
        text=True,
        timeout=60,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread would reserve address space.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES)),
    )
    return result, time.perf_counter() - start, sum(os.times()[2:4]) - sum(start_times[2:4])


def main():
    passed_count = 0
    with TemporaryDirectory() as directory:
        os.chdir(directory)
        for case, limit in CASES.items():
            result, seconds, cpu_seconds = run_case(case)
            message = (result.stderr.splitlines() or [""])[-1]
            has_passed = result.returncode == 2 and limit in message and cpu_seconds < MAX_CPU_SECONDS
            passed_count += has_passed
            verdict = "ok" if has_passed else "FAIL"
            name = case.__name__.removeprefix("create_").replace("_", " ")
            print(f"{verdict:4} {name:23} {seconds:5.2f} s ({cpu_seconds:.2f} CPU)  {message}", flush=True)
    budget = f"{MAX_CPU_SECONDS} s of CPU and {MAX_MEMORY_BYTES / 1e9:g} GB"
    print(f"{passed_count} of {len(CASES)} rejected, naming the limit, within {budget}")
    return passed_count < len(CASES)


if __name__ == "__main__":
    sys.exit(main())
