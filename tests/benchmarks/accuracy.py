"""Accuracy on the demos and on known shapes. Each row is a description, a result, a baseline and a target."""

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

import bilinear_studio as studio
from bilinear_studio.glyphs.characters import LETTERS_AND_DIGITS
from bilinear_studio.glyphs.drafting import Drafter
from bilinear_studio.workflows.observations import load_demo_vowels
from tests.surfaces.known_shapes import CASES, evaluate_case


def evaluate_vowels():
    demo = load_demo_vowels()
    for name, settings, published, target in (
        ("nearest neighbour", {"method": "nearest"}, 56.3, ""),
        ("paper's method", {"method": "paper"}, 75.8, ""),
        ("default", {}, 75.8, "88 %"),
        ("paper's, styles unlabelled", {"method": "paper", "styles": 7}, 69.8, ""),
        ("default, styles unlabelled", {"styles": 7}, 69.8, ""),
    ):
        accuracy = studio.classify(demo.train, demo.test, **settings).score(demo.test).accuracy
        yield f"Deterding's vowels, {name}", f"{100 * accuracy:.1f} %", f"published {published} %", target


def evaluate_drafts():
    """Draft 30 fonts, each with its whole family held out of the library."""
    fonts = studio.bundled_library().typefaces
    test_fonts = [fonts[index] for index in np.random.default_rng(1).permutation(len(fonts))[:30]]
    for observed, target in (("HOSaegno", 0.78), (LETTERS_AND_DIGITS[9:], 0.86)):
        held_out = [c for c in LETTERS_AND_DIGITS if c not in observed]
        thumbnails = {font: _rasterize_glyphs(font.glyphs, observed[-8:], 24) for font in fonts}
        scores = []
        for font in test_fonts:
            # The first word also matches superfamilies, such as a sans with its slab and its mono.
            library = [other for other in fonts if other.name.split()[0] != font.name.split()[0]]
            drafts = Drafter(library).draft({c: font.glyphs[c] for c in observed}, held_out)
            drafted_glyphs = {c: drafts[c].glyph for c in held_out}
            expected = _rasterize_glyphs(font.glyphs, held_out, 128)
            distances = [np.square(thumbnails[other] - thumbnails[font]).sum() for other in library]
            ious = [
                _compute_iou(_rasterize_glyphs(glyphs, held_out, 128), expected).mean()
                for glyphs in (drafted_glyphs, library[np.argmin(distances)].glyphs)
            ]
            advance_errors = [abs(drafted_glyphs[c].advance / font.glyphs[c].advance - 1) for c in held_out]
            scores.append([*ious, np.mean(advance_errors)])
        iou, nearest_iou, advance_error = np.mean(scores, axis=0)
        description = f"Drafts from {len(observed)} letters, IoU"
        yield description, f"{iou:.3f}", f"nearest font {nearest_iou:.3f}", target
        yield "Their advances' error", f"{100 * advance_error:.1f} %", "", "5 %"


def evaluate_warp_round_trip():
    fonts = studio.bundled_library().typefaces
    inks = np.concatenate([_rasterize_glyphs(font.glyphs, "ARgk8", 64) for font in fonts])
    warps = studio.coulomb_warp(inks)
    positions = np.moveaxis(np.indices(inks.shape[1:]), 0, -1) + warps.displacement
    rows, columns = np.moveaxis(positions.round().astype(int).clip(0, inks.shape[1] - 1), -1, 0)
    is_on_ink = maximum_filter(inks, (1, 3, 3))[np.arange(len(inks))[:, None, None], rows, columns] > 0
    ious = _compute_iou(warps.render(), inks)
    description = f"Warps of {len(inks)} letters at 64 px: particles on ink"
    yield description, f"{100 * is_on_ink.mean():.2f} %", "", "98 %"
    yield "Their round trip, IoU", f"{ious.mean():.4f}, at worst {ious.min():.3f}", "", 0.975


def evaluate_shapes():
    for name in CASES:
        gain = np.median([evaluate_case(name, seed)[1] for seed in range(5)])
        yield f"Squared error of projection, {name}", f"{gain:.0f}× less", "nearest sample", "300× less"


def evaluate_rotated_glyphs():
    test_set = studio.turned_glyphs(studio.demo_typeface(), seed=1)

    def format_accuracy(labels):
        return f"{100 * np.mean(labels == test_set.labels):.1f} %"

    for count in (30, 60, 120):
        training_set = studio.turned_glyphs(studio.demo_typeface(), count=count)
        _, nearest_indices = KDTree(training_set.points).query(test_set.points)
        nearest = format_accuracy(training_set.labels[nearest_indices])
        classifiers = (
            studio.learn_classes(training_set.points, training_set.labels, method=method, dimension=3)
            for method in ("default", "paper")
        )
        default, paper = (
            format_accuracy(classifier.classify(test_set.points).predicted) for classifier in classifiers
        )
        baselines = f"paper's {paper}, nearest sample {nearest}"
        yield f"Turned glyphs, {count} pictures each", default, baselines, ""


def _rasterize_glyphs(glyphs, characters, size):
    return np.array([studio.rasterise(glyphs[c], size) for c in characters])


def _compute_iou(actual, expected):
    """Return the intersection over union [N] of two stacks of ink [N, H, W]."""
    actual_mask = actual >= 0.5
    expected_mask = expected >= 0.5
    return (actual_mask & expected_mask).sum(axis=(1, 2)) / (actual_mask | expected_mask).sum(axis=(1, 2))
