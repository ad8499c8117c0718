"""The report's numbers, and what its figures show, measured on the written files."""

import csv
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageColor
from scipy import ndimage
from scipy.spatial import KDTree

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.reproduce import classification, fonts, lips, surfaces
from bilinear_studio.reproduce.plots import GREEN
from bilinear_studio.reproduce.run import reproduce_papers
from bilinear_studio.workflows.exports.drawing import CURVE_COLOUR, HIGHLIGHT_COLOUR
from bilinear_studio.workflows.exports.report import ReportFigure, ReportTable

TILE_SIZE = (96, 128)
TITLE_HEIGHT = 40
LEGEND_BOTTOM = 74


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


def read_tiles(path):
    """Return the face images [N, 128, 96] of a figure, row by row."""
    pixels = np.asarray(Image.open(path).convert("L"), float)
    regions = ndimage.find_objects(ndimage.label(pixels < 255)[0])
    return np.array([pixels[region] for region in regions if pixels[region].shape == TILE_SIZE[::-1]])


def enlarge_cells(cells):
    images = [Image.fromarray(cell).resize(TILE_SIZE, Image.Resampling.LANCZOS) for cell in cells]
    return np.array(images, float)


def read_panels(path, panel_count):
    return np.split(np.asarray(Image.open(path).convert("RGB"), float), panel_count, axis=1)


def find_marked_pixels(panel):
    """Return the (row, column) of each pixel below the title that is clearly not white."""
    return np.argwhere(panel[TITLE_HEIGHT:].min(axis=2) < 200)


def compute_hausdorff_distance(first_points, second_points):
    return max(
        KDTree(first_points).query(second_points)[0].max(), KDTree(second_points).query(first_points)[0].max()
    )


def find_series_rows(chart):
    """Return the mean pixel row of each of a chart's three series. A larger value has a smaller row."""
    plot_area = chart[LEGEND_BOTTOM:]
    masks = [
        np.abs(plot_area - ImageColor.getrgb(colour)).max(axis=2) < 30
        for colour in (HIGHLIGHT_COLOUR, CURVE_COLOUR, GREEN)
    ]
    return [np.nonzero(mask)[0].mean() for mask in masks]


@pytest.fixture
def face_cells():
    """Six people under six lights, exactly bilinear, shape [6, 6, 16, 12]."""
    rng = np.random.default_rng(0)
    factors = (rng.random((6, 2)), rng.random((6, 2)), 60 * rng.random((2, 2, 16, 12)))
    return np.einsum("si,cj,ijhw->schw", *factors).astype(np.uint8)


@pytest.fixture
def run_face_experiment(run_cli, face_cells, tmp_path):
    """Run one experiment on `face_cells` without the last cell, and return the output directory."""
    for person, light in list(np.ndindex(6, 6))[:-1]:
        directory = tmp_path / "faces" / f"p{person}"
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(face_cells[person, light]).save(directory / f"l{light}.png")

    def run_experiment(name):
        assert (
            run_cli("reproduce", tmp_path / "faces", "-o", tmp_path / "out", "--only", name).returncode == 0
        )
        return tmp_path / "out"

    return run_experiment


