"""The immutable state of the Lips pane: the clips of a study, in order, each with its `ClipState`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import ClipState
from bilinear_studio.io.lips.records import ClipLabels
from bilinear_studio.io.lips.textgrid import find_sibling_textgrid
from bilinear_studio.workflows.lips.clip_labels import infer_clip_labels


class EditFocus(NamedTuple):
    """Where an edit was made, so that undo and redo can show it. None leaves the view as it is.

    Attributes:
        edit_count: The number of edits since the study was opened. It tells undo from redo.
        undo_clip: The clip to show when the edit is undone.
        redo_clip: The clip to show when it is made or redone.
        frame: The frame of that clip to show.
    """

    edit_count: int = 0
    undo_clip: Clip | None = None
    redo_clip: Clip | None = None
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Study:
    """A state of `StudyDocument`.

    Attributes:
        clip_states: The state of each clip, in display order.
        focus: The location of the edit that produced this state.
        identity: A token that all states of one opened study have in common.
    """

    clip_states: Mapping[Clip, ClipState] = field(default_factory=dict)
    focus: EditFocus = field(default_factory=EditFocus)
    identity: object = field(default_factory=object)

    @classmethod
    def from_clips(cls, clips: Sequence[Clip], current_clip: Clip | None = None) -> Self:
        """Return a new study of `clips` that opens on `current_clip`, or else on the first."""
        return cls({clip: clip.state for clip in clips}, EditFocus(redo_clip=current_clip))

    @property
    def clips(self) -> tuple[Clip, ...]:
        return tuple(self.clip_states)

    @property
    def labels(self) -> dict[Clip, ClipLabels]:
        """The labels that the commands infer from the paths, with the user's talker names. All differ."""
        inferred_labels = _infer_labels(tuple(state.source.path for state in self.clip_states.values()))
        labels = {}
        counts: Counter[ClipLabels] = Counter()
        for (clip, state), inferred in zip(self.clip_states.items(), inferred_labels, strict=True):
            label = inferred._replace(talker=state.talker or inferred.talker)
            counts[label] += 1
            if counts[label] > 1:
                label = label._replace(clip=f"{label.clip} ({counts[label]})")
            labels[clip] = label
        return labels

    @property
    def talkers(self) -> dict[Clip, str]:
        return {clip: label.talker for clip, label in self.labels.items()}

    def replace_clip_states(self, changes: Mapping[Clip, ClipState]) -> Self:
        """Return a copy with `changes`. Those of clips that are not in the study are ignored."""
        clip_states = {clip: changes.get(clip, state) for clip, state in self.clip_states.items()}
        return replace(self, clip_states=clip_states)

    def list_other_clips(self, clip: Clip | None, direction: int = 1) -> list[Clip]:
        """Return every clip but `clip`, cyclically from it: forwards for `direction` 1, backwards for -1."""
        clips = self.clips[::direction]
        index = clips.index(clip) if clip else 0
        return [*clips[index + 1 :], *clips[:index]]

    def list_input_paths(self) -> list[Path]:
        """Return the videos, TextGrids and models of all clips, which no export may replace."""
        paths: list[Path | None] = []
        for clip, state in self.clip_states.items():
            video = state.source.path
            paths += [video, find_sibling_textgrid(video), clip.textgrid_path, state.annotations.model_path]
        return [path for path in paths if path]


@lru_cache(maxsize=4)
def _infer_labels(videos: tuple[Path, ...]) -> list[ClipLabels]:
    return infer_clip_labels(videos)
