"""Edits of known lengths, and of the talkers whose clips may have one in common."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError, format_error, format_name_list
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import TaskRunner
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import ClipState
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.documents.lips.messages import summarize_messages
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.workflows.lips.calibration_transfer import Lender, check_calibration_subject

_REMOVAL_TITLE = "removing the known length"


class _TransferResult(NamedTuple):
    """Each recipient's calibration, or None, and a message for each that has none."""

    calibrations: dict[Clip, Calibration | None]
    errors: list[str]


def calibrate_clip(
    document: StudyDocument,
    runner: TaskRunner,
    clip: Clip,
    *,
    frame: int,
    endpoints: np.ndarray,
    length_mm: float,
    recipients: Sequence[Clip] = (),
) -> None:
    """Mark a known length in `clip`. Then, on `runner`, verify it and transfer it to `recipients`.

    `endpoints` [2, 2] are in the stored pixels of `frame`.
    """
    (start_x, start_y), (end_x, end_y) = endpoints.tolist()
    try:
        calibration = Calibration(frame, (start_x, start_y), (end_x, end_y), length_mm)
    except InputError as error:
        document.failed.emit(str(error))
        return
    previous_calibration = clip.notes.calibration
    # It is committed before the transfer, so that cancelling or quitting cannot lose it.
    _commit_calibrations(document, "marking a length", {clip: calibration})
    initial_states = {recipient: recipient.state for recipient in recipients}

    def apply_result(result: _TransferResult | str) -> None:
        if clip.notes.calibration != calibration or clip not in document.state.clip_states:
            return
        if isinstance(result, str):
            _commit_calibrations(document, _REMOVAL_TITLE, {clip: previous_calibration})
            document.failed.emit(result)
            return
        calibrations, errors = result
        for recipient, initial_state in initial_states.items():
            if not _has_same_subject(initial_state, recipient.state):
                del calibrations[recipient]
                errors.append(f"{recipient.title} changed while its face was being matched.")
        if calibrations:
            _commit_calibrations(document, "sharing a length", calibrations)
        if errors:
            document.failed.emit(summarize_messages(errors, "stay in pixels"))

    runner.start(
        lambda progress: _transfer_calibration(calibration, clip, recipients, progress),
        apply_result,
        "Matching the face",
    )


def remove_calibration(document: StudyDocument) -> None:
    """Remove the current clip's known length, also from the clips that it was transferred to."""
    if (clip := document.current_clip) and (calibration := clip.notes.calibration):
        recipients = [other for other in document.clips if _is_recipient(other, calibration)]
        _commit_calibrations(document, _REMOVAL_TITLE, dict.fromkeys([clip, *recipients]))


def name_talker(document: StudyDocument, clips: Sequence[Clip], name: str) -> None:
    """Name the talker of `clips`, and remove each transferred calibration that is now another talker's."""
    changes = {clip: replace(clip.state, talker=name.strip()) for clip in clips}
    talkers = document.state.replace_clip_states(changes).talkers
    recipients = [
        other
        for clip, talker in talkers.items()
        if (calibration := clip.notes.calibration) and not calibration.marked_on
        for other in talkers
        if talkers[other] != talker
        and _is_recipient(other, calibration)
        and (clip in changes or other in changes)
    ]
    for clip in recipients:
        changes[clip] = changes.get(clip, clip.state).replace_calibration(None)
    document.commit_clip_states("naming a talker", changes)
    if recipients:
        names = format_name_list([clip.title for clip in recipients], 3)
        document.notice_posted.emit(f"Back in pixels, since the length is another talker’s: {names}.")


def can_receive_calibration(recipient: Clip, clip: Clip) -> bool:
    """Return whether `recipient` has the frame geometry of `clip`, and no length marked on itself."""
    calibration = recipient.notes.calibration
    return (
        recipient.source.size == clip.source.size
        and recipient.source.pixel_aspect == clip.source.pixel_aspect
        and (calibration is None or bool(calibration.marked_on))
    )


def _commit_calibrations(
    document: StudyDocument, title: str, calibrations: Mapping[Clip, Calibration | None]
) -> None:
    changes = {clip: clip.state.replace_calibration(value) for clip, value in calibrations.items()}
    document.commit_clip_states(title, changes)


def _has_same_subject(first: ClipState, second: ClipState) -> bool:
    """Return whether two states of a clip agree on the talker, the selected face and the calibration."""
    first_corners, second_corners = (
        {frame: corners.tolist() for frame, corners in state.annotations.start_corners.items()}
        for state in (first, second)
    )
    return (
        first.talker == second.talker
        and first_corners == second_corners
        and first.notes.calibration == second.notes.calibration
    )


def _is_recipient(clip: Clip, original: Calibration) -> bool:
    """Return whether the calibration of `clip` was transferred from `original`."""
    calibration = clip.notes.calibration
    if calibration is None or not calibration.marked_on or original.marked_on:
        return False
    return (calibration.start, calibration.end) == (original.start, original.end)


def _transfer_calibration(
    calibration: Calibration, clip: Clip, recipients: Sequence[Clip], progress: Progress
) -> _TransferResult | str:
    """Scale `calibration` for each of `recipients`, or return why it is invalid for `clip` itself."""
    if clip.source.is_available:
        try:
            check_calibration_subject(calibration, clip.source.path, clip.track)
        except InputError as error:
            return str(error)
    result = _TransferResult(dict.fromkeys(recipients), [])
    if not recipients:
        return result
    clip.source.check_available()
    lender = Lender(calibration, clip.source.path, clip.track)
    for index, recipient in enumerate(recipients):
        progress(index / len(recipients))
        try:
            recipient.source.check_available()
            result.calibrations[recipient] = lender.lend(recipient.source.path, recipient.track)
        except (InputError, OSError) as error:
            result.errors.append(format_error(error))
    return result
