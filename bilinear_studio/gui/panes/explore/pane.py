"""The Explore pane: its layout, its actions, and the messages that it receives."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.loading import ExploreSnapshot, open_model_file
from bilinear_studio.documents.explore.positions import create_weighted_position
from bilinear_studio.documents.grid_origin import DEMO_GRIDS
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import create_action_button
from bilinear_studio.gui.framework.messages import OpenGridMessage, OpenMixtureMessage, PaneMessage
from bilinear_studio.gui.framework.relink import BrokenLink, create_broken_grid_link
from bilinear_studio.gui.importing.grid_pane import GridPane
from bilinear_studio.gui.panes.explore.basis_view import BasisView
from bilinear_studio.gui.panes.explore.bookmarks import BookmarkList
from bilinear_studio.gui.panes.explore.controls import BlendBar, ModelKindBox, SurfaceBar, SweepPlayer
from bilinear_studio.gui.panes.explore.display import StateThrottle
from bilinear_studio.gui.panes.explore.grid_panel import GridPanel
from bilinear_studio.gui.panes.explore.maps import MapsView
from bilinear_studio.gui.panes.explore.mixture_view import MixtureMode, MixtureView
from bilinear_studio.gui.panes.explore.outputs import ExploreExporter, SendBar
from bilinear_studio.gui.panes.explore.sliders import SliderPanel
from bilinear_studio.gui.widgets.deferred_update import DeferredUpdate
from bilinear_studio.gui.widgets.layout import (
    Card,
    create_column,
    create_label,
    create_row,
    create_splitter,
    wrap_layout,
)
from bilinear_studio.io.models import is_model_file


class ExplorePane(GridPane[ExploreDocument]):
    TITLE = "Explore"
    HINT = "Drag a slider, or click a cell or a basis image"

    def __init__(self) -> None:
        super().__init__(lambda runner: ExploreDocument(runner, surface_runner=self.create_job()))
        document = self.document
        self.throttle = throttle = StateThrottle(document, self)
        self.send_bar = SendBar(self, document)
        self.grid_panel = GridPanel(document, throttle, footer=self.send_bar)
        self.basis_view = BasisView(document, throttle)
        self.mixture_view = MixtureView(document, self.basis_view)
        self.kind_box = ModelKindBox(document, throttle)
        self.sliders = SliderPanel(document)
        self.surface_bar = SurfaceBar(document, throttle)
        self.blend_bar = BlendBar(document, throttle)
        self.sweep_player = SweepPlayer(document, self.create_job())
        self.maps = MapsView(document, throttle)
        self.bookmark_list = BookmarkList(document, throttle)
        self.tabs = QTabWidget()
        self._spectrum_layout = create_column()
        self._exporter = ExploreExporter(self, document, self.sweep_player, self.mixture_view)
        self._create_menu_actions()
        self._create_layout()
        self.sliders.slider_moved.connect(self.sweep_player.select_slider)
        document.source_changed.connect(self._update_basis_title)
        document.result_changed.connect(self._update_status)

    @override
    def accepts_path(self, path: Path) -> bool:
        return self.send_bar.accepts_photo(path)

    @override
    def open_path(self, path: Path) -> None:
        if self.send_bar.accepts_photo(path):
            self.send_bar.send_grid("translate", path)
        elif is_model_file(path):
            self.open_source(path.name, lambda _: open_model_file(path))
        else:
            super().open_path(path)

    @override
    def list_broken_links(self) -> list[BrokenLink]:
        dataset = self.document.dataset
        if not (dataset.error_message and dataset.path):
            return []
        note = "The saved model is open without its observations."
        return [create_broken_grid_link(dataset.path, dataset.error_message, note)]

    @override
    def receive_message(self, message: PaneMessage) -> None:
        if isinstance(message, OpenGridMessage):
            self.open_origin(message.origin)
            return
        document = self.document
        if document.origin == message.origin:
            position = create_weighted_position(document.layout, message.weights)
            document.move_to_position("translation", position)
        else:
            self.open_origin(message.origin, partial(_apply_mixture, message))

    @override
    def prepare_screenshot(self) -> None:
        self.document.select_labels({0: 0, 1: 0})

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.sweep_player.stop_sweep()

    def _create_menu_actions(self) -> None:
        for name, (title, _) in DEMO_GRIDS.items():
            self.create_demo_action(title, name)
        exporter = self._exporter
        for title, callback, shortcut in (
            ("Figure…", exporter.export_figure, "Ctrl+E"),
            ("Basis figure…", exporter.export_basis_figure, "Ctrl+Shift+B"),
            ("Picture…", exporter.export_mixture, "Ctrl+Alt+E"),
            ("Contact sheet…", exporter.export_contact_sheet, "Ctrl+Shift+E"),
            ("Sweep…", exporter.export_sweep, "Ctrl+Shift+V"),
            ("Coefficients…", exporter.export_coefficients, "Ctrl+Shift+C"),
            ("Model…", exporter.export_model, "Ctrl+Shift+M"),
        ):
            self.create_data_action(title, callback, "File/Export", shortcut)
        for mode in MixtureMode:
            set_mode = partial(self.mixture_view.set_mode, mode)
            self.create_data_action(mode.title, set_mode, "View", f"Alt+{mode + 1}")

    def _create_layout(self) -> None:
        controls = self._create_controls_card()
        details = self._create_details_card()
        self.enable_with_data(controls, details, self.mixture_view)
        top = create_splitter(Qt.Orientation.Horizontal, (self.grid_panel, 48), (self.mixture_view, 52))
        left = create_splitter(Qt.Orientation.Vertical, (top, 66), (details, 34))
        self.setLayout(create_column(create_splitter(Qt.Orientation.Horizontal, (left, 74), (controls, 26))))

    def _create_controls_card(self) -> QWidget:
        create_action = partial(self.create_data_action, menu="Edit")
        mean_action = create_action(
            "Mean",
            self.document.move_to_mean,
            shortcut="Ctrl+M",
            icon="target",
            tooltip="The mean coefficients",
        )
        random_action = create_action(
            "Random", self.document.move_to_random, shortcut="Ctrl+R", icon="shuffle", tooltip="A new mixture"
        )
        sweep_action = create_action(
            "Sweep",
            self._toggle_sweep,
            shortcut="Space; Ctrl+P",
            icon="play",
            tooltip="Play or stop the sweep",
        )
        create_action("Stay on the surface", self.surface_bar.check_box.click, shortcut="Ctrl+U")
        self.sweep_player.playing_changed.connect(
            lambda is_playing: theme.set_icon(sweep_action, "pause" if is_playing else "play")
        )
        card = Card(
            create_row(
                (self.kind_box, 1),
                create_action_button(mean_action, "Mean"),
                create_action_button(random_action, "Random"),
                spacing=theme.SPACING_SMALL,
            ),
            (self.sliders, 1),
            self.surface_bar,
            self.blend_bar,
            create_row(create_action_button(sweep_action, "Sweep"), (self.sweep_player, 1)),
        )
        card.setMinimumWidth(340)
        return card

    def _create_details_card(self) -> QWidget:
        bookmarks = self.bookmark_list
        create_action = partial(self.create_data_action, menu="Edit")
        add_action = create_action(
            "Add bookmark", self._add_bookmark, shortcut="Ctrl+D", icon="bookmark-simple"
        )
        remove_action = create_action(
            "Remove bookmark", bookmarks.remove_current_bookmark, shortcut="Ctrl+Shift+D", icon="trash"
        )
        previous_action = create_action(
            "Previous bookmark", partial(bookmarks.step_bookmark, -1), shortcut="Ctrl+[", icon="caret-left"
        )
        next_action = create_action(
            "Next bookmark", partial(bookmarks.step_bookmark, 1), shortcut="Ctrl+]", icon="caret-right"
        )
        buttons = map(create_action_button, (previous_action, next_action, remove_action))
        hint = create_label("Keep a mixture with Bookmark. Double-click one to rename it.", "muted")
        footer = create_row(hint, None, create_row(*buttons, spacing=0))
        spectrum_page = wrap_layout(self._spectrum_layout)
        DeferredUpdate(spectrum_page, self._create_spectrum_plot).request_update()
        self.tabs.addTab(self.basis_view, "Basis")
        self.tabs.addTab(self.maps, "Maps")
        self.tabs.addTab(spectrum_page, "Spectrum")
        self.tabs.addTab(wrap_layout(create_column((bookmarks, 1), footer)), "Bookmarks")
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.setCornerWidget(create_action_button(add_action, "Bookmark"))
        return Card(self.tabs)

    def _create_spectrum_plot(self) -> None:
        from bilinear_studio.gui.panes.explore.plots import SpectrumPlot

        self._spectrum_layout.addWidget(SpectrumPlot(self.document, self.throttle))

    def _add_bookmark(self) -> None:
        self.bookmark_list.add_bookmark()
        self.tabs.setCurrentIndex(self.tabs.count() - 1)

    def _toggle_sweep(self) -> None:
        if self.sweep_player.is_playing:
            self.sweep_player.stop_sweep()
            return
        try:
            self.sweep_player.play_sweep()
        except InputError as error:
            self.failed.emit(str(error))

    def _update_basis_title(self) -> None:
        self.tabs.setTabText(0, "Basis images" if self.document.layout.picture_shape else "Basis curves")

    def _update_status(self) -> None:
        model = self.document.model
        cells = " × ".join(map(str, model.layout.shape)) + " cells"
        if missing_count := int((model.counts == 0).sum()):
            cells += f", {missing_count} missing"
        self.set_status(f"{cells}  ·  {100 * model.explained:.1f} % explained")


def _apply_mixture(message: OpenMixtureMessage, snapshot: ExploreSnapshot) -> ExploreSnapshot:
    """Return `snapshot` at the position that `message` gives."""
    assert snapshot.result
    position = create_weighted_position(snapshot.result.model.layout, message.weights)
    return replace(snapshot, state=replace(snapshot.state, position=position))
