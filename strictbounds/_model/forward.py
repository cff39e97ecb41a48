"""A forward model in any form that users may give, behind the one form that the package calls."""

from typing import Any

import numpy as np

from .._support.errors import InputError
from .arrays import Array, as_floats
from .linear_model import LinearModel


class ForwardModel:
    """From one state (p,) to its noise-free spectrum (n,) and, where it is known, the Jacobian (n, p).

    Parameters
    ----------
    source
        A function that returns the spectrum, or the pair (spectrum, Jacobian); an object with such a
        ``forward`` or ``forward_and_jacobian`` method; or a `LinearModel`.
    name : str
        The argument that `source` came in, for errors.
    """

    def __init__(self, source: Any, name: str) -> None:
        self._name = name
        if isinstance(source, LinearModel):
            source = _Affine(source)
        if callable(source):
            self._spectrum = self._pair = source
            return
        methods = [getattr(source, method, None) for method in ("forward", "forward_and_jacobian")]
        usable = list(filter(callable, methods))
        if not usable:
            raise InputError(
                f"{name} must be a function of one state, an object with a method forward(x), "
                f"or a LinearModel; got {type(source).__name__}"
            )
        self._spectrum = usable[0]
        self._pair = usable[-1]

    def spectrum(self, x: Array) -> Array:
        """(n,). It may hold values that are not finite."""
        output = self._spectrum(x.copy())
        return self._as_spectrum(output[0] if _is_pair(output) else output)

    def spectrum_and_jacobian(self, x: Array) -> tuple[Array, Array]:
        """(n,) and (n, p). They may hold values that are not finite."""
        output = self._pair(x.copy())
        if not _is_pair(output):
            raise InputError(
                f"{self._name} must return shapes (n,) and (n, {len(x)}): the spectrum and its Jacobian"
            )
        spectrum = self._as_spectrum(output[0])
        jacobian = as_floats(output[1], f"the Jacobian from {self._name}")
        if jacobian.shape != (len(spectrum), len(x)):
            raise InputError(
                f"{self._name} must return shapes (n,) and (n, {len(x)}), "
                f"but returned {spectrum.shape} and {jacobian.shape}"
            )
        return spectrum, jacobian

    def _as_spectrum(self, output: Any) -> Array:
        spectrum = np.atleast_1d(as_floats(output, f"the spectrum from {self._name}"))
        if spectrum.ndim != 1:
            raise InputError(f"{self._name} must give one spectrum of shape (n,), not {spectrum.shape}")
        return spectrum


class _Affine:
    """A linear model as a forward function."""

    def __init__(self, model: LinearModel) -> None:
        self._model = model

    def __call__(self, x: Array) -> tuple[Array, Array]:
        return self._model.predict(x), self._model.K


def _is_pair(output: Any) -> bool:
    """A spectrum of two channels is two numbers; in a pair, the second is a matrix."""
    return isinstance(output, tuple | list) and len(output) == 2 and np.ndim(output[1]) == 2
