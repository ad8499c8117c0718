"""Bends each head towards the average one, so that mixtures of their images show no double edges."""

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from .mesh import Head

# Positions on the unmorphed head, mirrored in x, and the fraction of a person's difference removed there.
_LANDMARKS = (
    (1.0, [(3.1, 0, 0), (0, -6.6, 3)]),
    (0.9, [(2.4, -6.6, 2), (0, -4.5, 3.2), (3, 2, 2.2), (1.6, 0, 1.2), (4.6, 0, 0.7)]),
    (0.5, [(1.7, -3.9, 2.4), (0, -3.3, 4.3)]),
    (0.88, [(0, -11, 1.2), (3, -10.2, -0.5), (5.3, -8, -4), (6.6, -4, -4.5)]),
    (0.95, [(8.5, 0, -8.3), (7.2, -4.4, -7), (7.3, 0, -6), (8.4, -2, -8.6), (7.4, 4, -7), (5, 10, -7)]),
    (0.95, [(0, 12, -7), (0, 7.5, 1.3), (5, 6, -0.5), (0, 3, -16.5)]),
    (0.96, [(4.5, -9, -9), (4.5, -13, -10), (0, -14, -5.5), (9, -17, -11), (0, -20, -5), (15, -20, -11)]),
)


def align_heads(head: Head, bodies: np.ndarray) -> np.ndarray:
    """The morphed bodies [P, V, 3], moved to the origin and warped until their landmarks nearly meet."""
    weights = {
        (side * x, y, z): weight
        for weight, positions in _LANDMARKS
        for x, y, z in positions
        for side in (-1, 1)
    }
    candidates = np.concatenate(
        [head.get_group_vertices(name) for name in ("body", "joint-l-eye", "joint-r-eye")]
    )
    landmark_vertices = candidates[KDTree(head.body.points[candidates]).query(list(weights), k=8)[1]]
    eye = head.get_group_vertices("joint-l-eye")
    bodies = bodies - bodies[:, eye].mean(1, keepdims=True) * [0, 1, 1]
    landmarks = bodies[:, landmark_vertices].mean(2)
    displacements = (landmarks.mean(0) - landmarks) * np.array(list(weights.values()))[:, None]
    return np.array(
        [
            body + RBFInterpolator(source_landmarks, displacement, kernel="linear", degree=1)(body)
            for body, source_landmarks, displacement in zip(bodies, landmarks, displacements, strict=True)
        ]
    )
