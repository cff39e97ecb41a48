from ._loading import Soundings as Soundings
from ._loading import load as load
from ._loading import open_soundings as open_soundings
from ._output import read_results as read_results
from ._solving import Means as Means
from ._solving import Results as Results
from ._solving import mean_intervals as mean_intervals
from ._solving import solve as solve
