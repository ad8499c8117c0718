import csv

import av
import numpy as np
import pytest
from PIL import Image, ImageColor

from bilinear_studio import export_contact_sheet, fit_symmetric, load_model
from bilinear_studio.workflows.exports.drawing import HIGHLIGHT_COLOUR


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image, float)


def read_rows(path):
    return list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))


def is_marked(path):
    return (read_pixels(path) == ImageColor.getrgb(HIGHLIGHT_COLOUR)).all(axis=-1)


@pytest.fixture
def faces(run_cli, tmp_path, monkeypatch):
    """Four people under five lights, of exact rank 2 × 2. Dee under l5 is missing. Fitted as model.npz."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    people, lights = (np.stack([t, 1 - t], 1) for t in (np.linspace(0, 1, 4), np.linspace(0, 1, 5)))
    cells = np.einsum("si,cj,ijhw->schw", people, lights, rng.uniform(20, 230, (2, 2, 9, 7)))
    for s, person in enumerate(["Ada", "Bo", "Cé", "Dee"]):
        (tmp_path / "faces" / person).mkdir(parents=True)
        for c in range(4 if person == "Dee" else 5):
            Image.fromarray(cells[s, c].round().astype(np.uint8)).save(f"faces/{person}/l{c + 1}.png")
    done = run_cli("fit", "faces", "--pattern", "{person}/{light}.png", "--ranks", "2,2", "-o", "model.npz")
    assert done.returncode == 0 and "1 of 20 cells filled" in done.stdout
    return cells


def test_render_selects_cell_by_labels_and_reports_filled_cell(run_cli, faces):
    done = run_cli("render", "model.npz", "Person=cé", "light=l2", "-o", "seen.png")
    assert read_pixels("seen.png") == pytest.approx(faces[2, 1], abs=1.5) and not done.stderr
    done = run_cli("render", "model.npz", "person=Dee", "light=l5", "-o", "hole.png")
    assert read_pixels("hole.png") == pytest.approx(faces[3, 4], abs=3) and "filled" in done.stderr


def test_render_sets_slider_in_standard_deviations_from_mean(run_cli, faces):
    run_cli("render", "model.npz", "light.2=-1.5", "-o", "slider.png")
    model = load_model("model.npz")
    person, light = model.mean()
    light[1] -= 1.5 * model.vectors[1][:, 1].std()
    assert read_pixels("slider.png").ravel() == pytest.approx(model.render((person, light)), abs=0.51)


def test_render_blends_two_cells(run_cli, faces):
    run_cli(
        "render", "model.npz", "person=Ada", "light=l1", "--to", "light=l5", "--blend", 0.25, "-o", "b.png"
    )
    assert read_pixels("b.png") == pytest.approx(faces[0, 1], abs=1.5)


def test_render_sweep_writes_enlarged_movie_ending_at_last_label(run_cli, faces):
    run_cli("render", "model.npz", "person=Ada", "--sweep", "light", "--frames", 5, "-o", "sweep.mp4")
    with av.open("sweep.mp4") as movie:
        frames = [frame.to_ndarray(format="rgb24")[..., 1] for frame in movie.decode(video=0)]
    assert len(frames) == 5 and frames[0].shape == (388, 302)
    assert frames[-1][21::43, 21::43] == pytest.approx(faces[0, 4], abs=6)
    run_cli("render", "model.npz", "--sweep", "person.2", "--frames", 7, "-o", "sweep.gif")
    with Image.open("sweep.gif") as movie:
        assert movie.n_frames == 7


def test_render_sheet_marks_only_filled_cell(run_cli, faces):
    run_cli("render", "model.npz", "--sheet", "-o", "sheet.png")
    down, across = np.nonzero(is_marked("sheet.png"))
    assert (np.ptp(down) + 1, np.ptp(across) + 1) == (96, 75)
    assert down.min() > 3 * 96 and across.min() > 4 * 75


def test_render_sheet_limits_size_for_large_model(tmp_path, monkeypatch):
    monkeypatch.setattr("bilinear_studio.workflows.exports.contact_sheet.MAX_SHEET_CELLS", 300)
    export_contact_sheet(tmp_path / "s.png", fit_symmetric(np.random.default_rng(0).random((900, 4, 3, 2))))
    assert max(read_pixels(tmp_path / "s.png").shape) < 5000 and not is_marked(tmp_path / "s.png").any()


def test_render_writes_coefficients(run_cli, faces, tmp_path):
    run_cli("render", "model.npz", "--coefficients", "-o", "c.csv")
    header, *body = read_rows(tmp_path / "c.csv")
    assert header == ["factor", "label", "c1", "c2"] and body[2][:2] == ["person", "Cé"]
    assert np.array(body)[:, 2:].astype(float) == pytest.approx(np.vstack(load_model("model.npz").vectors))


def test_render_writes_numbers_or_curve_for_asymmetric_table_model(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"s{s},{v},{s * (n + 2)},{10 * s * (n + 2)}" for s in (1, 2, 3) for n, v in enumerate("aeiu")]
    (tmp_path / "t.csv").write_text("\n".join(["speaker,vowel,f1,f2", *lines]))
    columns = ["--style", "vowel", "--content", "speaker", "--features", "f1,f2"]
    done = run_cli("fit", "t.csv", *columns, "--asymmetric", "--rank", 1, "-o", "m.npz")
    assert "vowel: 4 labels, a basis for each" in done.stdout
    run_cli("render", "m.npz", "vowel=i", "speaker=s2", "-o", "one.csv")
    header, values = read_rows(tmp_path / "one.csv")
    assert header == ["f1", "f2"] and list(map(float, values)) == pytest.approx([8, 80])
    run_cli("render", "m.npz", "--sheet", "-o", "all.csv")
    assert read_rows(tmp_path / "all.csv")[-1][:3] == ["u", "s3", "no"]
    run_cli("render", "m.npz", "-o", "curve.png")
    down, across = np.nonzero(np.ptp(read_pixels("curve.png"), axis=-1) > 100)
    assert np.corrcoef(down, across)[0, 1] < -0.99, "the curve rises from f1 to f2"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fit faces --ranks 9,2 -o out.npz", "from 1 to 4"),
        ("fit faces --ranks two -o out.npz", "whole numbers"),
        ("fit faces -o out.png", ".npz"),
        ("render model.npz -o model.npz", "is an input"),
        ("render absent.npz -o out.png", "absent.npz"),
        ("render model.npz person=Zed -o out.png", "Choose from Ada, Bo"),
        ("render model.npz pose=left -o out.png", "Choose from person, light"),
        ("render model.npz Ada -o out.png", "person=Ada"),
        ("render model.npz light.3=1 -o out.png", "sliders 1 to 2"),
        ("render model.npz light.1=nan -o out.png", "standard deviations"),
        ("render model.npz --blend 0.5 -o out.png", "--to"),
        ("render model.npz --to light=l5 --blend nan -o out.png", "got nan"),
        ("render model.npz -o out.mp4", "--sweep light"),
        ("render model.npz --sweep light -o out.png", ".mp4"),
        ("render model.npz --sheet --coefficients -o out.png", "use one"),
        ("render model.npz --coefficients -o out.png", ".csv"),
    ],
)
def test_fit_and_render_report_bad_input_in_one_line_without_writing(run_cli, faces, tmp_path, words, cause):
    done = run_cli(*words.split())
    assert done.returncode == 2 and cause in done.stderr.splitlines()[-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["faces", "model.npz"]


def test_render_never_replaces_source_data(run_cli, faces, tmp_path):
    (table := tmp_path / "vowels.csv").write_text("who,what,f1\na,x,1.5\na,y,2.5\nb,x,3.5\nb,y,7.5\n")
    assert run_cli("fit", table, "-o", "out/vowels.npz").returncode == 0
    for data, *words in [
        (table, "out/vowels.npz", "--coefficients"),
        (tmp_path / "faces/Bo/l1.png", "model.npz"),
    ]:
        before = data.read_bytes()
        run = run_cli("render", *words, "-o", data)
        assert (run.returncode, data.read_bytes()) == (2, before)
        assert "is an input" in run.stderr
    for _ in range(2):
        assert run_cli("render", "model.npz", "-o", "faces/mean.png").returncode == 0
