"""Exceptions and warnings."""


class StrictBoundsError(Exception):
    """The root of every error that this package raises on purpose."""


class InputError(StrictBoundsError, ValueError):
    """An argument or a file cannot be used. The message names it and the cause."""


class WriteError(StrictBoundsError, OSError):
    """A file could not be written whole. Any earlier file of that name is untouched."""


class ModelMisfitWarning(UserWarning):
    """No state in the constraint set explains the data, so no interval can be trusted."""


def describe_error(error: Exception) -> str:
    """A user's exception, short enough to tally."""
    return f"raised {type(error).__name__}: {error}"[:300]
