"""Moving one point of a contour, with a plausible displacement of the others."""

from collections.abc import Iterable

import numpy as np

from bilinear_studio.lips.contours import POINT_COUNT, RIGHT_CORNER, denormalize_contours, normalize_contours
from bilinear_studio.surfaces.surface import Surface

# Prior standard deviations of an outer contour's displacement, in mouth widths.
_TRANSLATION_SIGMA = 0.025
_ROTATION_SCALE_SIGMA = 0.04
_OFF_SURFACE_SIGMA = 0.006
_OFF_SURFACE_CORRELATION_POINTS = 2.5
_INNER_FALLOFF_POINTS = 3.0
_CONTACT_DISTANCE = 0.03  # In mouth widths. The pointer cannot distinguish points this close.

_POINT_INDICES = np.arange(POINT_COUNT)
_OPPOSITE_INDICES = -_POINT_INDICES % POINT_COUNT
# −1 on the upper lip, 1 on the lower, and 0 at the corners.
_LIP_SIGNS = np.sign(_POINT_INDICES - RIGHT_CORNER) * (_POINT_INDICES > 0)
# [40, 40]: the number of steps between two points, the shorter way round the contour.
_CYCLIC_DISTANCES = np.abs(
    (_POINT_INDICES[:, None] - _POINT_INDICES + RIGHT_CORNER) % POINT_COUNT - RIGHT_CORNER
)
_OFF_SURFACE_COVARIANCE = _OFF_SURFACE_SIGMA**2 * np.kron(
    np.exp(-0.5 * (_CYCLIC_DISTANCES / _OFF_SURFACE_CORRELATION_POINTS) ** 2) + 0.01 * np.eye(POINT_COUNT),
    np.eye(2),
)


def drag_along_surface(
    contour: np.ndarray,
    point: int,
    target: np.ndarray,
    surface: Surface,
    pixel_aspect: float = 1.0,
    held: Iterable[int] = (),
) -> np.ndarray:
    """Move one point of an outer contour, and the others by their conditional mean displacement.

    The covariance of displacements comes from the patches near the contour.

    Args:
        contour: The contour before the drag began, in stored pixels, shape [40, 2].
        point: The index of the point to move.
        target: Its new position (x, y).
        surface: The lip surface, `LipModel.surface`.
        pixel_aspect: A stored pixel's width over its height.
        held: The indices of points that must not move.

    Returns:
        The new contour, shape [40, 2].
    """
    shape, pose = normalize_contours(contour, pixel_aspect)
    (patches,), (weights,) = surface.influence(shape[None])
    surface_modes = surface.axes[patches] * (surface.spreads[patches] * np.sqrt(weights[:, None]))[..., None]
    translation = _TRANSLATION_SIGMA * np.ones(POINT_COUNT, complex)
    scaling = _ROTATION_SCALE_SIGMA * shape.view(complex)
    pose_modes = np.array([translation, 1j * translation, scaling, 1j * scaling]).view(float)
    modes = np.concatenate([surface_modes.reshape(-1, 2 * POINT_COUNT), pose_modes])
    covariance = modes.T @ modes + _OFF_SURFACE_COVARIANCE

    # The antipodal point is fixed too, so that correcting one corner or lip does not displace the other.
    antipode = (point + POINT_COUNT // 2) % POINT_COUNT
    constrained = np.array([point, *sorted({*held, antipode} - {point})])
    columns = (2 * constrained[:, None] + (0, 1)).ravel()
    constraints = np.zeros(len(constrained), complex)
    constraints[0] = (np.asarray(target) - contour[point]) @ (pixel_aspect, 1j) / pose.span
    multipliers = np.linalg.solve(covariance[np.ix_(columns, columns)], constraints.view(float))
    return denormalize_contours(shape + covariance[:, columns] @ multipliers, pose, pixel_aspect)


def drag_inner_contour(
    inner: np.ndarray, point: int, target: np.ndarray, single_point: bool = False
) -> np.ndarray:
    """Return `inner` [40, 2] with `point` at `target` (x, y). Its neighbours follow, unless `single_point`.

    A lip stops where it meets the other. If they touch already, the drag opens them, whichever lip `point`
    is on. The lip surface does not model the inner contour.
    """
    span = inner[RIGHT_CORNER] - inner[0]
    width = np.hypot(*span) + 1e-9
    down = np.array([-span[1], span[0]]) / width
    displacement = target - inner[point]
    lips_touch = abs((inner[point] - inner[_OPPOSITE_INDICES[point]]) @ down) < _CONTACT_DISTANCE * width
    if lips_touch and _LIP_SIGNS[point] * displacement @ down < 0:
        point = _OPPOSITE_INDICES[point]
    distances = _CYCLIC_DISTANCES[point]
    weights = distances == 0 if single_point else np.exp(-0.5 * (distances / _INNER_FALLOFF_POINTS) ** 2)
    is_same_lip = _LIP_SIGNS[point] == _LIP_SIGNS
    is_corner = not _LIP_SIGNS[point]
    moved: np.ndarray = inner + np.outer(weights if is_corner else weights * is_same_lip, displacement)
    if not is_corner:
        openings = _LIP_SIGNS * ((moved - moved[_OPPOSITE_INDICES]) @ down)
        overlaps = np.minimum(openings, 0) * is_same_lip * (weights > 0)
        moved -= np.outer(_LIP_SIGNS * overlaps, down)
    return moved
