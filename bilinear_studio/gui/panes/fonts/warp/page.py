"""The Warp page (figure 7): two shapes, their particles, and their blend as warps and as pixels."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtCore import QEasingCurve, QVariantAnimation
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QHideEvent
from PySide6.QtWidgets import QCheckBox

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.fonts.warp import (
    SHAPE_SUFFIXES,
    WarpDocument,
    WarpShape,
    compute_warp_result,
    create_demo_snapshot,
    read_shape_source,
)
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.panes.fonts.warp.views import BlendStepsView, InkView, ParticleView, ShapePicker
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    create_column,
    create_label,
    create_row,
    create_tab_bar,
)
from bilinear_studio.gui.widgets.prompts import IMAGE_EXPORT_FORMATS, prompt_open_file
from bilinear_studio.gui.widgets.sliders import FloatSlider, SliderRow
from bilinear_studio.io.suffixes import VIDEO_OUTPUT_FORMATS
from bilinear_studio.workflows.exports.warps import BLEND_METHOD_TITLES, export_warp_movie, export_warp_steps

_SLOT_TITLES = ("First shape", "Second shape")
_BLEND_METHOD_SUBTITLES = ("Ink flows from one shape to the other", "Pixels fade, into a double exposure")
_ANIMATION_MILLISECONDS = 2800


class _ParticleTarget(IntEnum):
    """The tab indices of the shapes that the particles can flow to."""

    FIRST = 0
    BLEND = 1
    SECOND = 2


class WarpPage(DocumentPane[WarpDocument]):
    SUBJECT = "mixture"
    HINT = "Press Space to release the particles, then drag Mix"

    def __init__(self) -> None:
        super().__init__(WarpDocument)
        self.setAcceptDrops(True)
        self.pickers = [self._create_picker(slot) for slot in range(len(_SLOT_TITLES))]
        Action(self, "A into B", self._reopen_demo, "File/Open demo")
        swap_action = Action(
            self, "Swap shapes", self.document.swap_shapes, "Edit", "Ctrl+Shift+X", icon="arrows-left-right"
        )
        picker_row = create_row(
            (self.pickers[0], 1),
            create_action_button(swap_action),
            (self.pickers[1], 1),
            spacing=theme.SPACING_SMALL,
        )
        blend_column = create_column(picker_row, (self._create_blend_card(), 1))
        self.setLayout(create_row((self._create_particle_card(), 4), (blend_column, 5)))
        Action(self, "Steps as a picture…", self._export_steps, "File/Export", "Ctrl+E")
        Action(self, "Mixing as a movie…", self._export_movie, "File/Export", "Ctrl+Shift+E")
        self.document.state_changed.connect(self._show_state)
        self.document.result_changed.connect(self._on_result_changed)

    @override
    def open_demo(self) -> None:
        # Not in the background, because a file that opens straight afterwards replaces only one shape.
        self.reset_document(create_demo_snapshot())

    @override
    def open_path(self, path: Path) -> None:
        self._open_shapes({1: path})

    @override
    def open_paths(self, paths: Sequence[Path]) -> None:
        if len(paths) > len(_SLOT_TITLES):
            self.notice_posted.emit(f"A mixture has two shapes: opening {paths[0].name} and {paths[1].name}.")
        self._open_shapes(dict(enumerate(paths[: len(_SLOT_TITLES)])))

    @override
    def prepare_screenshot(self) -> None:
        self._seek_animation(0.6)

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        if urls and all(Path(url.toLocalFile()).suffix.lower() in SHAPE_SUFFIXES for url in urls):
            event.acceptProposedAction()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls()]
        event.acceptProposedAction()
        if len(paths) == 1 and not self.pickers[0].geometry().contains(event.position().toPoint()):
            self.open_path(paths[0])
        else:
            self.open_paths(paths)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if self._animation.state() == QVariantAnimation.State.Running:
            self._seek_animation(1)

    def _create_picker(self, slot: int) -> ShapePicker:
        open_action = Action(
            self,
            f"Open {_SLOT_TITLES[slot].lower()}…",
            partial(self._prompt_open_shape, slot),
            menu="File",
            shortcut=f"Alt+{slot + 1}",
            icon="folder-open",
            section="open",
        )
        picker = ShapePicker(_SLOT_TITLES[slot], slot, open_action)
        picker.source_selected.connect(partial(self._edit_shape, self.document.set_shape_source, slot))
        picker.letter_typed.connect(partial(self._edit_shape, self.document.set_letter, slot))
        return picker

    def _create_particle_card(self) -> Card:
        self.particle_view = ParticleView()
        self.target_tabs = create_tab_bar("Where the particles go", "First", "Mixture", "Second")
        self.target_tabs.currentChanged.connect(self._on_target_changed)
        force_lines_box = QCheckBox("Force lines")
        force_lines_box.setChecked(True)
        force_lines_box.toggled.connect(self.particle_view.set_force_lines_visible)
        self.time_slider = FloatSlider("From the plate to the shape", 0, 1)
        self.time_slider.moved.connect(self._seek_animation)
        self._animation = QVariantAnimation(self)
        self._animation.setStartValue(0.0)
        self._animation.setEndValue(1.0)
        self._animation.setDuration(_ANIMATION_MILLISECONDS)
        self._animation.setEasingCurve(QEasingCurve.Type.InOutSine)
        self._animation.valueChanged.connect(self._show_time)
        play_action = Action(
            self, "Release the particles", self._toggle_animation, "View", "Space; Ctrl+Return", icon="play"
        )
        playback_row = create_row(
            create_action_button(play_action),
            create_label("Plate", "muted"),
            (self.time_slider, 1),
            create_label("Shape", "muted"),
        )
        header = create_row(create_label("Particles", "title"), self.target_tabs, None, force_lines_box)
        return Card(header, (self.particle_view, 1), playback_row)

    def _create_blend_card(self) -> Card:
        self.blend_views = [InkView(title) for title in BLEND_METHOD_TITLES]
        self._step_views = [BlendStepsView(f"{title}, step by step") for title in BLEND_METHOD_TITLES]
        self.blend_slider = SliderRow("Share of the second shape", "", accent=1, span=(0, 100), unit=" %")
        self.blend_slider.title.hide()
        self.blend_slider.spin_box.setRange(0, 100)
        self.blend_slider.spin_box.setDecimals(0)
        self.blend_slider.spin_box.setSingleStep(5)
        self.blend_slider.moved.connect(lambda percent: self.document.preview_blend(percent / 100))
        self.blend_slider.released.connect(self.document.commit_blend)
        columns = []
        for title, subtitle, blend_view, step_view in zip(
            BLEND_METHOD_TITLES, _BLEND_METHOD_SUBTITLES, self.blend_views, self._step_views, strict=True
        ):
            step_view.fraction_clicked.connect(self._on_step_clicked)
            labels = (create_label(title, "title"), ElidedLabel(subtitle, "muted"))
            columns.append((create_column(*labels, (blend_view, 1), step_view, spacing=2), 1))
        return Card(
            (create_row(*columns, spacing=2 * theme.SPACING_LARGE), 1),
            create_row(create_label("Mix", "heading"), (self.blend_slider, 1)),
        )

    def _reopen_demo(self) -> None:
        self.replace_source("demo", create_demo_snapshot(self.document.state.library))

    def _prompt_open_shape(self, slot: int) -> None:
        title = f"Open {_SLOT_TITLES[slot].lower()}"
        if path := prompt_open_file(self, title, "Fonts and pictures", SHAPE_SUFFIXES):
            self._open_shapes({slot: path})

    def _open_shapes(self, paths: Mapping[int, Path]) -> None:
        """Read `paths`, by slot. They are merged with the state as it is then, so no edit is lost."""
        letters = [shape.letter for shape in self.document.state.shapes]

        def read_shapes(progress: Progress) -> dict[int, WarpShape]:
            return {
                slot: read_shape_source(path).render_shape_or_fallback(letters[slot])
                for slot, path in paths.items()
            }

        self.replacement_started.emit()
        self.opening_job.start(read_shapes, self._on_shapes_read, "Reading the shape")

    def _on_shapes_read(self, shapes: Mapping[int, WarpShape]) -> None:
        document = self.document
        snapshot = document.create_snapshot_with(shapes)
        name = " and ".join(shape.source.name for shape in shapes.values())
        self.replace_source(name, snapshot, lost_work=document.list_work_in_slots(document.state, shapes))
        if document.state is snapshot.state:
            self._target_slot(min(shapes))

    def _edit_shape[Value](self, edit: Callable[[int, Value], None], slot: int, value: Value) -> None:
        try:
            edit(slot, value)
        except InputError as error:
            self.failed.emit(str(error))
            self._show_state()  # Revert the picker's controls.
        else:
            self._target_slot(slot)

    def _target_slot(self, slot: int) -> None:
        """Send the particles to the new shape in `slot`, unless they show the blend."""
        if self.target_tabs.currentIndex() != _ParticleTarget.BLEND:
            self.target_tabs.setCurrentIndex(_ParticleTarget.SECOND if slot else _ParticleTarget.FIRST)

    def _on_step_clicked(self, blend_fraction: float) -> None:
        self.document.preview_blend(blend_fraction)
        self.document.commit_blend()

    def _on_result_changed(self) -> None:
        if result := self.document.result:
            for view, inks in zip(self._step_views, result.step_inks, strict=True):
                view.show_steps(inks)
            self._show_blend()
            self._on_target_changed()

    def _on_target_changed(self) -> None:
        self._show_particles()
        self._restart_animation()

    def _show_state(self) -> None:
        state = self.document.state
        for picker, shape in zip(self.pickers, state.shapes, strict=True):
            picker.show_shape(shape, state.library.sources)
        self.blend_slider.set_float_value(100 * state.blend_fraction)
        self.set_status(" to ".join(shape.title for shape in state.shapes))
        self._show_blend()
        if self.target_tabs.currentIndex() == _ParticleTarget.BLEND:
            self._show_particles()

    def _show_blend(self) -> None:
        if result := self.document.result:
            fractions = np.array([self.document.state.blend_fraction])
            warp_view, pixel_view = self.blend_views
            warp_view.show_ink(result.pair.blend_warps(fractions)[0])
            pixel_view.show_ink(result.pair.blend_pixels(fractions)[0])

    def _show_particles(self) -> None:
        result = self.document.result
        blended_ink = self.blend_views[0].ink
        if result and blended_ink is not None:
            fraction, ink = (
                (0.0, result.pair.inks[0]),
                (self.document.state.blend_fraction, blended_ink),
                (1.0, result.pair.inks[1]),
            )[self.target_tabs.currentIndex()]
            first_paths, second_paths = result.particle_paths
            self.particle_view.show_paths(
                first_paths + fraction * (second_paths - first_paths), ink, fraction
            )

    def _restart_animation(self) -> None:
        self._seek_animation(0)
        self._animation.start()

    def _toggle_animation(self) -> None:
        state = self._animation.state()
        if state == QVariantAnimation.State.Stopped:
            self._restart_animation()
        else:
            self._animation.setPaused(state == QVariantAnimation.State.Running)

    def _seek_animation(self, time: float) -> None:
        self._animation.stop()
        self._show_time(time)

    def _show_time(self, time: float) -> None:
        self.time_slider.set_float_value(time)
        self.particle_view.set_time(time)

    # An export computes its own result, because the document's may still be that of the previous shapes.

    def _export_steps(self) -> None:
        state = self.document.state
        self.prompt_export(
            "warp",
            IMAGE_EXPORT_FORMATS,
            lambda path, _: export_warp_steps(path, compute_warp_result(state).pair),
            self._list_inputs(),
        )

    def _export_movie(self) -> None:
        state = self.document.state
        self.prompt_export(
            "warp",
            VIDEO_OUTPUT_FORMATS,
            lambda path, progress: export_warp_movie(path, compute_warp_result(state).pair, progress),
            self._list_inputs(),
        )

    def _list_inputs(self) -> list[Path]:
        return [source.path for source in self.document.state.library.sources if source.path]
