from ._counterexample import counterexample as counterexample
from ._instrument import OCO2Instrument as OCO2Instrument
from ._instrument import oco2_scene as oco2_scene
from ._unfolding import unfolding as unfolding
