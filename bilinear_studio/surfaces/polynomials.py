"""Monomials of a patch's local coordinates, in order of increasing degree: 1, u, v, uu, uv, vv, uuu..."""

from functools import cache
from itertools import combinations_with_replacement, count, islice

import numpy as np


@cache
def get_monomial_recurrence(dimension: int, term_count: int) -> np.ndarray:
    """Return rows (parent, axis) [T, 2]: each monomial but the first is its parent times that coordinate."""
    monomials = (
        factors for degree in count() for factors in combinations_with_replacement(range(dimension), degree)
    )
    indices = {factors: index for index, factors in enumerate(islice(monomials, term_count))}
    return np.array([(indices[factors[:-1]], factors[-1]) if factors else (0, 0) for factors in indices])


@cache
def get_monomial_exponents(dimension: int, term_count: int) -> np.ndarray:
    """Return the exponent [T, d] of each coordinate in each monomial."""
    exponents = np.zeros((term_count, dimension), int)
    for term, (parent, axis) in enumerate(get_monomial_recurrence(dimension, term_count)[1:], 1):
        exponents[term] = exponents[parent]
        exponents[term, axis] += 1
    return exponents


def evaluate_monomials(coordinates: np.ndarray, term_count: int) -> np.ndarray:
    """Return the first `term_count` monomials [..., T] at `coordinates` [..., d]."""
    values = np.ones((term_count, *coordinates.shape[:-1]))
    for term, (parent, axis) in enumerate(get_monomial_recurrence(coordinates.shape[-1], term_count)[1:], 1):
        values[term] = values[parent] * coordinates[..., axis]
    return np.moveaxis(values, 0, -1)


def differentiate_monomials(coordinates: np.ndarray, term_count: int) -> np.ndarray:
    """Return the partial derivatives [N, d, T] of the monomials at `coordinates` [N, d]."""
    dimension = coordinates.shape[-1]
    exponents = get_monomial_exponents(dimension, term_count)
    reduced_exponents = np.maximum(exponents - np.eye(dimension, dtype=int)[:, None], 0)
    derivatives: np.ndarray = exponents.T * (coordinates[:, None, None] ** reduced_exponents).prod(axis=-1)
    return derivatives
