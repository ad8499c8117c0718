"""The tracker's learned step: gradient histograms on a mesh that follows the contour, and a regressor.

The regressor is the sum of a ridge regression and a network of one hidden layer, trained with NumPy.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bilinear_studio.core.linalg import create_gaussian_weights, solve_ridge
from bilinear_studio.lips.contours import POINT_COUNT, Pose
from bilinear_studio.lips.crops import sample_images_at

_MESH_ROWS, _MESH_COLUMNS = 34, 36
_CELL_ROWS, _CELL_COLUMNS = 10, 8
_POOL_ROWS = create_gaussian_weights(np.linspace(1, _MESH_ROWS - 3, _CELL_ROWS), _MESH_ROWS - 1, 1.5)
_POOL_COLUMNS = create_gaussian_weights(
    np.linspace(1.5, _MESH_COLUMNS - 3.5, _CELL_COLUMNS), _MESH_COLUMNS - 1, 2.0
).T.copy()
_CONTRAST_ROWS = create_gaussian_weights(np.arange(_MESH_ROWS - 1), _MESH_ROWS - 1, 4)
_CONTRAST_COLUMNS = create_gaussian_weights(np.arange(_MESH_COLUMNS - 1), _MESH_COLUMNS - 1, 5).T.copy()
_ANGLES = np.arange(8) * np.pi / 4
# Maps the two diagonal differences of 2 × 2 pixels, and their magnitude, to a vote for each orientation.
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.full(8, -0.6)]).astype(np.float32)
# Gradients of luma and of redness below these magnitudes are noise.
_NOISE_FLOOR = np.array([1.0, 1.5], np.float32)[:, None, None]

_NEUTRAL_X = np.linspace(-0.5, 0.5, POINT_COUNT // 2, endpoint=False)
_NEUTRAL_Y = np.cos(np.pi * _NEUTRAL_X) ** 0.8
NEUTRAL_SHAPE = np.concatenate([_NEUTRAL_X - 0.2j * _NEUTRAL_Y, -_NEUTRAL_X + 0.24j * _NEUTRAL_Y]).view(float)
"""The shape [80] for which the mesh is rectangular, and from which detection starts."""

_HIDDEN_UNITS = 128
_TRAINING_BATCH_SIZE = 128
_EPOCHS = 12
_LEARNING_RATE = 3e-3
_DROPOUT = 0.05
_RIDGE = 0.1
_WEIGHT_DECAY = 0.1


@cache
def _get_mesh_matrix(radius: float) -> np.ndarray:
    """Return [43, K]: each point's weight on the displacement of K mesh nodes, then their x, y and 1."""
    x, y = np.meshgrid(np.linspace(-1, 1, _MESH_COLUMNS), np.linspace(-0.85, 0.8, _MESH_ROWS))
    nodes, neutral = radius * (x + 1j * y).ravel(), NEUTRAL_SHAPE.view(complex)

    def evaluate_kernel(points: np.ndarray) -> np.ndarray:
        similarities: np.ndarray = np.exp(-0.5 * (np.abs(neutral[:, None] - points) / 0.35) ** 2)
        return similarities

    weights = np.linalg.solve(evaluate_kernel(neutral) + 0.05 * np.eye(POINT_COUNT), evaluate_kernel(nodes))
    return np.vstack([weights, nodes.real, nodes.imag, np.ones(len(nodes))], dtype=np.float32)


