"""The font editor's document: the edits, the selection, and the drafts that follow in the background."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, override

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Document, Snapshot, Task, TaskRunner
from bilinear_studio.documents.events import Event
from bilinear_studio.documents.fonts.editor.completion import CompletedFont, complete_state, export_state
from bilinear_studio.documents.fonts.editor.loading import (
    DEMO_FAMILY,
    FontImport,
    FontSnapshot,
    has_demo_letters,
    merge_import,
)
from bilinear_studio.documents.fonts.editor.state import FontState, GlyphOverride, GlyphStatus, Guideline
from bilinear_studio.documents.fonts.editor.storage import deserialize_font, serialize_font
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.drafting import Draft
from bilinear_studio.glyphs.drawing_layout import CAP_HEIGHT
from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.glyphs.styling import Style
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.fonts.metadata import DEFAULT_FAMILY_NAME
from bilinear_studio.io.projects import SerializedState

EMPTY_GLYPH = Glyph((), 0.6)
MAX_CACHED_DRAFT_SETS = 40  # Undo and redo within this many edits need no redraft.


class VerticalMetrics(NamedTuple):
    """The y coordinates of a font's metric lines, in ems."""

    baseline: float
    cap_height: float
    x_height: float
    descender: float


class FontDocument(Document[FontState, CompletedFont]):
    """The font in the editor. Its `state` is an empty font until one is opened.

    Attributes:
        character: The selected character, one of `CHARACTERS`.
        sample_text: The text of the strip. Like `character`, it is saved, but has no undo.
        pending_family: A family name that is still being typed. It is saved, but is not yet an undo step.
        glyphs: The glyphs to show: the latest drafts, which may lag, and the fixed glyphs, which never do.
        metrics: The metric lines of `glyphs`.
        glyphs_changed: Emitted for every new state or result, once `glyphs` and `metrics` are updated.
        selection_changed: Emitted for a new `character`.
        glyph_loaded: Emitted when letters are opened or added, and when the selected character gets its
            first draft.
    """

    TASK_TITLE = "Drafting"

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__(runner)
        self.glyphs_changed = Event[()]()
        self.selection_changed = Event[()]()
        self.glyph_loaded = Event[()]()
        self.state = FontState()
        self.character = "H"
        self.sample_text = ""
        self.pending_family: str | None = None
        self.glyphs: dict[str, Glyph] = {}
        self.metrics = self._measure_metrics()
        self._previous_state = self.state
        self._draft_cache: dict[Hashable, Mapping[str, Draft]] = {}
        self._placeholder_glyphs: dict[str, Glyph] = {}
        """Each character's latest draft, which a reverted glyph shows until it is drafted again."""
        self.source_changed.connect(self._on_source_changed)
        self.state_changed.connect(self._on_state_changed)
        self.result_changed.connect(self._on_result_changed)

    # The document model.

    @override
    def create_task(self, state: FontState) -> Task[CompletedFont]:
        return partial(complete_state, state, self._draft_cache.get(state.drafts_key), self.result)

    @override
    def get_task_title(self) -> str:
        return self.TASK_TITLE if self.drafts is None else ""

    @override
    def get_source(self, state: FontState) -> object:
        return state.source

    @override
    def has_same_result(self, first: FontState, second: FontState) -> bool:
        return first.result_key == second.result_key

    @override
    def revert_settings(self, state: FontState, result_state: FontState) -> FontState:
        return replace(state, method=result_state.method, only_own=result_state.only_own)

    @override
    def list_user_work(self, state: FontState) -> list[str]:
        is_demo = has_demo_letters(state)
        kinds = {
            "letters": state.imported_glyphs and not is_demo,
            "edited glyphs": state.edited_glyphs,
            "locks": state.locked_glyphs,
            "guides": state.guidelines,
            "style": not state.style.is_neutral,
            "name": state.family != (DEMO_FAMILY if is_demo else DEFAULT_FAMILY_NAME),
        }
        return [name for name, is_present in kinds.items() if is_present]

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        return serialize_font(
            replace(self.state, family=self._normalize_family(self.pending_family or "")),
            base_directory,
            drafts=self.drafts,
            character=self.character,
            sample_text=self.sample_text,
        )

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> FontSnapshot:
        return deserialize_font(serialized, base_directory)

    @override
    def reset_to(self, snapshot: Snapshot[FontState, CompletedFont]) -> None:
        if isinstance(snapshot, FontSnapshot):
            self.sample_text = snapshot.sample_text
            if snapshot.drafts is not None:
                self._cache_drafts(snapshot.state, snapshot.drafts)
        super().reset_to(snapshot)
        self._restore_selection(snapshot)

    @override
    def open_snapshot(self, title: str, snapshot: Snapshot[FontState, CompletedFont]) -> None:
        super().open_snapshot(title, snapshot)
        self._restore_selection(snapshot)

    def create_export_task(self) -> Callable[[Path, Progress], None]:
        """Return a background task that writes the present font, and drafts it first if necessary."""
        return partial(export_state, self.state, self.create_task(self.state))

    # Queries.

    @property
    def selected_glyph(self) -> Glyph:
        return self.glyphs.get(self.character, EMPTY_GLYPH)

    @property
    def is_selection_locked(self) -> bool:
        return self.character in self.state.locked_glyphs

    @property
    def is_unedited_demo(self) -> bool:
        return has_demo_letters(self.state) and not self.list_user_work(self.state)

    @property
    def drafts(self) -> Mapping[str, Draft] | None:
        """The drafts of `state`, once they are computed."""
        return self._draft_cache.get(self.state.drafts_key)

    def get_status(self, character: str) -> GlyphStatus:
        if character in self.state.edited_glyphs:
            return GlyphStatus.EDITED
        if character in self.state.imported_glyphs:
            return GlyphStatus.IMPORTED
        return GlyphStatus.DRAFTED if character in self.glyphs else GlyphStatus.EMPTY

    def format_status(self, character: str) -> str:
        """Return text such as "Edited, locked"."""
        title = self.get_status(character).value
        return f"{title}, locked" if character in self.state.locked_glyphs else title

    def get_draft(self, character: str) -> Draft | None:
        """Return the lock, edit or latest draft of `character`, which names its source fonts."""
        if glyph_override := self.state.locked_glyphs.get(character) or self.state.edited_glyphs.get(
            character
        ):
            return glyph_override
        if self.result is None or character in self.state.imported_glyphs:
            return None
        return self.result.drafts.get(character)

    # Changes without an undo step.

    def select_character(self, character: str) -> None:
        if character != self.character:
            self.character = character
            self.selection_changed.emit()

    def set_sample_text(self, text: str) -> None:
        self.sample_text = text
        self.edited.emit()

    def set_pending_family(self, text: str) -> None:
        self.pending_family = text
        self.edited.emit()

    # Undo steps.

    def rename_family(self, text: str) -> None:
        """Name the family `text`, with its white space normalized. Blank `text` keeps the name."""
        self.pending_family = None
        self._commit_change("Rename family", replace(self.state, family=self._normalize_family(text)))

    def edit_glyph(self, title: str, glyph: Glyph) -> None:
        """Replace the selected glyph by `glyph`, which derives from it and keeps its source fonts."""
        self._commit_edit(title, replace(self._capture_glyph(self.character), glyph=glyph))

    def clear_glyph(self) -> None:
        """Remove the selected glyph's outline, and with it any source fonts and their terms."""
        self._commit_edit("Clear glyph", GlyphOverride(Glyph((), self.selected_glyph.advance), leans_on=()))

    def use_alternative(self, draft: Draft) -> None:
        edit = GlyphOverride(draft.glyph, draft.leans_on, is_from_bundled=not self.state.only_own)
        self._commit_edit("Choose alternative", edit)

    def revert_glyph(self) -> None:
        edited_glyphs = {c: edit for c, edit in self.state.edited_glyphs.items() if c != self.character}
        self._commit_change("Revert glyph", replace(self.state, edited_glyphs=edited_glyphs))

    def toggle_lock(self) -> None:
        locked_glyphs = dict(self.state.locked_glyphs)
        if self.is_selection_locked:
            title = "Unlock glyph"
            del locked_glyphs[self.character]
        else:
            title = "Lock glyph"
            locked_glyphs[self.character] = self._capture_glyph(self.character)
        self._commit_change(title, replace(self.state, locked_glyphs=locked_glyphs))

    def set_guidelines(self, title: str, guidelines: tuple[Guideline, ...]) -> None:
        self._commit_change(title, replace(self.state, guidelines=guidelines))

    def set_style(self, style: Style) -> None:
        self._commit_change("Change style", replace(self.state, style=style))

    def set_method(self, method: str) -> None:
        self._commit_change("Change method", replace(self.state, method=method))

    def set_only_own(self, only_own: bool) -> None:
        self._commit_change("Change training fonts", replace(self.state, only_own=only_own))

    def add_training_fonts(self, fonts: Sequence[Typeface], paths: Sequence[Path]) -> None:
        """Add `fonts`, which were read from `paths`. Each replaces an earlier training font of its name."""
        fonts_by_name = {font.name: font for font in (*self.state.training_fonts, *fonts)}
        state = replace(
            self.state,
            training_fonts=tuple(fonts_by_name.values()),
            input_paths=(*self.state.input_paths, *paths),
        )
        self._commit_change("Add training fonts", state)

    def remove_training_fonts(self, names: Collection[str]) -> None:
        """Remove the fonts called `names`. Without any left, the bundled fonts are used again."""
        fonts = tuple(font for font in self.state.training_fonts if font.name not in names)
        state = replace(self.state, training_fonts=fonts, only_own=self.state.only_own and bool(fonts))
        self._commit_change("Remove training fonts", state)

    def add_letters(self, font_import: FontImport, skipped_characters: Collection[str] = ()) -> None:
        """Add the glyphs of `font_import`, except `skipped_characters`, and select the first."""
        if characters := [c for c in font_import.font.user_glyphs if c not in skipped_characters]:
            self._commit_change("Add letters", merge_import(self.state, font_import, characters))
            self.select_character(next((c for c in characters if c in CHARACTERS), self.character))

    def _commit_change(self, title: str, state: FontState) -> None:
        """Skip an unchanged `state`, for which `commit_state` would resume cancelled drafting."""
        if state != self.state:
            self.commit_state(title, state)

    def _commit_edit(self, title: str, edit: GlyphOverride) -> None:
        edited_glyphs = dict(self.state.edited_glyphs)
        style = self.state.style
        if style.own_letters and not style.is_neutral:
            # The edit was made on a styled glyph, so the style moves into the examples and is not reapplied.
            edited_glyphs |= {character: self._capture_glyph(character) for character in self.state.examples}
            style = Style(own_letters=True)
        edited_glyphs[self.character] = edit
        self._commit_change(title, replace(self.state, edited_glyphs=edited_glyphs, style=style))

    def _capture_glyph(self, character: str) -> GlyphOverride:
        """Return the glyph of `character` as it is shown, with its source fonts."""
        draft = self.get_draft(character)
        is_from_bundled = isinstance(draft, GlyphOverride) and draft.is_from_bundled
        if self.result_state and not self.result_state.only_own:
            is_drafted = self.get_status(character) is GlyphStatus.DRAFTED
            is_from_bundled |= is_drafted or self.result_state.is_restyled_from_bundled
        return GlyphOverride(
            glyph=self.glyphs.get(character, EMPTY_GLYPH),
            leans_on=draft.leans_on if draft else (),
            is_from_bundled=is_from_bundled,
        )

    def _normalize_family(self, text: str) -> str:
        return " ".join(text.split()) or self.state.family

    # Derived data.

    def _restore_selection(self, snapshot: Snapshot[FontState, CompletedFont]) -> None:
        if isinstance(snapshot, FontSnapshot) and snapshot.character:
            self.select_character(snapshot.character)

    def _on_source_changed(self) -> None:
        self.pending_family = None
        self._placeholder_glyphs = {}

    def _on_state_changed(self) -> None:
        previous_state = self._previous_state
        self._previous_state = self.state
        self._update_glyphs()
        if self.state.imported_glyphs is not previous_state.imported_glyphs:
            self.glyph_loaded.emit()
            return
        changed_characters = _find_changed_characters(previous_state, self.state) & set(CHARACTERS)
        if len(changed_characters) == 1:
            self.select_character(changed_characters.pop())  # This makes the effect of an undo visible.

    def _on_result_changed(self) -> None:
        if self.result and self.result_state:
            self._cache_drafts(self.result_state, self.result.drafts)
            fixed_glyphs = self.result_state.fixed_glyphs
            self._placeholder_glyphs |= {
                c: glyph for c, glyph in self.result.glyphs.items() if c not in fixed_glyphs
            }
        had_glyph = self.character in self.glyphs
        self._update_glyphs()
        if not had_glyph and self.character in self.glyphs:
            self.glyph_loaded.emit()

    def _cache_drafts(self, state: FontState, drafts: Mapping[str, Draft]) -> None:
        """Store the `drafts` of `state`, and evict the least recently used set if the cache is full."""
        self._draft_cache.pop(state.drafts_key, None)
        self._draft_cache[state.drafts_key] = drafts
        if len(self._draft_cache) > MAX_CACHED_DRAFT_SETS:
            del self._draft_cache[next(iter(self._draft_cache))]

    def _update_glyphs(self) -> None:
        """Combine the latest result with the edits, locks and reverts that were made since."""
        if self.result and self.result_state:
            self.glyphs = dict(self.result.glyphs)
            for character in _find_changed_characters(self.result_state, self.state):
                if glyph := self.state.fixed_glyphs.get(character) or self._placeholder_glyphs.get(character):
                    self.glyphs[character] = glyph
                elif character not in self.result_state.locked_glyphs:
                    del self.glyphs[character]
        else:
            self.glyphs = dict(self.state.fixed_glyphs)
        self.metrics = self._measure_metrics()
        self.glyphs_changed.emit()

    def _measure_metrics(self) -> VerticalMetrics:
        """Edits are ignored, so that a metric line stays fixed while a letter is dragged away from it."""
        glyphs = {}
        if self.state.imported_glyphs:
            glyphs = {c: glyph for c, glyph in self.glyphs.items() if c not in self.state.edited_glyphs}
            glyphs |= self.state.imported_glyphs

        def measure_bound(letters: str, bound_index: int, default: float) -> float:
            return next((compute_bounds(glyphs[c])[bound_index] for c in letters if c in glyphs), default)

        return VerticalMetrics(
            baseline=0.0,
            cap_height=measure_bound("HEIZTFLNMDBPRO", bound_index=3, default=CAP_HEIGHT),
            x_height=measure_bound("xzvwunrmoeas", bound_index=3, default=0.5),
            descender=measure_bound("pqyg", bound_index=1, default=-0.2),
        )


def _find_changed_characters(first: FontState, second: FontState) -> set[str]:
    """Return the characters whose fixed glyph differs between the states, or exists in only one."""
    return {character for character, _ in first.fixed_glyphs.items() ^ second.fixed_glyphs.items()}
