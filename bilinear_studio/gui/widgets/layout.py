"""Layout helpers, cards and labels, with the theme's spacing."""

import html
from typing import override

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QScrollArea,
    QSplitter,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from bilinear_studio.gui.theme import SPACING, get_colours

type LayoutItem = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""A widget or layout, optionally paired with its stretch factor. None is a stretching spacer."""


def create_row(*items: LayoutItem, spacing: int = SPACING) -> QBoxLayout:
    return _populate_layout(QHBoxLayout(), items, spacing)


def create_column(*items: LayoutItem, spacing: int = SPACING) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), items, spacing)


def _populate_layout(layout: QBoxLayout, items: tuple[LayoutItem, ...], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for item in items:
        child, stretch = item if isinstance(item, tuple) else (item, 0)
        if child is None:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child, stretch)
        else:
            layout.addWidget(child, stretch)
    return layout


def wrap_layout(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


class Card(QFrame):
    """A rounded panel that holds `items` in a column."""

    def __init__(self, *items: LayoutItem) -> None:
        super().__init__()
        self.setProperty("card", True)
        layout = create_column(*items)
        layout.setContentsMargins(SPACING + 4, SPACING + 2, SPACING + 4, SPACING + 2)
        self.setLayout(layout)


class FactorDot(QWidget):
    """A dot in the accent colour of the factor at index `factor`."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self._factor_index = factor
        self.setFixedSize(10, 10)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(get_colours().get_factor_colour(self._factor_index)))
            painter.drawEllipse(self.rect())


def create_splitter(orientation: Qt.Orientation, *parts: tuple[QWidget, int]) -> QSplitter:
    """Return a splitter of `parts`, each a widget and its initial relative size."""
    splitter = QSplitter(orientation)
    splitter.setHandleWidth(SPACING)
    splitter.setChildrenCollapsible(False)
    for widget, _ in parts:
        splitter.addWidget(widget)
    splitter.setSizes([proportion * 1000 for _, proportion in parts])
    return splitter


def create_scroll_area(content: QWidget) -> QScrollArea:
    """Return a transparent area that scrolls `content` vertically."""
    area = QScrollArea()
    content.setObjectName("scroll_content")
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def clear_layout(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            delete_widget(widget)


def delete_widget(widget: QWidget) -> None:
    """Delete `widget` with its signals blocked, since a field that loses focus would commit its text."""
    for descendant in (widget, *widget.findChildren(QWidget)):
        descendant.blockSignals(True)
    widget.hide()
    widget.deleteLater()


def create_tab_bar(name: str, *titles: str) -> QTabBar:
    """Return a tab bar with the accessible name `name` and a tab for each of `titles`."""
    bar = QTabBar()
    bar.setAccessibleName(name)
    bar.setDrawBase(False)
    bar.setExpanding(False)
    bar.setUsesScrollButtons(False)
    for title in titles:
        bar.addTab(title)
    return bar


def create_label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Return a plain-text label. `role` selects its style: "heading", "title", "muted" or "hint"."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


class ElidedLabel(QLabel):
    """A one-line plain-text label that elides its text instead of widening its parent."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setText(text)

    @override
    def setText(self, text: str) -> None:
        super().setText(" ".join(text.splitlines()))

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(1, super().minimumSizeHint().height())

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


def escape_tooltip(text: str) -> str:
    """Return a tooltip that shows `text` verbatim, which Qt would otherwise parse as markup."""
    return f'<p style="white-space:pre">{html.escape(text)}</p>'
