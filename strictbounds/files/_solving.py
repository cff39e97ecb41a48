"""The names that users reach through this package, though they live in the layer above it."""

from .._stacks.mean_results import Means as Means
from .._stacks.means import mean_intervals as mean_intervals
from .._stacks.results import Results as Results
from .._stacks.solving import solve as solve
