"""Names from the layer above, kept apart from `_solving` so that reading a file imports no solver."""

from .._stacks.soundings import Soundings as Soundings
from .._stacks.soundings import load as load
from .._stacks.soundings import open_soundings as open_soundings
