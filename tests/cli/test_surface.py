import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bilinear_studio.io.tables.table import write_table
from bilinear_studio.surfaces.shapes import CIRCLE


@pytest.fixture
def run_query(run_cli, tmp_path):
    """Run a query on a circle, or on other samples, and give the result and the rows written."""
    write_table(
        tmp_path / "circle.csv", ["id", "x", "y"], ([n, *p] for n, p in enumerate(CIRCLE.sample(100)))
    )

    def run(command, text, *options, samples="circle.csv", output="out.csv"):
        (tmp_path / "queries.csv").write_text(text)
        paths = [tmp_path / samples, tmp_path / "queries.csv", "-o", tmp_path / output]
        done = run_cli("surface", command, *paths, *options)
        written = "" if done.returncode else (tmp_path / output).read_text()
        return done, list(csv.reader(written.splitlines()))

    return run


def parse_numbers(rows, columns=2):
    return np.array([row[:columns] for row in rows], float)


def test_project_matches_columns_by_name_and_keeps_every_row(run_query):
    done, rows = run_query("project", "Y;X\n0;1,5\n;1\n-0,4;0,3\n")
    assert rows[0] == ["x", "y", "distance", "note"]
    assert_allclose(parse_numbers(rows[1::2], 3), [[1, 0, 0.5], [0.6, -0.8, 0.5]], atol=0.01)
    assert rows[2] == ["", "", "", "No answer: the query has a missing value."]
    assert "Features: x, y. Not used: id." in done.stderr
    assert done.stdout == "2 answered; 1 with no answer\n"


def test_method_and_overrides_reach_the_surface(run_query):
    done, rows = run_query(
        "project", "x,y\n1.2,0\n", "--method", "paper", "--patches", 16, "--neighbours", 12
    )
    assert "dimension 1, 16 patches" in done.stderr
    assert_allclose(parse_numbers(rows[1:]), [[1, 0]], atol=0.1)


def test_complete_lists_branches_and_says_when_there_is_none(run_query):
    _, rows = run_query("complete", "x\n0.6\n3\n")
    assert_allclose(parse_numbers(rows[1:3], 4), [[0.6, -0.8, 1, 1], [0.6, 0.8, 1, 2]], atol=0.01)
    assert rows[3][:4] == ["", "", "2", ""]
    assert rows[3][4].startswith("No answer")


def test_range_reads_and_writes_minima_and_maxima(run_query):
    _, rows = run_query("range", "x_min,X max,y_min\n0.6,0.8,0\n2,,\n")
    assert rows[0][:4] == ["x_min", "x_max", "y_min", "y_max"]
    assert_allclose(parse_numbers(rows[1:2], 4), [[0.6, 0.8, 0.6, 0.8]], atol=0.01)
    assert rows[2][-1].startswith("No answer")


def test_path_commands_group_queries_by_column(run_query):
    text = "path,x,y\nup,1,0\nup,0,1\ndown,1,0\ndown,0,-1\n"
    _, rows = run_query("interpolate", text, "--steps", 2)
    assert_allclose(parse_numbers(rows[2::3]), [[0.707, 0.707], [0.707, -0.707]], atol=0.01)
    _, rows = run_query("predict", text, "--steps", 1, output="predicted.csv")
    assert_allclose(parse_numbers(rows[1:]), [[-1, 0], [-1, 0]], atol=0.01)
    assert [row[2:4] for row in rows[1:]] == [["up", "1"], ["down", "1"]]


def test_classify_scores_queries_that_have_a_class(run_query, tmp_path):
    rings = [[name, *(size * p)] for name, size in (("small", 1), ("large", 2)) for p in CIRCLE.sample(50)]
    write_table(tmp_path / "rings.csv", ["ring", "x", "y"], rings)
    done, rows = run_query(
        "classify", "x,y,ring\n0,1.2,small\n-1.9,0,large\n", "--class", "ring", samples="rings.csv"
    )
    assert [row[2] for row in rows] == ["predicted", "small", "large"]
    assert "100.0% correct" in done.stdout


def test_scaling_is_advised_for_uneven_columns_of_an_array(run_query, tmp_path):
    np.save(tmp_path / "uneven.npy", CIRCLE.sample(100) * [1000, 1])
    assert (
        "add --scale"
        in run_query("project", "a,b\n1200,0\n", "--dimension", 1, samples="uneven.npy")[0].stderr
    )
    done, rows = run_query("project", "a,b\n1200,0\n", "--scale", samples="uneven.npy")
    assert "--scale" not in done.stderr
    assert_allclose(parse_numbers(rows[1:]) / [1000, 1], [[1, 0]], atol=0.01)


@pytest.mark.parametrize(
    ("command", "text", "output", "cause"),
    [
        ("project", "x,z\n1,2\n", "out.csv", "lacks features"),
        ("project", "1,2,3,4\n5,6,7,8\n", "out.csv", "has 4 columns"),
        ("project", "x,y\n1,0\n", "queries.csv", "is an input"),
        ("project", "x,y\n1,0\n", "out.xlsx", ".csv or .tsv"),
        ("complete", "x,why\n1,2\n", "out.csv", "lacks features"),
        ("range", "x_min,z_max\n1,2\n", "out.csv", "z_max"),
        ("range", "x_min,x_max\n1,0\n", "out.csv", "line 2"),
        ("interpolate", "x,y\n1,0\n", "out.csv", "two points"),
        ("classify", "x,y\n1,0\n", "out.csv", "no column “class”"),
    ],
)
def test_surface_commands_report_bad_input_in_one_line(run_query, command, text, output, cause):
    done, _ = run_query(command, text, output=output)
    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1
