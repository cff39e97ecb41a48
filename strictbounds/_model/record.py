"""One interval as a row, which is how tables and results files hold it."""

import math
from typing import NamedTuple


class Record(NamedTuple):
    """The columns of a results file. The defaults are those of an interval that failed."""

    id: str
    draw: int
    functional: str
    method: str  # as it was asked for
    solver: str  # the method that ran, which tells what "default" stood for
    guarantee: str
    alpha: float
    units: str
    status: str = "failed"
    lower: float = math.nan
    upper: float = math.nan
    estimate: float = math.nan
    s2: float = math.nan
    dof: int = 0
    p_value: float = math.nan
    rejected: bool = False
    reason: str = ""
