"""A fitted model with the precomputed data that its views need, and its basis as a table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bilinear_studio.bilinear.mixing import Mixer
from bilinear_studio.bilinear.model import Model, Point

THUMBNAIL_SIDE = 112


class ModelRenderer:
    """Construct it on a worker thread, since that makes a full pass over the basis.

    Attributes:
        model: The fitted model.
        thumbnail_model: `model` with subsampled basis images. For a table, `model` itself.
        mixer: Renders `model` at full size.
        value_range: For a table, the minimum and maximum over all cells.
        mean_observation: For a table, the mean [K] of all cells. Empty for images.
    """

    def __init__(self, model: Model, initial_point: Point) -> None:
        """`initial_point` primes the cache of `mixer`."""
        self.model = model
        self.thumbnail_model = model
        self.mixer = Mixer(model)
        self.mixer.render(initial_point)
        self.value_range = (0.0, 1.0)
        self.mean_observation = np.empty(0)
        if shape := model.layout.picture_shape:
            step = max(1, max(shape[:2]) // THUMBNAIL_SIDE)
            pixel_indices = np.arange(model.basis.shape[-1]).reshape(shape)[::step, ::step]
            self.thumbnail_model = replace(
                model,
                layout=replace(model.layout, picture_shape=pixel_indices.shape),
                basis=model.basis.take(pixel_indices.ravel(), axis=-1),
            )
        else:
            cells = model.reconstruct()
            self.mean_observation = cells.reshape(-1, cells.shape[-1]).mean(axis=0)
            low = float(cells.min())
            high = float(cells.max())
            self.value_range = (low, high) if high > low else (low - 1, high + 1)

    @cached_property
    def energy_fractions(self) -> np.ndarray:
        """Each basis vector's fraction of the model's sum of squares, [r_1, ..., r_F]."""
        basis = self.thumbnail_model.basis
        energies = np.einsum("...k,...k", basis, basis)
        fractions: np.ndarray = energies / (energies.sum() or 1)
        return fractions

    def embed_labels(self, factor: int) -> np.ndarray:
        """Return coordinates [n_f, r_f] for the labels of `factor`, spaced as their observations are."""
        fractions = np.moveaxis(self.energy_fractions, factor, 0)
        scales = np.sqrt(fractions.reshape(len(fractions), -1).sum(axis=1))
        coordinates: np.ndarray = self.model.vectors[factor] * scales
        return coordinates


@dataclass(frozen=True, eq=False)
class BasisExplanation:
    """The effect of one basis vector.

    Attributes:
        title: The names of the two coefficients whose product is its weight.
        text: Sentences for the user.
        scaled_vector: The basis vector [K] times its largest absolute weight in the grid.
        at_min_weight: The mean observation [K], with this one weight at its minimum in the grid.
        at_max_weight: The same, with the weight at its maximum.
    """

    title: str
    text: str
    scaled_vector: np.ndarray
    at_min_weight: np.ndarray
    at_max_weight: np.ndarray


def get_basis_table_factors(model: Model) -> tuple[int, int]:
    """Return the row factor and the column factor of the basis table. Columns take the higher rank."""
    return (1, 0) if model.ranks[0] > model.ranks[1] else (0, 1)


def list_coefficient_names(model: Model, factor: int) -> tuple[str, ...]:
    """Return names such as "light 2", or the labels if `factor` is an asymmetric model's style."""
    if factor == model.style:
        return model.layout.factors[factor].labels
    name = model.layout.factors[factor].name
    return tuple(f"{name} {component + 1}" for component in range(model.ranks[factor]))


def compute_basis_vector(model: Model, point: Point, row: int, column: int) -> np.ndarray:
    """Return one cell [K] of the basis table, contracted with any further factors of `point`."""
    row_factor, _ = get_basis_table_factors(model)
    vector: np.ndarray = model.basis.swapaxes(0, row_factor)[row, column]
    for coefficients in point[2:]:
        vector = np.tensordot(coefficients, vector, axes=1)
    return vector


def explain_basis_vector(renderer: ModelRenderer, point: Point, row: int, column: int) -> BasisExplanation:
    """Describe one cell of the basis table, and its weight at `point`."""
    model = renderer.model
    row_factor, _ = get_basis_table_factors(model)
    i, j = (row, column) if row_factor == 0 else (column, row)  # The indices of equation 3.
    weights = np.outer(model.vectors[0][:, i], model.vectors[1][:, j])
    vector = compute_basis_vector(model, point, row, column)
    at_zero_weight = model.render((*model.mean()[:2], *point[2:])) - weights.mean() * vector
    style_coefficient = point[0][i]
    content_coefficient = point[1][j]
    percentage = 100 * float(renderer.energy_fractions[i, j].sum())
    decimals = 1 if percentage >= 1 else 3
    text = (
        f"Its weight is the product of two coefficients, now {style_coefficient:+z.3f} × "
        f"{content_coefficient:+z.3f} = {style_coefficient * content_coefficient:+z.4f}. "
        f"It holds {percentage:.{decimals}f} % of the sum of squares."
    )
    if model.layout.picture_shape:
        text = f"With a positive weight, light parts brighten the picture and dark parts darken it. {text}"
    return BasisExplanation(
        title=f"{list_coefficient_names(model, 0)[i]} × {list_coefficient_names(model, 1)[j]}",
        text=text,
        scaled_vector=np.abs(weights).max() * vector,
        at_min_weight=at_zero_weight + weights.min() * vector,
        at_max_weight=at_zero_weight + weights.max() * vector,
    )
