"""Renders the synthetic demo heads. See __main__.py for how to run it."""
