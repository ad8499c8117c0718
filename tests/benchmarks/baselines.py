"""The speed targets that need no window, each against its baseline library."""

import tracemalloc
from functools import partial

import numpy as np
from scipy.spatial import KDTree

import bilinear_studio as studio
from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.drafting import Drafter
from tests.benchmarks import inputs
from tests.benchmarks.measurement import measure_call, time_fastest_run
from tests.benchmarks.report import TargetRow

RANKS = (9, 20)
QUERY_COUNT = 100_000


def measure_fit():
    from tensorly.decomposition import partial_tucker
    from tensorly.tenalg import multi_mode_dot

    images = [image for _, image in inputs.generate_images(30, 28, 50, 54)]
    grid = np.array(images, np.float32).reshape(30, 28, -1)
    fits = []
    seconds = time_fastest_run(lambda: fits.append(studio.fit_symmetric(grid, RANKS)), 3)
    baseline = time_fastest_run(
        lambda: fits.append(partial_tucker(grid, rank=list(RANKS), modes=[0, 1])[0]), 1
    )
    yield TargetRow(
        f"Symmetric fit, {grid.nbytes / 1e6:.0f} MB", seconds, baseline, "TensorLy", min_speedup=30
    )
    error, baseline_error = (
        np.sqrt(np.square(reconstruction - grid).mean(dtype=float))
        for reconstruction in (fits[0].reconstruct(), multi_mode_dot(*fits[-1], modes=[0, 1]))
    )
    yield TargetRow(
        "Its error",
        error,
        baseline_error,
        "TensorLy",
        max_value=1.001 * baseline_error,
        value_format="{:.3f} grey levels",
    )

    incomplete_grid = grid.copy()
    incomplete_grid[np.random.default_rng(1).random(grid.shape[:2]) < 0.05] = np.nan
    for description, values in (
        ("Its peak memory, grid included", grid),
        ("The same, with 5 % holes", incomplete_grid),
    ):
        tracemalloc.start()
        studio.fit_symmetric(values, RANKS)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield TargetRow(
            description, 1 + peak_bytes / grid.nbytes, max_value=2.5, value_format="{:.2f}× the grid"
        )


def measure_warp():
    import ot

    def solve_transport(ink):
        sources = np.argwhere(ink >= 0)
        targets = np.argwhere(ink > 0)
        masses = ink[ink > 0].astype(float)
        return ot.emd([], masses / masses.sum(), ot.dist(1.0 * sources, 1.0 * targets), numItermax=10**8)

    inks = [studio.rasterise(glyph, 64) for glyph in inputs.create_slanted_glyphs("Rg8").values()]
    seconds = time_fastest_run(lambda: list(map(studio.coulomb_warp, inks)), 5) / len(inks)
    baseline = time_fastest_run(lambda: list(map(solve_transport, inks)), 1) / len(inks)
    yield TargetRow("Coulomb warp of a 64 px glyph", seconds, baseline, "POT", min_speedup=100)


def measure_drafting():
    drafter = Drafter(studio.bundled_library().typefaces)

    def time_drafting(characters):
        examples = inputs.create_slanted_glyphs(characters)
        return time_fastest_run(lambda: drafter.draft(examples, [c for c in DRAFTED if c not in examples]), 1)

    yield TargetRow("Drafting a whole font from eight letters", time_drafting("HOSaegno"), max_value=2)
    yield TargetRow("Again, with a ninth", time_drafting("HOSaegnoR"), max_value=2)


def measure_projection():
    queries = inputs.sample_ridged_sphere(QUERY_COUNT, 0.05)
    for sample_count in (2000, 20_000):
        samples = inputs.sample_ridged_sphere(sample_count, 0.002)
        surface = studio.learn_surface(samples)
        yield _compare_projection(f"{sample_count:,} samples", surface, samples, queries)


def measure_high_dimensional_surface():
    embedding = np.linalg.qr(np.random.default_rng(0).normal(size=(80, 3))).Q.T
    samples = np.random.default_rng(1).normal(inputs.sample_ridged_sphere(100_000, 0) @ embedding, 0.002)
    surfaces = []
    cost = measure_call(lambda: surfaces.append(studio.learn_surface(samples)))
    yield TargetRow("Learning a surface from 100,000 samples in 80 dimensions", cost.seconds, max_value=30)
    yield TargetRow("Its peak memory", cost.megabytes, max_value=1000, value_format="{:,.0f} MB")
    queries = inputs.sample_ridged_sphere(QUERY_COUNT, 0.05) @ embedding
    yield _compare_projection("100,000 samples in 80 dimensions", surfaces[0], samples, queries)


def _compare_projection(name, surface, samples, queries):
    tree = KDTree(samples)
    surface.project(queries[:2000])  # Warm-up: compiled code is loaded on first use.
    seconds = time_fastest_run(partial(surface.project, queries), 1)
    baseline = time_fastest_run(partial(tree.query, queries), 1)
    description = f"Surface projection, {QUERY_COUNT:,} queries, {name}"
    return TargetRow(description, seconds, baseline, "KDTree", max_slowdown=5)
