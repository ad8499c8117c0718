"""Lip tracking's speed on the demo video against MediaPipe Face Mesh, and its memory on a long video."""

import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from bilinear_studio import Video, shipped_lip_model, track
from bilinear_studio.io.resources import get_resource_path
from tests.benchmarks.measurement import STUDIO_EXECUTABLE, measure_command
from tests.benchmarks.report import TargetRow
from tests.clips import write_clip

DEMO_PATH = get_resource_path("demos/cap13_edit2.mp4")
RUN_COUNT = 3
LONG_VIDEO_MINUTES = 60

# Writes the landmarks of every frame, and then the mean seconds per frame, excluding the first.
FACE_MESH_SCRIPT = """
import sys, time, cv2, mediapipe
mesh = mediapipe.solutions.face_mesh.FaceMesh()
video = cv2.VideoCapture(sys.argv[1])
durations = []
lip_indices = sorted({index for edge in mediapipe.solutions.face_mesh.FACEMESH_LIPS for index in edge})
with open(sys.argv[2], "w") as file:
    while (frame := video.read()[1]) is not None:
        rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        start = time.perf_counter()
        faces = mesh.process(rgb).multi_face_landmarks or []
        durations.append(time.perf_counter() - start)
        print(*((face.landmark[i].x, face.landmark[i].y) for face in faces for i in lip_indices), file=file)
    print(sum(durations[1:]) / len(durations[1:]), file=file)
"""


def read_demo_frames():
    with Video(DEMO_PATH) as video:
        return [frame for _, frame in video.frames()]


def measure_track_command(video_path, directory):
    output_directory = tempfile.mkdtemp(dir=directory)
    return measure_command(STUDIO_EXECUTABLE, "lips", "track", video_path, "-o", output_directory)


def time_face_mesh(peer_python, directory):
    """Return Face Mesh's seconds per frame, and for the whole script."""
    output_path = Path(directory, "landmarks.txt")
    seconds = measure_command(peer_python, "-c", FACE_MESH_SCRIPT, DEMO_PATH, output_path).seconds
    return float(output_path.read_text().split()[-1]), seconds


def time_tracker(frames):
    """Return the mean seconds per frame, excluding the first."""
    detections = track(frames, shipped_lip_model())
    next(detections)
    start = time.perf_counter()
    frame_count = sum(1 for _ in detections)
    return (time.perf_counter() - start) / frame_count


def write_long_video(frames, minutes, directory):
    """Loop `frames` forwards and backwards for `minutes`, by repeating packets that are encoded once."""
    loop_path = write_clip(directory / "loop.mp4", frames + frames[::-1], options={"bf": "0"})
    path = directory / "long.mp4"
    with av.open(str(loop_path)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
        time_base = 1 / source.streams.video[0].average_rate
        for index, (data, is_keyframe) in enumerate(islice(cycle(packets), round(60 * minutes / time_base))):
            packet = av.Packet(data)
            packet.stream = stream
            packet.is_keyframe = is_keyframe
            packet.time_base = time_base
            packet.pts = packet.dts = index
            target.mux(packet)
    return path


def measure_tracking_speed(peer_python):
    """`peer_python` is an interpreter with mediapipe 0.10.14, or None."""
    frames = read_demo_frames()
    timings = []
    baseline_timings = []
    with tempfile.TemporaryDirectory() as directory:
        for _ in range(RUN_COUNT):
            timings.append((time_tracker(frames), measure_track_command(DEMO_PATH, directory).seconds))
            if peer_python:
                baseline_timings.append(time_face_mesh(peer_python, directory))
    frame_seconds, command_seconds = np.min(timings, axis=0)
    frame_baseline, command_baseline = np.min(baseline_timings, axis=0) if peer_python else (None, None)
    yield TargetRow("Lip tracking, a frame", frame_seconds, frame_baseline, "Face Mesh", min_speedup=5)
    yield TargetRow(
        "Lip tracking, the whole command", command_seconds, command_baseline, "Face Mesh", min_speedup=3
    )


def measure_long_video_memory(minutes=LONG_VIDEO_MINUTES):
    with tempfile.TemporaryDirectory() as directory:
        video_path = write_long_video(read_demo_frames()[:75], minutes, Path(directory))
        cost = measure_track_command(video_path, directory)
    description = f"Lip tracking, memory for {minutes:g} minutes"
    yield TargetRow(description, cost.megabytes, max_value=500, value_format="{:.0f} MB")
