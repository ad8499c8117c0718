"""The Compare document: a complete font, the letters that the models observe, and each model's result."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, NamedTuple, override

import msgspec

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Document, Snapshot, Task, TaskRunner
from bilinear_studio.documents.fonts.glyph_storage import Character, GlyphDecoder, GlyphEncoder, StoredGlyph
from bilinear_studio.glyphs.characters import LETTERS_AND_DIGITS
from bilinear_studio.glyphs.model_comparison import (
    PAPER_OBSERVED_CHARACTERS,
    FontComparer,
    FontComparison,
    get_comparable_characters,
    select_training_fonts,
)
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import check_stored, decode_record, encode_record

type CompareSnapshot = Snapshot[CompareState, FontComparison]


@dataclass(frozen=True, eq=False)
class ComparedFont:
    """The document's source. Bundled fonts of its `family` are excluded from training."""

    typeface: Typeface
    family: str

    @property
    def is_demo(self) -> bool:
        return self.typeface.name == demo_typeface().name


@dataclass(frozen=True)
class CompareState:
    """The experiment to run.

    Attributes:
        font: The font whose letters and digits are the truth.
        observed_characters: Those that the models observe, in canonical order. The rest are held out.
        use_paper_training_set: Whether to train on five fonts, as the paper does, or on the whole library.
    """

    font: ComparedFont
    observed_characters: str
    use_paper_training_set: bool = False

    @classmethod
    def from_font(cls, font: ComparedFont, use_paper_training_set: bool = False) -> CompareState:
        """Hold out A to I as the paper does or, if `font` does not allow that, its first half.

        Raises:
            InputError: If `font` has fewer than two letters or digits.
        """
        characters = get_comparable_characters(font.typeface)
        state = cls(font, "", use_paper_training_set).replace_observed(PAPER_OBSERVED_CHARACTERS)
        return state if state.is_comparable else state.replace_observed(characters[len(characters) // 2 :])

    @property
    def is_comparable(self) -> bool:
        """Whether at least one character is observed, and at least one is held out."""
        return 0 < len(self.observed_characters) < len(get_comparable_characters(self.font.typeface))

    def replace_observed(self, characters: str) -> CompareState:
        """Return the state in which the models observe those of `characters` that the font has."""
        available = get_comparable_characters(self.font.typeface)
        observed = "".join(character for character in available if character in characters)
        return replace(self, observed_characters=observed)


class CompareTabs(NamedTuple):
    """The indices of the page's current tabs. A project stores them, but undo does not affect them."""

    figure_index: int = 0
    display_mode_index: int = 0


@dataclass(frozen=True, eq=False)
class _ProjectSnapshot(Snapshot[CompareState, FontComparison]):
    tabs: CompareTabs = field(kw_only=True)


class _StoredComparison(msgspec.Struct):
    """The field names are the stored keys: see docs/formats.md."""

    name: str
    family: str
    seen: str
    five: bool
    glyphs: dict[Character, StoredGlyph]
    views: tuple[Annotated[int, msgspec.Meta(ge=0, le=1)], Annotated[int, msgspec.Meta(ge=0, le=2)]]


class CompareDocument(Document[CompareState, FontComparison]):
    """Streams the rows of the comparison, one model at a time.

    A comparison takes seconds, so none starts while the page is hidden, as when a project opens on another.

    Attributes:
        tabs: The page's current tabs.
    """

    TASK_TITLE = "Comparing"

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__(runner)
        self.tabs = CompareTabs()
        self._is_visible = False
        self._is_update_deferred = False
        self._get_comparer = lru_cache(maxsize=2)(_create_comparer)

    def set_visible(self, is_visible: bool) -> None:
        """Record whether the page is on screen, and start any comparison that was waiting for it."""
        self._is_visible = is_visible
        if self._is_update_deferred:
            self.update_result()

    def set_observed_characters(self, characters: str) -> None:
        if self.is_open:
            self.commit_state("change of letters", self.state.replace_observed(characters))

    def set_training_set(self, use_paper_training_set: bool) -> None:
        if self.is_open:
            state = replace(self.state, use_paper_training_set=use_paper_training_set)
            self.commit_state("change of training fonts", state)

    @property
    @override
    def is_stale(self) -> bool:
        return super().is_stale and not self._is_update_deferred

    @override
    def update_result(self) -> None:
        self._is_update_deferred = not self._is_visible
        if self._is_visible:
            super().update_result()

    @override
    def start_task(self, state: CompareState) -> None:
        # The true letters replace the old rows at once. Without both kinds of letter, they are the result.
        truth_only = FontComparison.begin(state.font.typeface, state.observed_characters)
        self.set_result(state, truth_only, is_complete=not state.is_comparable)
        if state.is_comparable:
            self.runner.start_stream(
                partial(self._iterate_results, state),
                on_batch=lambda results: self.set_result(state, results[-1], is_complete=False),
                on_done=lambda: self.set_result(state, self.result or truth_only),
                title=self.get_task_title(),
                on_stop=self.on_task_stopped,
            )
        else:
            self.runner.cancel()

    @override
    def create_task(self, state: CompareState) -> Task[FontComparison]:
        return lambda progress: list(self._iterate_results(state, progress))[-1]

    @override
    def get_source(self, state: CompareState) -> ComparedFont:
        return state.font

    @override
    def list_user_work(self, state: CompareState) -> list[str]:
        has_default_letters = (
            state.observed_characters == CompareState.from_font(state.font).observed_characters
        )
        return [] if state.font.is_demo or has_default_letters else ["choice of letters"]

    @override
    def is_user_edit(self, before: CompareState, after: CompareState) -> bool:
        return not after.font.is_demo

    @override
    def reset_to(self, snapshot: CompareSnapshot) -> None:
        if isinstance(snapshot, _ProjectSnapshot):
            self.tabs = snapshot.tabs
        super().reset_to(snapshot)

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        """Store the outlines themselves, so that the project opens without the font's file."""
        typeface = self.state.font.typeface
        encoder = GlyphEncoder()
        glyphs = {character: typeface.glyphs[character] for character in get_comparable_characters(typeface)}
        stored = _StoredComparison(
            name=typeface.name,
            family=self.state.font.family,
            seen=self.state.observed_characters,
            five=self.state.use_paper_training_set,
            glyphs=encoder.encode_glyphs(glyphs),
            views=(self.tabs.figure_index, self.tabs.display_mode_index),
        )
        return SerializedState(encode_record(stored), encoder.create_arrays())

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> CompareSnapshot:
        stored = decode_record(_StoredComparison, serialized.state)
        glyphs = GlyphDecoder(serialized.arrays).decode_glyphs(stored.glyphs)
        characters = [character for character in LETTERS_AND_DIGITS if character in glyphs]
        check_stored(
            len(characters) >= 2, f"glyphs must have two or more letters or digits, got {characters}"
        )
        for character in characters:
            check_stored(glyphs[character].contours, f"glyphs.{character} must have a contour")
        font = ComparedFont(Typeface(stored.name, glyphs), stored.family)
        state = CompareState(font, "", use_paper_training_set=stored.five).replace_observed(stored.seen)
        return _ProjectSnapshot(state, tabs=CompareTabs(*stored.views))

    def _iterate_results(self, state: CompareState, progress: Progress) -> Iterator[FontComparison]:
        comparer = self._get_comparer(state.font.family, state.use_paper_training_set)
        return comparer.unfolding(state.font.typeface, state.observed_characters, progress)


def load_demo_comparison(progress: Progress) -> CompareSnapshot:
    typeface = demo_typeface()
    return Snapshot(CompareState.from_font(ComparedFont(typeface, family=typeface.name)))


def load_font_comparison(path: Path, use_paper_training_set: bool, progress: Progress) -> CompareSnapshot:
    loaded = read_font(path)
    return Snapshot(
        CompareState.from_font(ComparedFont(loaded.typeface, loaded.family), use_paper_training_set)
    )


def _create_comparer(family: str, use_paper_training_set: bool) -> FontComparer:
    return FontComparer(select_training_fonts(bundled_library().typefaces, family, use_paper_training_set))
