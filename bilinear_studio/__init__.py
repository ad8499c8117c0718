"""Bilinear Studio: pull style apart from content, and learn the surfaces that data lies on."""

import lazy_loader

# The public names are declared once, in __init__.pyi, and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
