"""Whole jobs, each written once for the window, the commands and Python."""
