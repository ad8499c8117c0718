"""Shapes with exact nearest points. Each draws random points on itself, and a unit normal at each."""

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio import learn_surface


def create_parametric_shape(formula, draw):
    def shape(rng, count):
        parameters = draw(rng, count)
        perturbations = 1e-6 * np.eye(parameters.shape[1])
        jacobians = np.stack(
            [formula(*(parameters + n).T) - formula(*(parameters - n).T) for n in perturbations], axis=-1
        )
        points = formula(*parameters.T)
        offsets = rng.normal(size=points.shape)
        offsets -= np.matvec(jacobians @ np.linalg.pinv(jacobians, rtol=1e-6), offsets)
        return points, offsets / np.linalg.norm(offsets, axis=1, keepdims=True)

    return shape


def create_box_sampler(dimension, half):
    return lambda rng, count: rng.uniform(-half, half, (count, dimension))


def create_ellipsoid(*radii):
    return create_parametric_shape(
        lambda *x: np.transpose(x / np.linalg.norm(x, axis=0)) * radii,
        lambda rng, count: rng.normal(size=(count, len(radii))),
    )


def embed_shape(shape, size):
    def draw_embedded(rng, count):
        points, offsets = shape(rng, count)
        basis = np.linalg.qr(np.random.default_rng(0).normal(size=(size, points.shape[1]))).Q.T
        return points @ basis, offsets @ basis

    return draw_embedded


def draw_two_spheres(rng, count):
    points, offsets = sphere(rng, count)
    return points + np.outer(rng.integers(0, 2, count), [3, 0, 0]), offsets


sphere = create_ellipsoid(1, 1, 1)
torus = create_parametric_shape(
    lambda u, v: np.c_[(2 + 0.8 * np.cos(v)) * np.cos(u), (2 + 0.8 * np.cos(v)) * np.sin(u), 0.8 * np.sin(v)],
    create_box_sampler(2, np.pi),
)
sheet = create_parametric_shape(
    lambda u, v: np.c_[u, v, 0.4 * np.sin(2 * u) * np.cos(1.5 * v)], create_box_sampler(2, 2)
)
helix = create_parametric_shape(lambda u: np.c_[np.cos(u), np.sin(u), 0.2 * u], create_box_sampler(1, 6))
ring_pair = create_parametric_shape(
    lambda u, v: np.c_[np.cos(u), np.sin(u), np.cos(v), np.sin(v)], create_box_sampler(2, np.pi)
)

# Name: shape, dimension, samples, noise, fraction of outliers.
CASES = {
    "sphere": (sphere, 2, 50, 0, 0),
    "noisy torus": (torus, 2, 600, 0.01, 0),
    "torus with outliers": (torus, 2, 600, 0.01, 0.02),
    "ellipsoid": (create_ellipsoid(1.5, 1, 0.7), 2, 100, 0, 0),
    "open wavy sheet": (sheet, 2, 300, 0, 0),
    "noisy wavy sheet": (sheet, 2, 400, 0.005, 0),
    "helix": (helix, 1, 100, 0.001, 0),
    "ellipse": (create_ellipsoid(1.5, 1), 1, 40, 0, 0),
    "two spheres": (draw_two_spheres, 2, 200, 0.002, 0),
    "3-sphere": (create_ellipsoid(1, 1, 1, 1), 3, 300, 0.005, 0),
    "4-sphere": (create_ellipsoid(1, 1, 1, 1, 1), 4, 600, 0, 0),
    "torus in 4 columns": (ring_pair, 2, 400, 0.005, 0),
    "sphere in 20 columns": (embed_shape(sphere, 20), 2, 150, 0.001, 0),
}


def evaluate_case(name, seed, **options):
    """Return the learned surface, and the ratio of the nearest sample's squared error to the surface's."""
    shape, _, count, noise, outlier_fraction = CASES[name]
    rng = np.random.default_rng(seed)
    samples = shape(rng, count)[0]
    samples += noise * rng.normal(size=samples.shape)
    outliers = rng.uniform(
        samples.min(axis=0), samples.max(axis=0), (round(outlier_fraction * count), samples.shape[1])
    )
    surface = learn_surface(np.vstack([samples, outliers]), **options)
    expected, offsets = shape(rng, 1000)
    queries = expected + offsets * rng.uniform(-0.15, 0.15, (1000, 1))
    nearest = samples[KDTree(samples).query(queries)[1]]
    return surface, ((nearest - expected) ** 2).sum() / ((surface.project(queries) - expected) ** 2).sum()


def sample_shape(shape, count, seed=0):
    return shape(np.random.default_rng(seed), count)[0]
