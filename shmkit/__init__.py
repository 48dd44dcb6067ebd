"""Structural health monitoring with scikit-learn estimators."""

import lazy_loader

__version__ = "0.1.0"

# The public names stand in __init__.pyi and load on first use, so only their users pay for
# importing torch, numba or matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
