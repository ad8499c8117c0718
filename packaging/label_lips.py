"""Model-label videos for `bilinear-studio lips train`: write NAME.csv beside each NAME.mp4.

MediaPipe is no part of the studio, so this runs in an environment of its own:

    uv run packaging/label_lips.py VIDEO...
"""

# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["av>=14.1", "mediapipe==0.10.14", "numpy", "scipy"]
# ///

import argparse
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh
from scipy.interpolate import CubicSpline

# Face Mesh's landmarks along the lips' outer edges, then the inner, from the image-left corner to the right.
EDGES = (
    (61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291),
    (61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291),
    (78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308),
    (78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308),
)
COLUMNS = [f"{edge}{axis}{point}" for edge in ("", "inner_") for point in range(40) for axis in "xy"]


def resample_lip_edge(landmarks: np.ndarray) -> np.ndarray:
    """21 points [21, 2], evenly spaced along a cubic spline through one lip's landmarks."""
    knots = compute_arc_lengths(landmarks)
    curve = CubicSpline(knots, landmarks)(np.linspace(0, knots[-1], 200))
    lengths = compute_arc_lengths(curve)
    return np.column_stack([np.interp(np.linspace(0, lengths[-1], 21), lengths, axis) for axis in curve.T])


def compute_arc_lengths(points: np.ndarray) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())


def find_lips(mesh: FaceMesh, image: np.ndarray) -> np.ndarray:
    """The lips' edges [4, 21, 2] in pixels with centres at integers, or NaN."""
    faces = mesh.process(np.ascontiguousarray(image)).multi_face_landmarks
    if not faces:
        return np.full((4, 21, 2), np.nan)
    points = np.array([(mark.x, mark.y) for mark in faces[0].landmark]) * image.shape[1::-1] - 0.5
    return np.array([resample_lip_edge(points[list(edge)]) for edge in EDGES])


def label_video(video: Path) -> Iterator[np.ndarray]:
    """Each frame's outer and inner contour [80, 2]: the mean of the image's and its mirror image's."""
    with (
        av.open(str(video.absolute())) as container,
        FaceMesh(refine_landmarks=True) as mesh,
        FaceMesh(refine_landmarks=True) as mirror_mesh,
    ):
        for frame in container.decode(video=0):
            image = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
            mirrored = find_lips(mirror_mesh, image[:, ::-1])[:, ::-1] * (-1, 1) + (image.shape[1] - 1, 0)
            upper, lower, inner_upper, inner_lower = (find_lips(mesh, image) + mirrored) / 2
            yield np.concatenate([upper, lower[-2:0:-1], inner_upper, inner_lower[-2:0:-1]])


def main() -> None:
    parser = argparse.ArgumentParser(description="Write model-labelled lip contours beside each video.")
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO")
    for video in parser.parse_args().videos:
        table = video.with_suffix(".csv")
        if table.exists():
            print(f"{table} exists, and is left as it is.")
            continue
        rows = [[frame, *contour.ravel()] for frame, contour in enumerate(label_video(video))]
        np.savetxt(
            table, rows, ["%d"] + ["%.2f"] * 160, ",", header=",".join(["frame", *COLUMNS]), comments=""
        )
        print(f"Wrote {table}")


if __name__ == "__main__":
    main()
