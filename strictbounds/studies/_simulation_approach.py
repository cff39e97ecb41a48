"""The pipeline and validation of `strictbounds.mixture`, which are studies too."""

from ..mixture import MixturePipeline as MixturePipeline
from ..mixture import ObservingSystem as ObservingSystem
from ..mixture import Simulation as Simulation
from ..mixture import Validation as Validation
from ..mixture import leave_one_site_out as leave_one_site_out
from ..mixture import mixture_pipeline as mixture_pipeline
from ..mixture import validate as validate
