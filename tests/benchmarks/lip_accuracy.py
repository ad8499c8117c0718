"""Leave-one-talker-out cross-validation of lip tracking.

    python -m tests.benchmarks.lip_accuracy --data DIR

DIR contains a directory for each talker, in the layout of `lips train`, with inner contours. `--talkers`
selects among them. The baseline is the first reference contour, held constant. Errors are percentages of the
mouth's width. Closures are evaluated in every clip that has the GRID corpus's word alignment, `.align`.
"""

import argparse
from pathlib import Path

import numpy as np

from bilinear_studio.io.lips.contours import read_labels
from bilinear_studio.lips.contours import POINT_COUNT, compute_contour_error
from bilinear_studio.lips.measures import CLOSED_APERTURE, measure, measure_aperture
from bilinear_studio.lips.training import MAX_TRAINING_SAMPLES, fit_lip_model, generate_talker_samples
from bilinear_studio.workflows.lips.tracking import find_labelled_videos, read_examples, track_video

SCORED_CLIP_COUNT = 3
MAX_ERROR_PERCENT = 5  # A frame with a larger error counts as a tracking failure.
CLOSURE_LEAD_FRAMES = 2  # A word's closure may precede the word by this much.
TARGETS = "a mean error of 1.2, 3.5 for the worst talker, aperture r of 0.95, and 90 % of closures"


def compute_relative_aperture(inner, outer):
    return measure_aperture(inner, outer) / measure(outer).width_px


def score_clip(track, labels_path):
    labels = read_labels(labels_path)
    expected_outer, expected_inner = np.split(np.array(list(labels.values())), [POINT_COUNT], axis=1)
    outer = track.contours[list(labels)]
    inner = track.inner[list(labels)]
    errors = 100 * compute_contour_error(outer, expected_outer)
    is_detected = np.isfinite(errors)
    heights = [measure(contours[is_detected]).outer_height_px for contours in (outer, expected_outer)]
    apertures = [
        measure_aperture(inner, outer)[is_detected],
        measure_aperture(expected_inner, expected_outer)[is_detected],
    ]
    is_open = compute_relative_aperture(expected_inner, expected_outer) > 3 * CLOSED_APERTURE
    return (
        errors[is_detected].mean(),
        100 * np.mean(~(errors <= MAX_ERROR_PERCENT)),
        np.corrcoef(heights)[0, 1],
        np.corrcoef(apertures)[0, 1],
        100 * np.mean(compute_relative_aperture(inner, outer)[is_open] < CLOSED_APERTURE),
        100 * compute_contour_error(expected_outer[0], expected_outer).mean(),
    )


def detect_closures(track, alignment_path):
    """Return, for each word that begins with b or p, whether the lips close before its midpoint."""
    is_closed = compute_relative_aperture(track.inner, track.contours) < CLOSED_APERTURE
    rows = [line.split() for line in alignment_path.read_text().splitlines()]
    spans = [(int(start) // 1000, int(end) // 1000) for start, end, word in rows if word[0] in "bp"]
    return [
        is_closed[max(start - CLOSURE_LEAD_FRAMES, 0) : (start + end) // 2 + 1].any() for start, end in spans
    ]


def score_talker(directory, model):
    scores = []
    closures = []
    for index, (video_path, labels_path) in enumerate(find_labelled_videos(directory).items()):
        alignment_path = video_path.with_suffix(".align")
        if index >= SCORED_CLIP_COUNT and not alignment_path.exists():
            continue
        track = track_video(video_path, model)
        if index < SCORED_CLIP_COUNT:
            scores.append(score_clip(track, labels_path))
        if alignment_path.exists():
            closures += detect_closures(track, alignment_path)
    return np.mean(scores, axis=0), closures


def print_scores(name, scores, closures):
    score_cells = "{:.2f} | {:.1f} | {:.3f} | {:.3f} | {:.1f} | {:.1f}".format(*scores)
    closure_cell = f"{sum(closures)} of {len(closures)}" if closures else ""
    print(f"| {name} | {score_cells} | {closure_cell} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--talkers", nargs="+", default=["clm_webcam", "grid_*"], metavar="PATTERN")
    parser.add_argument(
        "--lessons",
        dest="max_sample_count",
        type=int,
        default=MAX_TRAINING_SAMPLES,
        help="the number of training samples: fewer are faster and less accurate",
    )
    options = parser.parse_args()
    directories = sorted(path for pattern in options.talkers for path in options.data.glob(pattern))
    if len(directories) < 2:
        parser.error(f"{options.data} needs at least two directories matching {' or '.join(options.talkers)}")
    samples = generate_talker_samples(
        [read_examples(directory) for directory in directories], max_count=options.max_sample_count
    )
    print(
        f"| Talker left out | Error | Frames empty or over {MAX_ERROR_PERCENT} % | Height r | Aperture r "
        "| Open frames called closed, % | Frozen contour's error | Closures found |"
    )
    print("|---" * 8 + "|")
    all_scores = []
    all_closures = []
    for index, directory in enumerate(directories):
        model = fit_lip_model(samples[:index] + samples[index + 1 :], f"without {directory.name}")
        scores, closures = score_talker(directory, model)
        print_scores(directory.name, scores, closures)
        all_scores.append(scores)
        all_closures += closures
    print_scores("All", np.mean(all_scores, axis=0), all_closures)
    print(f"Targets: {TARGETS}.")


if __name__ == "__main__":
    main()
