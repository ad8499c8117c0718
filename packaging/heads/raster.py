"""Depth-buffered drawing. Points are (column, row, depth), and a larger depth is nearer."""

import numpy as np
from numba import njit


@njit(fastmath=True)
def draw_triangles(
    points: np.ndarray, faces: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the depth [H, W] and the visible face [H, W], which is -1 for none. Back faces are culled."""
    depth = np.full((height, width), -1e9, np.float32)
    visible_indices = np.full((height, width), -1, np.int32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
        cx, cy = points[c, 0], points[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area > -1e-9:
            continue
        left, right = max(int(min(ax, bx, cx)) + 1, 0), min(int(max(ax, bx, cx)) + 1, width)
        for y in range(max(int(min(ay, by, cy)) + 1, 0), min(int(max(ay, by, cy)) + 1, height)):
            for x in range(left, right):
                u = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                v = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                if u >= -1e-6 and v >= -1e-6 and u + v <= 1 + 1e-6:
                    z = (1 - u - v) * points[a, 2] + u * points[b, 2] + v * points[c, 2]
                    if z > depth[y, x]:
                        depth[y, x], visible_indices[y, x] = z, face
    return depth, visible_indices


@njit(fastmath=True)
def draw_strands(strands: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Draw lines [S, K, 3] into `depth`. Return the flat index of the visible knot [H, W], or -1."""
    height, width = depth.shape
    visible_indices = np.full((height, width), -1, np.int32)
    count, knots, _ = strands.shape
    for strand in range(count):
        for knot in range(knots - 1):
            a, b = strands[strand, knot], strands[strand, knot + 1]
            steps = int(max(abs(b[0] - a[0]), abs(b[1] - a[1]))) + 1
            for step in range(steps):
                t = step / steps
                x, y = round(a[0] + t * (b[0] - a[0])), round(a[1] + t * (b[1] - a[1]))
                z = a[2] + t * (b[2] - a[2])
                if 0 <= x < width and 0 <= y < height and z > depth[y, x]:
                    depth[y, x], visible_indices[y, x] = z, strand * knots + knot + round(t)
    return visible_indices


def compute_barycentric_weights(corners: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The weights [N, 3] of each triangle's corners [N, 3, 2] at its pixel [N, 2]."""
    offsets = corners - pixels[:, None]
    after, before = np.roll(offsets, -1, 1), np.roll(offsets, 1, 1)
    areas = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
    return areas / areas.sum(1, keepdims=True)
