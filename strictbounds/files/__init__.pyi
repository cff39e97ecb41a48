from ._soundings import Soundings as Soundings
from ._soundings import load as load
from ._soundings import open_soundings as open_soundings
