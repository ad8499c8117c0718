from pathlib import Path

import pytest

from bilinear_studio.workflows.lips.clip_labels import infer_clip_labels


def infer_labels(paths):
    return infer_clip_labels([Path("/storage", f"{path}.mp4") for path in paths.split()])


@pytest.mark.parametrize(
    ("paths", "talkers", "sessions"),
    [
        ("x/ann/day1/a x/ann/day2/a x/bo/day1/a x/bo/day2/a", "ann ann bo bo", "day1 day2 day1 day2"),
        ("x/day1/ann/a x/day1/bo/a x/day2/ann/a", "ann bo ann", "day1 day1 day2"),
        ("x/day1/ann x/day1/bo x/day2/ann", "day1/ann bo day2/ann", "day1 day1 day2"),
        (
            "dated/2024-03-01/vowels dated/2024-03-02/vowels",
            "2024-03-01/vowels 2024-03-02/vowels",
            "2024-03-01 2024-03-02",
        ),
        (
            "quiet/F01_ba quiet/M02_ba noise/F01_ba noise/M02_ba",
            "quiet/F01_ba quiet/M02_ba noise/F01_ba noise/M02_ba",
            "",
        ),
        ("x/ann/ba x/ann/bi x/bo/ba x/bo/bi x/ann/retakes/ba", "ann ann bo bo ann", ""),
        ("x/ann/ba x/ann/bi x/bo/ba x/ann/cy/ba", "ann ann bo cy", ""),
        ("x/north/ann x/north/bo x/north/cy/a x/di/a", "ann bo cy di", ""),
        ("x/101_anna/ba x/101_anna/bi x/102_bert/ba", "101_anna 101_anna 102_bert", ""),
        ("ann/DCIM/100CANON/1 ann/DCIM/101ND750/2 bo/DCIM/100_PANA/1", "ann ann bo", ""),
        ("x/day1/C0001 x/day2/C0001", "day1/C0001 day2/C0001", "day1 day2"),
        ("ann/2024-03-01/video/a bo/2024-03-01/video/a", "ann bo", "2024-03-01 2024-03-01"),
        ("ann/video/1 ann/video/2 bo/video/1", "ann ann bo", ""),
        ("x/ann_01 x/ann_02 x/bo_01", "ann_01 ann_02 bo_01", ""),
        ("x/ann x/bo r/unknown/x/cy r/unknown/x/di r/unknown-1/x/ed", "ann bo cy di x", ""),
        ("r/unknown/ann/x/a r/unknown/ann/x/b r/unknown/bo/x/a", "ann/x ann/x bo/x", ""),
        ("x/1 x/2", "1 2", ""),
        ("x/ann x/bo x/cy/a x/di/a", "ann bo cy di", ""),
        ("group1/ann group1/bo group2/cy", "ann bo cy", ""),
        ("quiet/s1 quiet/s2 noise/s3", "s1 s2 noise", ""),
        ("deaf/s1/1 hearing/s1/1 hearing/s2/1", "deaf/s1 hearing/s1 s2", ""),
        ("ann/quiet/a ann/noise/a bo/quiet/a bo/noise/a", "ann/quiet ann/noise bo/quiet bo/noise", ""),
    ],
)
def test_infer_clip_labels_never_merges_talkers(paths, talkers, sessions):
    labels = infer_labels(paths)
    assert [label.talker for label in labels] == talkers.split()
    assert [label.session for label in labels if label.session] == sessions.split()


@pytest.mark.parametrize(
    ("paths", "added_paths"),
    [
        ("x/ann/take", "x/bo/take"),
        ("study/ann/day1/a study/ann/day1/b study/ann/day2/a", "study/bo/day1/a"),
        ("study/ann/take1 study/ann/take2", "study/bo/take1"),
        ("x/s1/bbaf2n x/s1/lbbc2a", "x/s2/bbaf2n"),
        ("study/ann", "study/bo"),
    ],
)
def test_infer_clip_labels_is_stable_when_study_grows(paths, added_paths):
    labels = infer_labels(paths)
    assert infer_labels(f"{paths} {added_paths}")[: len(labels)] == labels


def test_infer_clip_labels_distinguishes_clips_with_equal_stems():
    paths = ["s1/cam1/a.mp4", "s1/cam2/a.mp4", "s1/b.mp4", "s1/b.mov"]
    labels = infer_clip_labels([Path("/storage", path) for path in paths])
    assert [label.clip for label in labels] == ["cam1/a", "cam2/a", "b.mp4", "b.mov"]


def test_infer_clip_labels_omits_home_directory():
    assert infer_clip_labels([Path.home() / "Videos/talk.mp4"]) == [("talk", "", "talk")]
