"""Goodness of fit: can any allowed state explain the data?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

REJECTION_LEVEL = 1e-3


@dataclass(frozen=True, eq=False)
class GoodnessOfFit:
    """s², the least whitened misfit over C, for each draw.

    Under the model s² is at most χ² with `dof` degrees of freedom: the channels, less the rank of K
    along the directions that C leaves free. The p-value is exact without constraints, else conservative.
    """

    s2: Any
    dof: int

    @cached_property
    def p_value(self) -> Any:
        """The chance, at most, of so large a misfit if the model is right."""
        return chdtrc(self.dof, self.s2) if self.dof else 1.0 + 0.0 * self.s2

    @property
    def rejected(self) -> Any:
        """Whether the p-value is below 0.001."""
        return self.p_value < REJECTION_LEVEL

    def verdict(self) -> str:
        """A plain statement if the data reject the model, else nothing.

        In a batch the level is divided by the number of draws, so that chance alone rarely prompts it.
        """
        draws = self.s2.size
        worst = float(np.fmax.reduce(self.s2, axis=None, initial=0.0) if self.s2.ndim else self.s2)
        if not worst > self.dof:
            return ""
        p_value = float(GoodnessOfFit(worst, self.dof).p_value)
        if p_value * draws >= REJECTION_LEVEL:
            return ""
        where = f" in {np.count_nonzero(self.rejected)} of {draws} draws; at worst" if draws > 1 else ":"
        chance = f"p = {p_value:.2g}" if p_value > 1e-300 else "p < 1e-300"
        return (
            f"The data reject the model{where} s² = {worst:,.1f} on {self.dof:,} degrees of freedom "
            f"({chance}). No state that the constraints allow explains them with this noise, so no interval "
            "for them can be trusted. Check the forward model, the noise and the constraints."
        )
