import pytest
from PySide6.QtCore import QPoint, Qt

from bilinear_studio.glyphs.drafting import Drafter
from bilinear_studio.glyphs.styling import Style, Styler
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.panes.fonts.editor.style_panel import StylePanel
from bilinear_studio.gui.panes.fonts.editor.text_strip import TextStrip, lay_out_text
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface

GLYPHS = dict(demo_typeface().glyphs)
DRAFTER = Drafter(bundled_library().typefaces[::15])
LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def strip(qtbot):
    qtbot.addWidget(strip := TextStrip())
    strip.set_glyphs(GLYPHS)
    strip.set_text("hno")
    strip.show()
    return strip


@pytest.fixture
def emitted_styles():
    return []


@pytest.fixture
def panel(qtbot, strip, emitted_styles):
    panel = StylePanel(strip)
    panel.style_changed.connect(emitted_styles.append)
    panel.set_styler(Styler(DRAFTER, GLYPHS, {c: GLYPHS[c] for c in "Hoae"}))
    panel.show()
    yield panel
    for job in find_jobs(panel):
        job.shut_down()
    panel.close()


def press_slider(qtbot, row, value):
    qtbot.mousePress(row.slider, LEFT_BUTTON, pos=QPoint(round(row.slider.value_to_x(value)), 10))


def test_slider_drag_previews_at_once_and_emits_style_on_release(qtbot, panel, strip, emitted_styles):
    weight = panel.shape_sliders["Weight"]
    press_slider(qtbot, weight, 1)
    preview = strip.specimen.glyphs
    assert preview["n"].advance > GLYPHS["n"].advance
    assert preview["o"] is GLYPHS["o"]
    assert not emitted_styles
    qtbot.mouseRelease(weight.slider, LEFT_BUTTON)
    assert emitted_styles == [Style(weight=1)]
    strip.set_glyphs(dict(GLYPHS))  # The font is not restyled yet, so the preview must stay.
    assert strip.specimen.glyphs == preview
    panel.set_style(Style())
    assert strip.specimen.glyphs == GLYPHS
    assert weight.spin_box.value() == 0
    assert len(emitted_styles) == 1


@pytest.mark.parametrize("title", ["Weight", "Width", "Spacing", "Slant", "Serif"])
def test_shape_slider_sets_and_shows_its_own_field(panel, emitted_styles, title):
    spin_box = panel.shape_sliders[title].spin_box
    spin_box.setValue(0.5)
    assert emitted_styles == [Style(**{title.lower(): 0.5})]
    panel.set_style(Style(**{title.lower(): -0.25}))
    assert spin_box.value() == -0.25


def test_redrafting_slider_previews_before_release(qtbot, panel, strip, emitted_styles):
    press_slider(qtbot, panel.coefficient_sliders[0], -1.5)
    qtbot.waitUntil(lambda: not panel.job.is_busy, timeout=30_000)
    assert strip.specimen.glyphs["n"] is not GLYPHS["n"]
    assert strip.specimen.glyphs["o"] is GLYPHS["o"]
    assert not emitted_styles


def test_choosing_font_blends_it_and_reset_keeps_own_letters(qtbot, panel, emitted_styles):
    font_box = panel.blend_font_boxes[1]
    panel.own_letters_checkbox.click()
    assert not panel.blend_sliders[1].isEnabled()
    assert font_box.completer().popup().parent() is font_box
    qtbot.keyClick(font_box, Qt.Key.Key_Down)
    assert dict(emitted_styles[-1].blend)[font_box.currentText()] == 0.5
    assert panel.blend_sliders[1].isEnabled()
    panel.reset_button.click()
    assert emitted_styles[-1] == Style(own_letters=True)
    assert not font_box.currentText()


def test_letter_blender_blends_typed_letters(qtbot, panel):
    blender = panel.letter_blender
    qtbot.addWidget(panel.blend_tab)
    panel.blend_tab.show()
    qtbot.keyClicks(blender.end_edit, "W")
    qtbot.waitUntil(lambda: not blender.job.is_busy, timeout=60_000)
    start_area = blender.view.ink.sum()
    qtbot.keyClick(blender.slider, Qt.Key.Key_End)
    assert blender.end_edit.text() == "W"
    assert blender.view.ink.sum() > 1.5 * start_area
    blender.end_edit.setText("語")
    qtbot.waitUntil(lambda: not blender.job.is_busy)
    assert not blender.slider.isEnabled()


@pytest.mark.parametrize(("text", "line_width"), [("no no", 2), ("nnnn", 2.5 * GLYPHS["n"].advance)])
def test_lay_out_text_wraps_at_spaces_and_within_overlong_words(text, line_width):
    assert [item.line_index for item in lay_out_text(text, GLYPHS, {}, line_width)] == [0, 0, 1, 1]


def test_lay_out_text_applies_kerning():
    _, second = lay_out_text("no", GLYPHS, {"no": -0.1}, 9)
    assert second.x == GLYPHS["n"].advance - 0.1


def test_text_strip_normalizes_truncates_and_draws_any_text(strip):
    before = strip.specimen.grab().toImage()
    strip.set_text("<b>e\u0301 語\t" + "x" * 1000)
    assert strip.displayed_text.startswith("<b>é")
    assert len(strip.displayed_text) <= 300
    assert strip.specimen.grab().toImage() != before
