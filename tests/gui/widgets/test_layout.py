from PySide6.QtGui import QTextDocumentFragment

from bilinear_studio.gui.widgets.layout import ElidedLabel, escape_tooltip

MARKUP_TEXT = '<b>R&D</b>\n<img src="x">'


def test_elided_label_replaces_line_break_with_space(qapp):
    label = ElidedLabel(MARKUP_TEXT)
    assert label.text() == '<b>R&D</b> <img src="x">'
    assert label.sizeHint().height() == ElidedLabel("R").sizeHint().height()


def test_escape_tooltip_shows_markup_verbatim(qapp):
    assert QTextDocumentFragment.fromHtml(escape_tooltip(MARKUP_TEXT)).toPlainText() == MARKUP_TEXT
