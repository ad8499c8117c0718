"""Figures 7 to 9 of the bilinear paper: averaging shapes, and extrapolating a font."""

import numpy as np

from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.glyphs.model_comparison import (
    MODEL_TITLES,
    PAPER_OBSERVED_CHARACTERS,
    FontComparer,
    FontComparison,
    select_training_fonts,
)
from bilinear_studio.glyphs.shape_blending import (
    PRIMITIVE_NAMES,
    ShapePair,
    render_centred_glyph,
    render_primitive,
)
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface
from bilinear_studio.workflows.exports.font_comparison import render_font_comparison
from bilinear_studio.workflows.exports.report import (
    ReportFigure,
    ReportSection,
    ReportTable,
    render_image_grid,
)

_SHAPE_SIZE = 128
_SHAPE_PAIRS = (("Ring", "Square"), ("Disc", "Square"), ("A", "B"))
_MIN_SOLID_INK = 0.75
_MIN_OVERLAP_DIFFERENCE = 0.01
_CLAIMS_BY_BASELINE = {
    "asymmetric": "The hybrid beats the asymmetric model alone",
    "combination": "The hybrid beats the linear combination alone",
    "pixel": "Coulomb warps beat pixels",
}


def reproduce_shape_averages(progress: Progress) -> ReportSection:
    """Figure 7: average pairs of shapes as pixels and as Coulomb warps."""
    inks = {name: render_primitive(name, _SHAPE_SIZE) for name in PRIMITIVE_NAMES}
    inks |= {letter: render_centred_glyph(demo_typeface().glyphs[letter], _SHAPE_SIZE) for letter in "AB"}
    row_titles = [" and ".join(names) for names in _SHAPE_PAIRS]
    fractions = np.array([0.5])
    image_rows = []
    table_rows = []
    for index, (first_name, second_name) in enumerate(_SHAPE_PAIRS):
        progress(index / len(_SHAPE_PAIRS))
        pair = ShapePair.from_inks(inks[first_name], inks[second_name])
        averages = (pair.blend_pixels(fractions)[0], pair.blend_warps(fractions)[0])
        image_rows.append([255 * (1 - ink) for ink in (*pair.inks, *averages)])
        solid_percentages = [
            round(100 * float(ink[ink > _MIN_SOLID_INK].sum() / ink.sum())) for ink in averages
        ]
        table_rows.append((row_titles[index], *solid_percentages))
    column_titles = ("first", "second", "mean of pixels", "mean of warps")
    image = render_image_grid(image_rows, row_titles, column_titles, height=_SHAPE_SIZE)
    caption = (
        "The paper: pixels always average to a double exposure, whereas warps give a rounded square, "
        "a very thick rounded square, and a shape arguably between A and B."
    )
    return ReportSection(
        "Averaging shapes (figure 7)",
        [
            ReportFigure("figure-7", caption, image),
            "A double exposure is grey. The table gives the share of the ink that is over "
            f"{100 * _MIN_SOLID_INK:g} % black.",
            ReportTable(
                "averages", ("Shapes", "Solid ink from pixels, %", "Solid ink from warps, %"), table_rows
            ),
        ],
    )


def reproduce_font_extrapolation(progress: Progress) -> ReportSection:
    """Figures 8 and 9: predict A to I of the demo font from its other 53 letters and digits."""
    five_fonts = _compare_models(scale_progress(progress, 0, 0.3), use_paper_training_set=True)
    all_fonts = _compare_models(scale_progress(progress, 0.3, 1), use_paper_training_set=False)
    comparisons = (five_fonts, all_fonts)
    column_titles = ("five training fonts", f"{len(bundled_library().typefaces)} training fonts")
    overlap_rows = [
        [title, *(f"{_get_overlap(comparison, model):.3f}" for comparison in comparisons)]
        for model, title in MODEL_TITLES.items()
    ]
    claim_rows = [
        [claim, *(_evaluate_claim(comparison, baseline) for comparison in comparisons)]
        for baseline, claim in _CLAIMS_BY_BASELINE.items()
    ]
    figures = [
        ReportFigure(name, caption, render_font_comparison(rows))
        for name, caption, rows in (
            ("figure-8", "Figure 8: the training fonts, the hybrid, the truth.", five_fonts.figure_8()),
            ("figure-9", "Figure 9: each model, from five fonts.", five_fonts.figure_9()),
            ("figure-9-library", "The same, from every bundled font.", all_fonts.figure_9()),
        )
    ]
    return ReportSection(
        "Section 5: extrapolating a font",
        [
            f"The models see 53 letters and digits of {demo_typeface().name}, and draw A to I. The paper's "
            "fonts are not free, so five bundled ones stand in. It judges by eye; here each letter is traced "
            "and scored by its overlap with the true one (intersection over union), which forgives ghosts.",
            *figures,
            ReportTable("font-models", ("overlap", *column_titles), overlap_rows),
            ReportTable("font-claims", ("the paper's finding, by overlap", *column_titles), claim_rows),
        ],
    )


def _compare_models(progress: Progress, *, use_paper_training_set: bool) -> FontComparison:
    font = demo_typeface()
    training_fonts = select_training_fonts(bundled_library().typefaces, font.name, use_paper_training_set)
    return FontComparer(training_fonts).compare(font, PAPER_OBSERVED_CHARACTERS, progress)


def _get_overlap(comparison: FontComparison, model: str) -> float:
    return comparison.models[model].overlap or 0.0


def _evaluate_claim(comparison: FontComparison, baseline: str) -> str:
    """Return the verdict on the claim that the hybrid model beats the model `baseline`."""
    difference = _get_overlap(comparison, "hybrid") - _get_overlap(comparison, baseline)
    if abs(difference) < _MIN_OVERLAP_DIFFERENCE:
        return "too close to call"
    return "holds" if difference > 0 else "does not hold"
