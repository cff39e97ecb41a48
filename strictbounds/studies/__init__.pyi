from ._coverage import coverage_study as coverage_study
from ._grid import GridStudy as GridStudy
from ._grid import correlated_truths as correlated_truths
from ._grid import grid_study as grid_study
from ._study import CoverageStudy as CoverageStudy
from ._worst_case import WorstCase as WorstCase
from ._worst_case import worst_case_search as worst_case_search
