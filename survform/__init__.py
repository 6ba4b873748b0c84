"""Survival analysis with R's formulas and R's numbers.

The public names are listed in ``__init__.pyi``; each is imported at its first use.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