def test_vowel_table_compares_accuracies_with_published_ones(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(classification, "RANDOM_START_COUNT", 1)  # This affects no row that is asserted.
    assert run_cli("reproduce", "-o", tmp_path, "--only", "table-1").returncode == 0
    nearest, validated, _, best, *_ = read_rows(tmp_path / "table-1.csv")
    assert nearest[1:] == ["56.3", "56.3", "reproduces"]
    assert float(validated[2]) == pytest.approx(75.8, abs=1)
    assert best[3].startswith("does not reproduce")


def test_basis_figures_show_distinct_bases_beside_exact_reconstruction(run_face_experiment, face_cells):
    directory = run_face_experiment("basis")
    expected = enlarge_cells(face_cells[:3, [0, 2, 3, 5]].reshape(12, 16, 12))
    bases = []
    for name in ("figure-2.png", "figure-3.png", "figure-4.png"):
        assert name in (directory / "report.md").read_text("utf-8")
        tiles = read_tiles(directory / name).reshape(3, 2, 4, *TILE_SIZE[::-1])
        np.testing.assert_allclose(tiles[:, 1].reshape(expected.shape), expected, atol=1)
        bases.append(tiles[:, 0])
    assert all(np.abs(bases[index] - bases[index - 1]).mean() > 10 for index in range(3))


def test_extrapolation_figure_shows_hybrid_matching_held_out_cells(run_face_experiment, face_cells):
    directory = run_face_experiment("extrapolation")
    assert float(dict(read_rows(directory / "extrapolation.csv"))["hybrid (equation 21)"]) < 3
    _, _, hybrid, _, truth = np.split(read_tiles(directory / "extrapolation.png"), 5)
    np.testing.assert_array_equal(truth, enlarge_cells(face_cells[1, [1, 3, 4]]))
    assert np.abs(hybrid - truth).mean() < 3


def test_translation_figure_shows_paper_method_near_true_row_and_column(run_face_experiment, face_cells):
    directory = run_face_experiment("translation")
    assert "figure-10.png" in (directory / "report.md").read_text("utf-8")
    input_tile, *tiles = read_tiles(directory / "figure-10.png")
    paper, _, truth = np.split(np.array(tiles), 3)
    training_indices = [0, 2, 3, 4]
    np.testing.assert_array_equal(input_tile, enlarge_cells([face_cells[1, 1]])[0])
    true_cells = [*face_cells[1, training_indices], *face_cells[training_indices, 1]]
    np.testing.assert_array_equal(truth, enlarge_cells(true_cells))
    assert np.abs(paper - truth).mean() < np.abs(input_tile - truth).mean() / 4


def test_unknown_experiment_error_lists_valid_names(run_cli, tmp_path):
    process = run_cli("reproduce", "-o", tmp_path, "--only", "table1")
    assert process.returncode == 2
    assert "table-1" in process.stderr


def test_surface_report_has_published_error_ratio_and_matching_figures(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(surfaces, "SAMPLE_COUNTS", (25, surfaces.PUBLISHED_SAMPLE_COUNT))
    assert run_cli("reproduce", "-o", tmp_path, "--only", "surfaces").returncode == 0
    flat, curved = read_rows(tmp_path / "surface-gain.csv")
    assert float(flat[1]) == 4 <= float(flat[2]) < float(curved[2])

    # Projected points and the mesh lie on the samples and cover them. A panel is 440 pixels wide.
    samples, _, *projections = map(find_marked_pixels, read_panels(tmp_path / "surface-figure-4.png", 4))
    assert max(compute_hausdorff_distance(samples, projection) for projection in projections) < 20
    samples, _, mesh = map(find_marked_pixels, read_panels(tmp_path / "surface-figure-5.png", 3))
    assert compute_hausdorff_distance(samples, mesh) < 20

    errors, principal_values = map(find_series_rows, read_panels(tmp_path / "surface-figure-6.png", 2))
    nearest_row, flat_row, curved_row = errors
    assert nearest_row < flat_row < curved_row
    first_row, second_row, third_row = principal_values
    assert 0 < 3 * (second_row - first_row) < third_row - second_row


def test_shape_averages_have_more_solid_ink_from_warps_than_pixels():
    rows = fonts.reproduce_shape_averages(ignore_progress).parts[-1].rows
    assert [from_warps > from_pixels + 15 for _, from_pixels, from_warps in rows] == [True] * 3


def test_font_report_finds_hybrid_better_than_both_components(tmp_path, monkeypatch):
    # One comparison, on five fonts, also stands in for the slow one on the whole library.
    compare_models = fonts._compare_models
    get_comparison = cache(lambda: compare_models(ignore_progress, use_paper_training_set=True))
    monkeypatch.setattr(fonts, "_compare_models", lambda *_, **__: get_comparison())
    report = reproduce_papers(tmp_path, only=["fonts"]).read_text("utf-8")
    for name in ("figure-8.png", "figure-9.png"):
        assert f"({name})" in report
        assert (tmp_path / name).exists()
    asymmetric, combination, _ = read_rows(tmp_path / "font-claims.csv")
    assert asymmetric[1] == combination[1] == "holds"


def test_lip_report_scores_three_methods_against_reference(monkeypatch):
    monkeypatch.setattr(lips, "FRAME_NUMBERS", range(40, 55))
    parts = lips.reproduce_lip_tracking(ignore_progress).parts
    claim_rows, tracking_rows, _ = (part.rows for part in parts if isinstance(part, ReportTable))
    snake, paper, default = (row[1] for row in tracking_rows)
    assert default < 2 < min(snake, paper) <= max(snake, paper) < 15
    assert claim_rows[0][2] == "reproduces"
    assert sum(isinstance(part, ReportFigure) for part in parts) == 4
