import numpy as np

from bilinear_studio.lips.regression import fit_regression


def test_fit_regression_fits_linear_target_by_ridge_and_nonlinear_by_network():
    rng = np.random.default_rng(0)
    features = rng.normal(3, 1, (6000, 4)).astype(np.float32)
    line, bend = features @ [[2], [0], [-1], [0]] + 5, np.abs(features[:, :1] - 3)

    def compute_unexplained_variance(targets, ridge_weight):
        fitted = fit_regression(features, targets, rng, ridge_weight=ridge_weight)
        return ((fitted(features) - targets) ** 2).mean() / targets.var()

    assert compute_unexplained_variance(line, 1) < 0.02
    assert compute_unexplained_variance(bend, 0) < 0.05 < 0.9 < compute_unexplained_variance(bend, 1)
