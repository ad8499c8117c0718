"""Labels that look like paths, devices, markup or formulas, through each command that writes labels."""

import csv
import re

import numpy as np
import pytest

from bilinear_studio import write_picture

LABELS = [
    *("..", "../../up", "/root", "C:\\up", "a/b", "CON", "nul.png", "end.", "end", "Ann", "ann", "new"),
    *("weights.csv", "<b>bold</b>", "=1+1", "@SUM(A1)", "-2+3", "two\nlines", "é" * 300, "é" * 300 + "x"),
]


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "deep/er/here").mkdir(parents=True)
    monkeypatch.chdir(directory)
    return directory


def read_cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {cell for row in csv.reader(file) for cell in row}


def is_formula(cell):
    return re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"-[\d.]+(e-\d+)?", cell)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("command", "count"), [("extrapolate", len(LABELS)), ("translate", len(LABELS) + 4)])
def test_commands_write_portable_file_names_inside_output_directory(
    run_cli, working_directory, tmp_path, axis, command, count
):
    images = np.random.default_rng(0).uniform(0, 255, (len(LABELS), 3, 8, 8))
    write_picture("photo.png", images[0, 0])
    images[np.arange(len(LABELS)), np.arange(len(LABELS)) % 3] = np.nan
    np.savez("grid.npz", images=images.swapaxes(0, axis), who=LABELS)
    before = set(tmp_path.rglob("*"))
    assert run_cli(command, "grid.npz", *["photo.png"][: command == "translate"], "-o", "out").returncode == 0
    made = [
        path.resolve().relative_to(working_directory / "out") for path in set(tmp_path.rglob("*")) - before
    ]
    assert (
        len({str(path).casefold() for path in made if (working_directory / "out" / path).is_file()}) == count
    )
    for part in {part for path in made for part in path.parts}:
        assert not re.search(r'(?i)[<>:"\\|?*\n]|[. ]$|^(con|nul)(\.|$)', part) and len(part.encode()) < 255


def test_commands_write_labels_as_text_in_every_table(run_cli, working_directory):
    rng = np.random.default_rng(0)
    rows = [[who, what, *rng.normal(size=2)] for who in ("=a", "+b", "c") for what in LABELS]
    for name, kept in {"grid": rows[1:], "test": [["@d", *row[1:]] for row in rows[:20]]}.items():
        with (working_directory / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["style", "content", "=f1", "@f2"], *kept])
    assert run_cli("fit", "grid.csv", "-o", "model.npz", "--ranks", "2").returncode == 0
    for *words, written in [
        ("render", "model.npz", "--sheet", "-o", "sheet.csv", "sheet.csv"),
        ("render", "model.npz", "--coefficients", "-o", "weights.csv", "weights.csv"),
        ("classify", "grid.csv", "test.csv", "--method", "nearest", "-o", "labels.csv", "labels.csv"),
        ("extrapolate", "grid.csv", "-o", "out", "out/filled.csv"),
    ]:
        assert run_cli(*words).returncode == 0
        cells = read_cells(working_directory / written)
        assert not any(map(is_formula, cells))
        assert {cell.removeprefix("'") for cell in cells} >= set(LABELS[: 1 if "filled" in written else None])
    assert len(run_cli("info", "grid.csv").stdout.splitlines()) == 4
