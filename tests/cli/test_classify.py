import csv

import numpy as np
import pytest
from PIL import Image

from bilinear_studio import GridSource, write_picture
from bilinear_studio.workflows.observations import read_observations

TRAIN = "who,what,f1,f2\n" + "".join(
    f"{who},{what},{x + shift},{y - shift}\n"
    for who, shift in (("a", 0.1), ("b", 0.4), ("c", -0.3))
    for what, x, y in (("i", 2.5, 9.5), ("=u", 3.5, 2.5), ("A", 8.5, 5.5))
)
TEST = "who,f1,f2\nd,8.7,5.2\nd,2.7,9.2\nd,3.7,2.2\n"


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def run(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_classify(test, *options):
        (tmp_path / "train.csv").write_text(TRAIN)
        (tmp_path / "test.csv").write_text(test, encoding="utf-8")
        columns = "--style", "who", "--content", "what"
        return run_cli("classify", "train.csv", "test.csv", *columns, "-o", "labels.csv", *options)

    return run_classify


@pytest.mark.parametrize(
    "test", [TEST, "\ufeffSecond visit\n\nF2;WHO;F1\n5,2;d ;8,7\n\n9,2;d;2,7\n2,2; d;3,7\n"]
)
@pytest.mark.variant
def test_classify_preserves_row_order(run, tmp_path, test):
    assert run(test).returncode == 0
    assert [row["predicted"] for row in read_rows(tmp_path / "labels.csv")] == ["A", "i", "'=u"]


def test_classify_leaves_row_with_missing_value_unlabelled(run, tmp_path):
    assert "line 3" in run(TEST.replace("2.7", "NA"), "--scale").stderr
    assert [row["predicted"] for row in read_rows(tmp_path / "labels.csv")] == ["A", "", "'=u"]


@pytest.mark.parametrize(
    ("test", "options", "cause"),
    [
        (TEST, ("--style", "whom"), "It has who, what, f1, f2"),
        (TEST.replace("f2", "f3"), (), "f2. It has who, f1, f3"),
        (TEST.replace("who", "whom"), (), "It has whom, f1, f2"),
        (TEST, ("-o", "test.csv"), "is an input"),
        (TEST, ("--method", "paper", "--iterations", "many"), "not many"),
    ],
)
def test_classify_rejects_bad_input(run, tmp_path, test, options, cause):
    result = run(test, *options)
    assert result.returncode == 2
    assert cause in result.stderr.splitlines()[-1]
    assert not (tmp_path / "labels.csv").exists()


def test_classify_reads_image_directories(run_cli, tmp_path):
    for directory, grey in (("train/ann", 20), ("train/bob", 60), ("train/cy", 90), ("test/di", 40)):
        (tmp_path / directory).mkdir(parents=True)
        for index, pose in enumerate(("left", "middle", "right")):
            pixels = np.full((12, 12), grey, np.uint8)
            pixels[:, 4 * index : 4 * index + 4] += 120
            Image.fromarray(pixels).save(
                tmp_path / directory / f"{index if 'test' in directory else pose}.png"
            )
    words = "classify", tmp_path / "train", tmp_path / "test", "-o", tmp_path / "labels.csv"
    assert run_cli(*words).returncode == 0
    assert [row["predicted"] for row in read_rows(tmp_path / "labels.csv")] == ["left", "middle", "right"]
    Image.new("L", (30, 12)).save(tmp_path / "test/di/wide.png")
    assert "wide.png is 30 × 12 px" in run_cli(*words).stderr


@pytest.mark.parametrize("align", ["auto", "points"])
def test_classify_aligns_test_images_with_training_set(tmp_path, align):
    scene = np.kron(np.random.default_rng(0).uniform(0, 255, (12, 12)), np.ones((4, 4)))
    marks = []
    for style, shift in {"train/a": -3, "train/b": 0, "train/c": 3, "test/d": 4}.items():
        for content, gain in {"x": 1, "y": 0.9}.items():
            write_picture(tmp_path / style / f"{content}.png", gain * scene[8:40, 8 + shift : 40 + shift])
        marks.append((f"{style[-1]}/x.png", 0.3 - shift / 32, 0.5, 0.7 - shift / 32, 0.5))

    def insert_missing_value(align):
        source = GridSource(tmp_path / "train", align=align, points=tuple(marks[:3]))
        loaded = read_observations(source, tmp_path / "test")
        return np.abs(loaded.test.features[0] - loaded.train.features[0]).mean()

    assert insert_missing_value(align) < insert_missing_value("none") / 2
