"""The projection from D-dimensional data to pixels: data -> two or three normalized axes -> screen."""

from dataclasses import dataclass

import numpy as np

from bilinear_studio.core.linalg import compute_principal_axes
from bilinear_studio.documents.surfaces.state import MAX_STATISTICS_SAMPLES, subsample_rows

_DEPTH_BUFFER_SIZE = 40
_DEPTH_CELLS_PER_UNIT = 12
_OCCLUSION_DEPTH = 0.22  # In normalized units.


@dataclass(frozen=True, eq=False)
class ViewBasis:
    """The displayed axes, normalized so that the samples lie within about one unit of the origin.

    Attributes:
        centre: The data point at the origin, shape [D].
        matrix: From data offsets to normalized coordinates, shape [D, 3]. In 2-D its last column is zero.
        names: The label of each axis.
        axes: As in `SurfacesState.axes`.
    """

    centre: np.ndarray
    matrix: np.ndarray
    names: tuple[str, ...]
    axes: tuple[int, ...]

    @property
    def is_3d(self) -> bool:
        return len(self.axes) == 3

    def normalize_points(self, points: np.ndarray) -> np.ndarray:
        """Map `points` [..., D] to normalized coordinates [..., 3]."""
        coordinates: np.ndarray = (points - self.centre) @ self.matrix
        return coordinates


def fit_view_basis(
    points: np.ndarray, columns: tuple[str, ...], axes: tuple[int, ...], units: np.ndarray
) -> ViewBasis:
    """Return the basis that shows `points` [N, D], measured in `units` [D], on `axes`."""
    column_count = len(columns)
    if len(points) < 2:
        points = np.outer([-1, 1], np.ones(column_count))
    points = subsample_rows(points, MAX_STATISTICS_SAMPLES)
    mean = points.mean(axis=0)
    offsets = (points - mean) / units
    directions = _compute_directions(offsets, axes)
    coordinates = offsets @ directions.T
    midpoint = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    radius = np.linalg.norm(coordinates - midpoint, axis=1).max() or 1.0
    return ViewBasis(
        centre=mean + midpoint @ np.linalg.pinv(directions.T) * units,
        matrix=np.pad((directions / units).T / radius, ((0, 0), (0, 3 - len(axes)))),
        names=tuple(columns[axis] if axis >= 0 else f"PC {-axis}" for axis in axes),
        axes=axes,
    )


def _compute_directions(offsets: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """Return the unit vector [len(axes), D] of each axis, for zero-mean samples `offsets` [N, D]."""
    directions = np.equal.outer(axes, np.arange(offsets.shape[1])).astype(float)
    if (principal_count := -min(axes)) > 0:
        # Rows of zeros change no principal axis, and ensure that there are `principal_count` of them.
        padded = np.pad(offsets, ((0, max(principal_count - len(offsets), 0)), (0, 0)))
        principal_axes = compute_principal_axes(padded, principal_count)
        for position, axis in enumerate(axes):
            if axis < 0:
                directions[position] = principal_axes[-axis - 1]
    return directions


@dataclass
class Camera:
    """The user's viewpoint. `yaw` and `pitch` are in radians, and `pan` is in pixels."""

    yaw: float = -0.6
    pitch: float = 0.6
    zoom: float = 1.0
    pan: tuple[float, float] = (0.0, 0.0)

    def rotate_by(self, yaw_change: float, pitch_change: float) -> None:
        self.yaw += yaw_change
        self.pitch = float(np.clip(self.pitch + pitch_change, -np.pi / 2, np.pi / 2))

    def compute_rotation(self, is_3d: bool) -> np.ndarray:
        """Return the matrix [3, 3] from normalized axes to (right, down, depth). In 3-D, axis 2 points up."""
        if not is_3d:
            return np.diag([1.0, -1.0, 1.0])
        cos_yaw = np.cos(self.yaw)
        sin_yaw = np.sin(self.yaw)
        cos_pitch = np.cos(self.pitch)
        sin_pitch = np.sin(self.pitch)
        return np.array(
            [
                [cos_yaw, -sin_yaw, 0],
                [-sin_yaw * sin_pitch, -cos_yaw * sin_pitch, -cos_pitch],
                [-sin_yaw * cos_pitch, -cos_yaw * cos_pitch, sin_pitch],
            ]
        ).T


@dataclass(frozen=True, eq=False)
class ViewProjection:
    """The map from data to pixels (x, y, depth). Depth increases towards the viewer.

    Attributes:
        basis: The map from data to normalized coordinates.
        matrix: From normalized coordinates to pixel offsets, shape [3, 3].
        origin: The pixel of `basis.centre`, shape [3].
        occluders: Pixels [M, 3] that cover the opaque surfaces, if there are any.
    """

    basis: ViewBasis
    matrix: np.ndarray
    origin: np.ndarray
    occluders: np.ndarray | None = None

    @property
    def pixels_per_unit(self) -> float:
        return float(np.linalg.norm(self.matrix[0]))

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Map `points` [..., D] to pixels [..., 3]."""
        pixels: np.ndarray = self.basis.normalize_points(points) @ self.matrix + self.origin
        return pixels

    def project_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Map differences of points [..., D] to differences of pixels [..., 3]."""
        offsets: np.ndarray = vectors @ (self.basis.matrix @ self.matrix)
        return offsets

    def compute_occlusion_mask(self, pixels: np.ndarray) -> np.ndarray:
        """Return which of `pixels` [N, 3] lie well behind `occluders`, by a coarse depth buffer."""
        assert self.occluders is not None
        depth_buffer = np.full((_DEPTH_BUFFER_SIZE, _DEPTH_BUFFER_SIZE), -np.inf)
        np.maximum.at(depth_buffer, self._get_depth_cells(self.occluders), self.occluders[:, 2])
        front_depths = depth_buffer[self._get_depth_cells(pixels)]
        mask: np.ndarray = pixels[:, 2] < front_depths - _OCCLUSION_DEPTH * self.pixels_per_unit
        return mask

    def unproject_position(
        self, position: np.ndarray, reference_points: np.ndarray, depth_offset: float = 0.0
    ) -> np.ndarray:
        """Return a data point [D] that projects to the pixel `position` [2].

        The coordinates that `position` leaves open are those of the frontmost `reference_points` [M, D] near
        it, moved towards the viewer by `depth_offset` normalized units.
        """
        unit = self.pixels_per_unit
        reference = self.basis.centre
        if len(reference_points):
            pixels = self.project_points(reference_points)
            distances = np.linalg.norm(pixels[:, :2] - position, axis=1)
            is_near = distances < distances.min() + 0.05 * unit
            is_front = is_near & (pixels[:, 2] > pixels[is_near, 2].max() - 0.25 * unit)
            weights = np.exp(-(((distances[is_front] - distances[is_front].min()) / (0.03 * unit)) ** 2))
            reference = weights @ reference_points[is_front] / weights.sum()
        pixel_offset = np.append(position - self.project_points(reference)[:2], depth_offset * unit)
        point: np.ndarray = reference + pixel_offset @ np.linalg.pinv(self.basis.matrix @ self.matrix)
        return point

    def _get_depth_cells(self, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
        coordinates = (pixels - self.origin)[:, :2] / self.pixels_per_unit
        cells = coordinates * _DEPTH_CELLS_PER_UNIT + _DEPTH_BUFFER_SIZE / 2
        return tuple(cells.clip(0, _DEPTH_BUFFER_SIZE - 1).astype(int).T)
