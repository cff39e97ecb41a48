"""Honest confidence intervals for θ = h'x, given y = Kx + ε and x in a constraint set C.

The public names are listed in ``__init__.pyi``; each is imported when first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
