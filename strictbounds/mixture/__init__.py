"""The simulation approach: a Gaussian mixture for the truth given the retrieval."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
