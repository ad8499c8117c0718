"""Lip files, lip models and the clips that they come from."""
