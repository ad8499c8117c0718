"""Surfaces learned from samples (Bregler and Omohundro).

Array shapes use N for samples, D for columns, d for the surface's dimension, P for patches and T for
monomials. A patch's local coordinates are in standard deviations along its principal axes.
"""
