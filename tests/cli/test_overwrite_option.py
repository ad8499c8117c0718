import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bilinear_studio import ProtectedOutputError, reproduce_papers
from bilinear_studio.cli.commands import program
from bilinear_studio.reproduce.run import EXPERIMENTS
from bilinear_studio.workflows.exports.report import ReportSection, ReportTable

REMEDY = "Choose another name, or pass --overwrite."


def save_noise(name, seed):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(50, 200, (12, 10), np.uint8)).save(name)


def read_files(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in read_files(directory)}


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    """A 4 × 3 grid without its last two cells, two photos, two tables and one short experiment."""
    monkeypatch.chdir(tmp_path)
    for seed, (person, light) in enumerate(list(np.ndindex(4, 3))[:-2]):
        save_noise(f"grid/p{person}/l{light}.png", seed)
    save_noise("a/photo.png", 20)
    save_noise("b/photo.png", 21)
    rows = [f"s{s},c{c},{s + 10.5 * c},{s - 2.5 * c}" for s in range(4) for c in range(3)]
    Path("table.csv").write_text("\n".join(["who,what,x,y", *rows]))
    np.savetxt("line.csv", np.linspace((0, 0), (1, 2), 40), delimiter=",", header="x,y", comments="")
    section = ReportSection("Basis", [ReportTable("first", ["a"], [[1]]), ReportTable("last", ["a"], [[2]])])
    monkeypatch.setitem(EXPERIMENTS, "basis", lambda *_: section)


def test_every_command_with_an_output_has_the_overwrite_option():
    commands = program.commands
    for command in [
        *commands.values(),
        *commands["font"].commands.values(),
        *commands["lips"].commands.values(),
        *commands["surface"].commands.values(),
    ]:
        names = {parameter.name for parameter in command.params}
        assert ("output" in names) == ("overwrite" in names), command.name


@pytest.mark.parametrize(
    ("command_line", "last_output"),
    [
        ("fit grid -o out/model.npz", "out/model.npz"),
        ("render model.npz -o out/mean.png", "out/mean.png"),
        ("render model.npz --sweep 2 --frames 2 -o out/sweep.mp4", "out/sweep.mp4"),
        (
            "classify table.csv table.csv --style who --content what --method nearest -o out/l.csv",
            "out/l.csv",
        ),
        ("extrapolate grid -o out", "out/p3/l2.png"),
        ("translate grid a/photo.png -o out", "out/photo/weights.csv"),
        ("reproduce --only basis -o out", "out/last.csv"),
        ("surface project line.csv line.csv --dimension 1 --patches 2 -o out/p.csv", "out/p.csv"),
    ],
)
def test_command_replaces_edited_output_only_with_overwrite(run_cli, command_line, last_output):
    assert run_cli("fit", "grid", "--rank", 2, "-o", "model.npz").returncode == 0
    factor_name = json.loads(str(np.load("model.npz")["description"]))["factors"][1]["name"]
    arguments = command_line.replace("--sweep 2", f"--sweep {factor_name}").split()
    for _ in range(2):
        result = run_cli(*arguments)
        assert result.returncode == 0, result.stderr
    expected_names = list_files("out")
    for path in read_files("out"):
        path.unlink()
    Path(last_output).write_text("edited")
    result = run_cli(*arguments)
    assert result.returncode == 2 and result.stderr.splitlines()[-1].endswith(REMEDY)
    assert read_files("out") == {Path(last_output): b"edited"}
    assert run_cli(*arguments, "--overwrite").returncode == 0
    assert list_files("out") == expected_names and Path(last_output).read_bytes() != b"edited"


