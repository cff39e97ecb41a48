"""Synthetic problems with known truths: an OCO-2-like instrument, unfolding, and a counterexample."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