def extract_features(images: np.ndarray, shapes: np.ndarray, pose: Pose, radius: float) -> np.ndarray:
    """Return features [N, F] of `images` [N, 2, S, S], within `radius` mouth widths of `shapes` [N, 80]."""
    count, deviation = len(shapes), shapes - NEUTRAL_SHAPE
    span = pose.span[:, None]
    # One matrix product then deforms, rotates and translates the mesh.
    coefficients = np.hstack([deviation.view(complex) * span, span, 1j * span, pose.centre[:, None]])
    coordinates = np.hstack([coefficients.real, coefficients.imag], dtype=np.float32).reshape(
        2 * count, -1
    ) @ _get_mesh_matrix(radius)
    values = sample_images_at(images, coordinates.reshape(count, 2, -1)).reshape(
        count, 2, _MESH_ROWS, _MESH_COLUMNS
    )

    gradients = np.empty((count, 2, 3, _MESH_ROWS - 1, _MESH_COLUMNS - 1), np.float32)
    diagonal = np.subtract(values[..., 1:, 1:], values[..., :-1, :-1], out=gradients[:, :, 0])
    antidiagonal = np.subtract(values[..., 1:, :-1], values[..., :-1, 1:], out=gradients[:, :, 1])
    magnitudes = np.sqrt(diagonal * diagonal + antidiagonal * antidiagonal, out=gradients[:, :, 2])
    gradients /= (_CONTRAST_ROWS @ magnitudes @ _CONTRAST_COLUMNS + _NOISE_FLOOR)[:, :, None]
    votes = _DIRECTIONS @ gradients.reshape(count, 2, 3, -1)
    votes.clip(0, np.inf, out=votes)
    cells = _POOL_ROWS @ (votes.reshape(-1, _MESH_COLUMNS - 1) @ _POOL_COLUMNS).reshape(
        -1, _MESH_ROWS - 1, _CELL_COLUMNS
    )
    return np.concatenate([np.sqrt(cells).reshape(count, -1), deviation], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Regression:
    """Linear weights `direct`, plus a network with H rectified units, from F features to K outputs."""

    direct: np.ndarray
    """[F, K]"""
    hidden: np.ndarray
    """[F, H]"""
    hidden_bias: np.ndarray
    """[H]"""
    output: np.ndarray
    """[H, K]"""
    output_bias: np.ndarray
    """[K]"""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Return predictions [N, K] for `features` [N, F]."""
        activations = np.maximum(features @ self.hidden + self.hidden_bias, 0)
        predictions: np.ndarray = features @ self.direct + activations @ self.output + self.output_bias
        return predictions


def fit_regression(
    features: np.ndarray, targets: np.ndarray, rng: np.random.Generator, *, ridge_weight: float
) -> Regression:
    """Fit `targets` [N, K] to float32 `features` [N, F] by ridge regression and by a network.

    Their errors on new talkers differ, so their mean, weighted by `ridge_weight`, is better than either.
    """
    mean, scale = features.mean(axis=0), 2 * float(features.std(axis=0).mean()) + 1e-9
    target_mean, target_scale = targets.mean(axis=0), float(targets.std(axis=0).mean()) + 1e-9
    inputs = (features - mean) / scale
    outputs = ((targets - target_mean) / target_scale).astype(np.float32)
    direct = solve_ridge(inputs.T @ inputs, inputs.T @ outputs, _RIDGE) * ridge_weight * target_scale / scale
    hidden, hidden_bias, output, output_bias = _train_network(inputs, outputs, rng)
    gain = (1 - ridge_weight) * target_scale
    return Regression(
        direct,
        hidden / scale,
        hidden_bias - mean @ hidden / scale,
        output * gain,
        (output_bias * gain + target_mean - mean @ direct).astype(np.float32),
    )


def _train_network(inputs: np.ndarray, outputs: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Train by Adam, with dropout and a pseudo-Huber loss."""
    weights = [
        rng.standard_normal((inputs.shape[1], _HIDDEN_UNITS), np.float32) * 0.3 / inputs.shape[1] ** 0.5,
        np.full(_HIDDEN_UNITS, 0.2, np.float32),
        np.zeros((_HIDDEN_UNITS, outputs.shape[1]), np.float32),
        np.zeros(outputs.shape[1], np.float32),
    ]
    momenta, second_moments = [np.zeros_like(w) for w in weights], [np.zeros_like(w[:1]) for w in weights]
    steps = _EPOCHS * len(inputs) // _TRAINING_BATCH_SIZE + 1
    dropout_masks = (rng.random((8 * _TRAINING_BATCH_SIZE, inputs.shape[1])) > _DROPOUT) / np.float32(
        1 - _DROPOUT
    )
    for step in range(steps):
        batch, mask_offset = (
            rng.integers(len(inputs), size=_TRAINING_BATCH_SIZE),
            rng.integers(7 * _TRAINING_BATCH_SIZE),
        )
        gradients = _compute_gradients(
            weights,
            inputs[batch] * dropout_masks[mask_offset : mask_offset + _TRAINING_BATCH_SIZE],
            outputs[batch],
        )
        rate = _LEARNING_RATE * min(1, (step + 1) / 30) * (1 - step / steps)
        for weight, gradient, momentum, second_moment in zip(
            weights, gradients, momenta, second_moments, strict=True
        ):
            # One second moment per unit, not per weight, is as accurate here and much faster.
            second_moment += 0.02 * (
                np.einsum("i...,i...", gradient, gradient) / len(gradient) - second_moment
            )
            gradient *= 0.1 * rate / (np.sqrt(second_moment / (1 - 0.98 ** (step + 1))) + 1e-8)
            momentum *= 0.9
            momentum += gradient
            weight *= 1 - _WEIGHT_DECAY * rate
            weight -= momentum
    return weights


def _compute_gradients(
    weights: list[np.ndarray], inputs: np.ndarray, outputs: np.ndarray
) -> list[np.ndarray]:
    hidden, hidden_bias, output, output_bias = weights
    activations = np.maximum(inputs @ hidden + hidden_bias, 0)
    error = activations @ output + output_bias - outputs
    error /= np.sqrt((error**2).mean(axis=1, keepdims=True) + 0.1)
    hidden_gradient = error @ output.T * (activations > 0)
    return [inputs.T @ hidden_gradient, hidden_gradient.sum(axis=0), activations.T @ error, error.sum(axis=0)]
