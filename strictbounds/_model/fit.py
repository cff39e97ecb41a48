"""Goodness of fit: can any allowed state explain the data?"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import bdtrc

from .arrays import in_shape
from .noise import GaussianNoise, Noise

REJECTION_LEVEL = 1e-3
CHANCE_LEVEL = 1e-2  # a count of rejections that is rarer than this is more than chance explains
UNREMARKABLE = 2.0  # standard deviations above its mean, where no misfit is near rejection
WHITE_NOISE = GaussianNoise(np.ones(1))


@dataclass(frozen=True, eq=False)
class GoodnessOfFit:
    """s², the least whitened misfit over C, for each draw, and two tests of it.

    Under the model s² is at most χ² with `dof` degrees of freedom: the channels, less the rank of K along the
    directions that C leaves free. Its `rise` over the misfit `unconstrained` is at most χ² with `rise_dof`.
    """

    s2: Any
    dof: int
    unconstrained: Any = 0.0
    rise_dof: int = 0
    noise: Noise = WHITE_NOISE

    @property
    def rise(self) -> Any:
        """The part of s² that the constraints cause."""
        return np.maximum(self.s2 - self.unconstrained, 0.0)

    @cached_property
    def p_value(self) -> Any:
        """The chance, at most, of so large an s² or rise if the model is right. Exact without constraints."""
        of_total = self.noise.p_value(self.s2, self.dof)
        if not self._tests_rise:
            return of_total
        least = np.minimum(of_total, self.noise.p_value(self.rise, self.rise_dof))
        return least * (2 - least)  # 1 − (1 − least)², since there are two tests

    @property
    def rejected(self) -> Any:
        """Whether the p-value is below 0.001."""
        return self.p_value < REJECTION_LEVEL

    @property
    def noise_scale(self) -> Any:
        """√(s²/dof): the size of the residuals, as a multiple of the stated noise."""
        return np.sqrt(self.s2 / max(self.dof, 1))

    def any_rejected(self) -> bool:
        """Whether any draw is rejected. Ordinary misfits are passed without computing a p-value."""
        suspect = _is_high(self.s2, self.dof)
        if not suspect and self._tests_rise:
            suspect = _is_high(self.s2 - self.unconstrained, self.rise_dof)
        return suspect and bool(self.rejected.any())

    def beyond_chance(self) -> bool:
        """Whether more draws are rejected than chance explains."""
        tested = np.count_nonzero(~np.isnan(self.s2))
        return more_than_chance(int(np.count_nonzero(self.rejected)), int(tested))

    def reshaped(self, batch: tuple[int, ...]) -> "GoodnessOfFit":
        """With this shape of draws."""
        if self.s2.shape == batch:
            return self
        s2 = in_shape(self.s2, batch)
        unconstrained = in_shape(self.unconstrained, batch)
        return GoodnessOfFit(s2, self.dof, unconstrained, self.rise_dof, self.noise)

    def verdict(self) -> str:
        """A plain statement if the data reject the model, else nothing.

        A batch needs more rejections than chance explains, or a p-value below 0.001 over the number of draws.
        """
        if not self.any_rejected():
            return ""
        draws = self.s2.size
        p_value = float(np.nanmin(self.p_value))
        if p_value * draws >= REJECTION_LEVEL and not self.beyond_chance():
            return ""
        worst = int(np.argmax(np.where(self.p_value == p_value, self.s2, -1.0)))
        where = f" in {np.count_nonzero(self.rejected)} of {draws} draws; at worst" if draws > 1 else ":"
        chance = f"p = {p_value:.2g}" if p_value > 1e-300 else "p < 1e-300"
        return (
            f"The data reject the model{where} s² = {self.s2.item(worst):,.1f} on {self.dof:,} degrees of "
            f"freedom ({chance}). No state that the constraints allow explains them with this noise, so no "
            f"interval for them can be trusted. {self._advice(worst)}"
        )

    @property
    def _tests_rise(self) -> bool:
        """Without constraints there is no rise, and without spare channels it is s² itself."""
        return 0 < self.rise_dof < self.dof

    def _advice(self, draw: int) -> str:
        if self._tests_rise:
            rest = self.noise.p_value(self.unconstrained.item(draw), self.dof - self.rise_dof)
            if rest >= REJECTION_LEVEL:
                return f"The constraints raise s² by {self.rise.item(draw):,.1f}: check them first."
        return (
            f"The residuals are {self.noise_scale.item(draw):.3g} times the stated noise. "
            "Check the forward model, the noise and the constraints."
        )


def more_than_chance(rejected: int, tested: int) -> bool:
    """Whether a right model would give so many rejections less than once in a hundred runs."""
    return rejected > 0 and bool(bdtrc(rejected - 1, tested, REJECTION_LEVEL) < CHANCE_LEVEL)


def _is_high(misfit: Any, dof: int) -> bool:
    worst = misfit.item() if misfit.size == 1 else np.fmax.reduce(misfit, axis=None, initial=0.0)
    return bool(worst > dof + UNREMARKABLE * math.sqrt(2 * dof))
