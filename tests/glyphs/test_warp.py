import numpy as np
import pytest

from bilinear_studio import InputError, Warp, coulomb_warp, force_lines, rasterise, stack_warps
from bilinear_studio.glyphs.shape_blending import render_primitive
from bilinear_studio.io.fonts.library import demo_typeface


def compute_end_positions(ink):
    return np.moveaxis(np.indices(ink.shape), 0, -1) + coulomb_warp(ink).displacement


def compute_mask_overlap(a, b):
    return ((a >= 0.5) & (b >= 0.5)).sum() / ((a >= 0.5) | (b >= 0.5)).sum()


def test_coulomb_warp_compresses_plate_uniformly_onto_stripe():
    ink = np.zeros((12, 40))
    ink[:, 22:32] = 1
    displacement = coulomb_warp(ink).displacement
    assert displacement[..., 0] == pytest.approx(0, abs=0.05)
    assert np.arange(40) + displacement[5, :, 1] == pytest.approx(21.5 + (np.arange(40) + 0.5) / 4, abs=0.2)


def test_coulomb_warp_distributes_particles_in_proportion_to_charge():
    ink = np.zeros((40, 40))
    ink[5:15, 5:15], ink[25:35, 22:32] = 0.9, 0.3
    assert (compute_end_positions(ink)[..., 0] < 20).mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("letter", "Ag8i%")
def test_coulomb_warp_moves_particles_onto_letter_and_renders_it(letter):
    ink = rasterise(demo_typeface().glyphs[letter], 64)
    assert (ink[tuple(compute_end_positions(ink).round().astype(int).T)] > 0).mean() > 0.995
    rendered = coulomb_warp(ink).render()
    assert compute_mask_overlap(rendered, ink) > 0.965
    assert rendered.sum() == pytest.approx(ink.sum(), rel=0.02)


def test_coulomb_warp_moves_particle_from_centre_of_ring():
    ring = render_primitive("Ring", 33)
    assert ring[tuple(compute_end_positions(ring)[16, 16].round().astype(int))] > 0


def test_coulomb_warp_commutes_with_transposition():
    ink = rasterise(demo_typeface().glyphs["R"], 48)[4:, :]
    transposed = coulomb_warp(ink.T).displacement.transpose(1, 0, 2)[..., ::-1]
    assert np.abs(transposed - coulomb_warp(ink).displacement).mean() < 0.05


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (5, 30)])
@pytest.mark.parametrize("level", [0, 0.4, 1])
def test_coulomb_warp_is_identity_for_uniform_ink(shape, level):
    warp = coulomb_warp(np.full(shape, level))
    assert warp.displacement == pytest.approx(np.zeros((*shape, 2)), abs=0.01)
    assert warp.render() == pytest.approx(np.full(shape, level), abs=1 / 255)


def test_coulomb_warp_moves_all_particles_to_single_faint_pixel():
    ink = np.zeros((30, 20))
    ink[3, 17] = 1e-9
    assert np.abs(compute_end_positions(ink) - (3, 17)).max() <= 0.501


def test_render_preserves_grey_levels():
    ink = np.add.outer(np.linspace(0.1, 0.5, 30), np.linspace(0, 0.4, 40))
    assert np.abs(coulomb_warp(ink).render() - ink).mean() < 0.015


def test_mix_translates_bar_without_duplicating_it():
    bars = np.zeros((3, 16, 48))
    for bar, left in zip(bars, (6, 20, 34), strict=True):
        bar[:, left : left + 8] = 1
    ends = stack_warps([coulomb_warp(bars[0]), coulomb_warp(bars[2])])
    assert compute_mask_overlap(ends.mix([[1, 0], [0.5, 0.5], [0, 1]]).render(), bars) == 1
    assert np.array_equal(coulomb_warp(bars)[2].displacement, ends[1].displacement)


@pytest.mark.parametrize("size", [20, 150])
def test_render_resamples_to_size(size):
    assert (
        compute_mask_overlap(
            coulomb_warp(render_primitive("Disc", 64)).render(size), render_primitive("Disc", size)
        )
        > 0.97
    )


def test_force_lines_of_disc_are_radial():
    disc, starts = render_primitive("Disc", 41), np.array([(0.0, 0.0), (20.0, 2.0)])
    lines = force_lines(disc, starts, 9)
    assert lines[:, 0] == pytest.approx(starts, abs=1e-3)
    assert lines[:, -1] == pytest.approx(compute_end_positions(disc)[(0, 20), (0, 2)], abs=0.5)
    assert lines[0, :, 0] == pytest.approx(lines[0, :, 1], abs=0.02)
    assert lines[1, :, 0] == pytest.approx(20, abs=0.02)


@pytest.mark.parametrize(
    "ink",
    [[0.5], np.zeros((0, 4)), [[np.nan]], [[255.0]], [[-1.0]], [["a"]], np.broadcast_to(0.0, (9000, 9000))],
)
def test_coulomb_warp_rejects_invalid_ink(ink):
    with pytest.raises(InputError, match="ink must"):
        coulomb_warp(ink)


def test_stack_warps_rejects_different_sizes():
    with pytest.raises(InputError, match="one size"):
        stack_warps([coulomb_warp(np.ones((2, 2))), coulomb_warp(np.ones((3, 3)))])


def test_render_rejects_non_finite_warp():
    with pytest.raises(InputError, match="finite"):
        Warp(np.full((2, 2, 2), np.nan), np.array(1.0)).render()
