import json

import numpy as np

from bilinear_studio import write_picture
from bilinear_studio.bilinear.classify.classifier import CLASSIFICATION_METHODS


def test_info_describes_directory(run_cli, tmp_path):
    for name in ("a_1", "a_2", "b_1"):
        write_picture(tmp_path / f"{name}.png", np.zeros((4, 6)))
    (tmp_path / "notes.txt").write_text("hello")
    result = json.loads(run_cli("info", tmp_path, "--json", "--pattern", "{who}_{n}", "--style", "n").stdout)
    assert result["factors"] == [{"name": "n", "labels": ["1", "2"]}, {"name": "who", "labels": ["a", "b"]}]
    assert result["cells"] == 3 and [entry["file"] for entry in result["skipped"]] == ["notes.txt"]
    readable = run_cli("info", tmp_path)
    assert "3 filled, 1 missing" in readable.stdout and "6 × 4 px" in readable.stdout
    assert "notes.txt" in readable.stderr


def test_info_prints_the_columns_used(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("s,c,x,y\na,i,1.5,2.5\na,u,2,3\nb,i,3,4\nb,u,4,5\n")
    result = run_cli("info", tmp_path / "t.csv", "--style", "C", "--content", "1", "--features", "y")
    assert "Style: c. Content: s. Features: y." in result.stderr


def test_info_reports_bad_input_in_one_line(run_cli, tmp_path):
    for options in ((), ("--crop", "1,2"), ("--crop", "0,0,50,50"), ("--size", "0")):
        result = run_cli("info", tmp_path, *options)
        assert result.returncode == 2 and result.stderr.count("\n") == 1


def test_usage_error_is_one_line_with_exit_code_2(run_cli):
    process = run_cli("fit", "faces", "--rnk", "3")
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert "--rank" in process.stderr


def test_method_help_lists_every_registered_method(run_cli):
    help_text = run_cli("classify", "--help").stdout
    assert [name for name in CLASSIFICATION_METHODS.names if f"`{name}`" not in help_text] == []
