import numpy as np
import pytest

from bilinear_studio import read_picture, write_picture


@pytest.fixture
def faces(tmp_path):
    rng = np.random.default_rng(0)
    for person in "abcde":
        face = rng.uniform(50, 200, (12, 10, 3))
        for light, strength in {"dim": 0.5, "half.lit": 0.8, "bright": 1.2}.items():
            directory = "truth" if (person, light) == ("e", "half.lit") else "grid"
            write_picture(tmp_path / directory / person / f"{light}.png", face * strength)
    return tmp_path


@pytest.mark.parametrize("method", ["default", "paper"])
def test_extrapolate_writes_only_missing_images(run_cli, faces, method):
    assert run_cli("extrapolate", faces / "grid", "-o", faces / "out", "--method", method).returncode == 0
    (written,) = (faces / "out").rglob("*.png")
    assert written == faces / "out/e/half.lit.png"
    assert abs(read_picture(written) - read_picture(faces / "truth/e/half.lit.png")).mean() < 2


def test_extrapolate_rejects_output_inside_grid(run_cli, faces):
    done = run_cli("extrapolate", faces / "grid", "-o", faces / "grid")
    assert (done.returncode, "inside the grid" in done.stderr) == (2, True)
    assert len(list((faces / "grid").rglob("*.png"))) == 14


def test_extrapolate_writes_table_without_replacing_input(run_cli, tmp_path):
    rows = [f"s{s},c{c},{s + 10.5 * c},{s - 2.5 * c}" for s in range(5) for c in range(4)]
    table = tmp_path / "filled.csv"
    table.write_text("\n".join(["who,what,x,y", *rows[:-1]]))
    words = "extrapolate", table, "--content", "what", "--features", "x,y", "--style"
    assert run_cli(*words, "who", "-o", tmp_path / "out").returncode == 0
    header, row = (line.split(",") for line in (tmp_path / "out/filled.csv").read_text().splitlines())
    assert (header, row[:2]) == (["who", "what", "x", "y"], ["s4", "c3"])
    assert list(map(float, row[2:])) == pytest.approx([35.5, -3.5], abs=0.1)
    assert "is an input" in run_cli(*words, "who", "-o", tmp_path).stderr
    misspelt = run_cli(*words, "whom", "-o", tmp_path / "out")
    assert (misspelt.returncode, "what" in misspelt.stderr) == (2, True)
