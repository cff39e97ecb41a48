"""Objects that cannot be changed once they are built, so that nothing computed from them goes stale."""

import inspect
from abc import ABCMeta
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from .._support.errors import StrictBoundsError


class ImmutableError(StrictBoundsError, AttributeError):
    """An attempt to change a model or a solver."""


class _SealedAfterInit(ABCMeta):
    """Seals an object when its outermost `__init__` returns, so that subclasses can set attributes too."""

    if not TYPE_CHECKING:  # type checkers should read the signature of `__init__`

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            built = super().__call__(*args, **kwargs)
            vars(built)["_sealed"] = True
            return built

    @property
    def __signature__(cls) -> inspect.Signature:
        """Without this, `help` would show the signature of `__call__`."""
        constructor = inspect.signature(inspect.getattr_static(cls, "__init__"))
        return constructor.replace(parameters=list(constructor.parameters.values())[1:])


class Immutable(metaclass=_SealedAfterInit):
    """Attributes can be set in `__init__` and by `functools.cached_property`, and nowhere else."""

    _sealed = False
    _how_to_change = "build a new one"

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __setattr__(self, name: str, value: Any) -> None:
            if self._sealed:
                raise self._refusal("set", name)
            object.__setattr__(self, name, value)

        def __delattr__(self, name: str) -> None:
            if self._sealed:
                raise self._refusal("delete", name)
            object.__delattr__(self, name)

    def _copy_with(self, **attributes: Any) -> Self:
        """An unchecked copy with these attributes, and with no cached property carried over."""
        changed = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(changed)[name]
        vars(changed).update(attributes)
        return changed

    def _refusal(self, action: str, name: str) -> ImmutableError:
        kind = type(self).__name__
        return ImmutableError(
            f"cannot {action} {name!r}: this {kind} cannot be changed once it is built; {self._how_to_change}"
        )
