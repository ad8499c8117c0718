"""Open corrupted copies of the sample project. Each must open, or be rejected with the window's state intact.

python -m tests.trials.damage [--copies 500] [--seed 0] [--part lips]
"""

import argparse
import copy
import io
import json
import os
import random
import shutil
import sys
import time
import traceback
import zipfile
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SAMPLES = Path(__file__).parents[1] / "samples"
PARTS = ("explore", "generalise/classify", "generalise/extrapolate", "generalise/translate")
PARTS += ("fonts/editor", "fonts/compare", "fonts/warp", "surfaces", "lips")
TIMEOUT_SECONDS = 60
ABSENT = "absent"
JSON_VALUES = (
    ABSENT,
    None,
    True,
    -1,
    0,
    2.5,
    999,
    10**30,
    float("nan"),
    "",
    "x",
    [],
    [1],
    [[]],
    {},
    {"x": 1},
)
ARRAY_MUTATIONS = {
    "absent": lambda array: None,
    "empty": lambda array: array[:0],
    "shorter": lambda array: array[1:],
    "flat": lambda array: array.ravel(),
    "deeper": lambda array: array[..., None],
    "single": lambda array: np.array(1.0),
    "text": lambda array: np.full(array.shape, "x"),
    "flags": lambda array: np.ones(array.shape, bool),
    "negative": lambda array: np.full(array.shape, -1),
    "not numbers": lambda array: np.full(array.shape, np.nan),
}


def iterate_key_paths(node, prefix=()):
    """Yield the key paths in a JSON tree. Of a list or a per-character map, only the first item counts."""
    items = list(node.items() if isinstance(node, dict) else enumerate(node))
    if isinstance(node, list) or all(len(key) < 2 for key in node):
        items = items[:1]
    for key, child in items:
        yield (*prefix, key)
        if isinstance(child, dict | list):
            yield from iterate_key_paths(child, (*prefix, key))


def corrupt_state(state, arrays, rng):
    """Mutate one value of `state` or one of `arrays` in place, and return a description of the mutation."""
    if arrays and rng.random() < 0.25:
        name = rng.choice(sorted(arrays))
        mutation = rng.choice(sorted(ARRAY_MUTATIONS))
        if (mutated := ARRAY_MUTATIONS[mutation](np.atleast_1d(arrays.pop(name)))) is not None:
            arrays[name] = mutated
        return f"{name}: {mutation}"
    *parent_keys, last_key = rng.choice(list(iterate_key_paths(state)))
    value = rng.choice(JSON_VALUES)
    for key in parent_keys:
        state = state[key]
    if value is ABSENT:
        del state[last_key]
    else:
        state[last_key] = copy.deepcopy(value)
    return f"{[*parent_keys, last_key]}: {value!r}"


def write_part(path, part, mutate=lambda state, arrays: ""):
    """Write the sample's pane or page `part` as a project, after `mutate`, and return that call's result."""
    with np.load(SAMPLES / "work.bstudio") as sample:
        index = json.loads(sample["project.json"])
        arrays = {name: sample[name] for name in sample if name.startswith(part)}
    pane, _, page = part.partition("/")
    state = index["panes"][pane]["pages"][page] if page else index["panes"][pane]
    description = mutate(state, arrays)
    panes = {pane: {"current": page, "pages": {page: state}} if page else state}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("project.json", json.dumps(index | {"panes": panes, "current": pane, "arrays": []}))
        for name, array in arrays.items():
            np.save(stream := io.BytesIO(), array)
            archive.writestr(f"{name}.npy", stream.getvalue())
    return description


def wait_until_idle(window):
    from PySide6.QtTest import QTest

    deadline = time.monotonic() + TIMEOUT_SECONDS
    while QTest.qWait(2) or window.is_busy:
        assert time.monotonic() < deadline, f"The window is still busy after {TIMEOUT_SECONDS} s."
        time.sleep(0.002)


def open_damaged(window, directory, part, rng):
    """Open a corrupted copy of `part` in `directory`, which must contain the sample's data.

    Returns:
        A description of the mutation, and the outcome: "opened", "refused" or "failed".
    """
    path = directory / "damaged.bstudio"
    description = write_part(path, part, partial(corrupt_state, rng=rng))
    window.project.path = None
    window.project.clear_modified()
    states_before = _serialize_panes(window, directory)
    window.open_path(path)
    wait_until_idle(window)
    window.grab()
    states_after = _serialize_panes(window, directory)
    if window.project.path == path:
        return description, "opened"
    is_reported = path.name in window.banner.message.text()
    is_intact = states_before.items() <= states_after.items()
    return description, "refused" if is_reported and is_intact else "failed"


def _serialize_panes(window, directory):
    panes = window.project.create_snapshot(directory).panes
    return {name: json.dumps(serialized.state) for name, serialized in panes.items()}


@contextmanager
def _capture_exceptions():
    """Yield a list of the exceptions that Qt's event loop would otherwise only print."""
    errors = []
    sys.excepthook = lambda _type, error, _traceback: errors.append(error)
    try:
        yield errors
    finally:
        sys.excepthook = sys.__excepthook__


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", choices=PARTS, action="append")
    options = parser.parse_args()
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from bilinear_studio.gui.shell.app import get_application
    from bilinear_studio.gui.shell.window import MainWindow

    get_application()
    rng = random.Random(options.seed)
    parts = options.part or PARTS
    counts = Counter()
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name).resolve()
        shutil.copytree(SAMPLES / "data", directory / "data")
        for part_index, part in enumerate(parts):
            write_part(intact_path := directory / "intact.bstudio", part)
            window = MainWindow(intact_path)
            window.show()
            window.get_pane("explore").open_demo = lambda: None  # Avoids a fit of the demo for every copy.
            wait_until_idle(window)
            for _ in range(part_index, options.copies, len(parts)):
                with _capture_exceptions() as errors:
                    description, outcome = open_damaged(window, directory, part, rng)
                if errors or outcome == "failed":
                    causes = [(repr(e), traceback.extract_tb(e.__traceback__)[-1:]) for e in errors[:1]]
                    print(part, description, causes or window.banner.message.text(), flush=True)
                    outcome = "failed"
                    window.project.clear_modified()
                    window.open_path(intact_path)
                    wait_until_idle(window)
                counts[outcome] += 1
            window.project.clear_modified()
            window.close()
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("opened", "refused", "failed")))
    sys.exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
