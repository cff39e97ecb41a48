from ._output import read_results as read_results
from ._solving import Results as Results
from ._solving import solve as solve
from ._soundings import Soundings as Soundings
from ._soundings import load as load
from ._soundings import open_soundings as open_soundings