@pytest.mark.parametrize(
    ("command_line", "output", "computation"),
    [
        ("fit grid -o out.npz", "out.npz", "bilinear.fit.Fitter"),
        ("extrapolate grid -o out", "out/p3/l2.png", "bilinear.extrapolate.extrapolator.Extrapolator"),
        (
            "translate grid a/photo.png -o out",
            "out/photo/new/l0.png",
            "bilinear.translate.translator.Translator",
        ),
        (
            "reproduce --only poses -o out",
            "out/report.md",
            "reproduce.classification.reproduce_pose_validation",
        ),
        ("surface project line.csv line.csv -o out.csv", "out.csv", "cli.surface_context.learn_surface"),
        ("font complete x.ttf -o out", "out/k.svg", "workflows.font_completion.create_drafter"),
    ],
)
def test_command_checks_outputs_before_computing(run_cli, monkeypatch, command_line, output, computation):
    monkeypatch.setattr(f"bilinear_studio.{computation}", None)
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    Path(output).write_text("user data")
    assert REMEDY in run_cli(*command_line.split()).stderr


def test_translate_keeps_results_of_other_photo_with_same_name_and_continues(run_cli):
    assert run_cli("translate", "grid", "a/photo.png", "-o", "out").returncode == 0
    expected_files = read_files("out/photo")
    save_noise("other.png", 22)
    result = run_cli("translate", "grid", "b/photo.png", "other.png", "-o", "out")
    assert result.returncode == 2 and f"another input of the same name. {REMEDY}" in result.stderr
    assert read_files("out/photo") == expected_files and Path("out/other/weights.csv").exists()
    Path("a").rename("moved")
    assert run_cli("translate", "grid", "moved/photo.png", "-o", "out").returncode == 0


def test_translate_removes_picture_of_dropped_label_but_not_user_copy(run_cli):
    run_cli("translate", "grid", "a/photo.png", "-o", "out")
    shutil.copytree("out/photo/p0", "out/photo/backup")
    expected_names = list_files("out/photo") - {"p3/new.png"}
    shutil.rmtree("grid/p3")
    assert run_cli("translate", "grid", "a/photo.png", "-o", "out").returncode == 0
    assert list_files("out/photo") == expected_names


def test_extrapolate_removes_filled_cells_that_are_no_longer_missing(run_cli):
    run_cli("extrapolate", "grid", "-o", "out")
    for name, expected_names in (("p3/l1.png", {"p3/l2.png"}), ("p3/l2.png", set())):
        save_noise(f"grid/{name}", 30)
        assert run_cli("extrapolate", "grid", "-o", "out").returncode == 0
        assert list_files("out") == expected_names


def test_reproduce_papers_counts_as_the_command(run_cli):
    report_path = reproduce_papers("out", only=["basis"])
    assert run_cli("reproduce", "--only", "basis", "-o", "out").returncode == 0
    report_path.write_text("edited")
    with pytest.raises(ProtectedOutputError):
        reproduce_papers("out", only=["basis"])
    assert reproduce_papers("out", only=["basis"], overwrite=True).read_text() != "edited"


def test_reproduce_refuses_report_inside_the_grid(run_cli):
    for seed, (person, light) in enumerate(np.ndindex(4, 4)):
        save_noise(f"grid/p{person}/l{light}.png", seed)
    assert "inside the grid" in run_cli("reproduce", "grid", "--only", "basis", "-o", "grid/report").stderr


@pytest.mark.parametrize("grid_name", ["accounts/ann/faces", "accounts/ann", "home/bo/faces"])
def test_model_protects_its_grid_without_naming_a_home_directory(run_cli, tmp_path, monkeypatch, grid_name):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "accounts/ann"))
    shutil.copytree("grid", grid_name)
    assert run_cli("fit", grid_name, "--rank", 2, "-o", "public/model.npz").returncode == 0
    description = json.loads(str(np.load("public/model.npz")["description"]))
    assert "source" not in description and grid_name not in str(description)
    expected_files = read_files()
    result = run_cli("render", "public/model.npz", "-o", f"{grid_name}/p0/l0.png", "--overwrite")
    assert "is an input" in result.stderr and read_files() == expected_files
