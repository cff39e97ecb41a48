"""What the conditional distributions of one fit, and of a fit for each stratum, have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._model.arrays import Array, as_count, as_floats, as_level
from .._support.errors import InputError
from .._support.limits import check_size
from .._support.table import Table, Tabular, format_ends, format_number

OK, EXTRAPOLATED, MISSING, NO_MODEL = "ok", "extrapolated", "missing", "no model"
MAX_PRINTED_ROWS = 20


class Distributions(Tabular):
    """One distribution of the truth for each retrieval."""

    truth_names: tuple[str, ...]
    mean: Any
    std: Any
    status: Any

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of `mean`."""

    @abstractmethod
    def pdf(self, w: Any) -> Any:
        """The density at `w`."""

    @abstractmethod
    def sample(self, draws: int, rng: Any = None) -> Array:
        """(draws, *shape)."""

    @abstractmethod
    def cdf(self, w: Any) -> Any:
        """P(truth <= w)."""

    @abstractmethod
    def quantile(self, q: Any) -> Any:
        """Exact quantiles."""

    @abstractmethod
    def __getitem__(self, rows: Any) -> "Distributions": ...

    @abstractmethod
    def _margins(self) -> Array:
        """What an interval adds at each end, so that a quantile inside a point mass does not cut it off."""

    @property
    def extrapolated(self) -> Any:
        """Whether each retrieval is far from the training data, where the result cannot be trusted."""
        return self.status == EXTRAPOLATED

    def interval(self, alpha: float = 0.05) -> tuple[Any, Any]:
        """The lower and upper ends of the equal-tailed 1 − α interval."""
        tail = as_level(alpha) / 2
        margins = self._margins()
        return self.quantile(tail) - margins, self.quantile(1 - tail) + margins

    def kde(self, grid: Any, draws: int = 10_000, rng: Any = None) -> Array:
        """(len(grid), *shape): a kernel density estimate from `draws` samples, which approximates `pdf`."""
        from scipy.stats import gaussian_kde

        points = as_floats(grid, "grid").ravel()
        if as_count(draws, "draws") < 2:
            raise InputError("a kernel density estimate needs at least 2 draws")
        columns = self.sample(draws, rng).reshape(draws, -1).T
        found = [gaussian_kde(c)(points) if np.isfinite(c[0]) else points * np.nan for c in columns]
        return np.transpose(found).reshape(len(points), *self.shape)

    def summary(self) -> str:
        """How many retrievals have each status."""
        counts = {
            name: np.count_nonzero(self.status == name) for name in (OK, EXTRAPOLATED, MISSING, NO_MODEL)
        }
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == OK)
        return f"{np.size(self.status):,} retrieval(s): {listed}."

    def table(self) -> Table:
        """The first retrievals, then counts that cover all of them."""
        head = self[:MAX_PRINTED_ROWS]
        shape = 4, len(head.status), len(self.truth_names)
        columns, rows = np.reshape([head.mean, head.std, *head.interval()], shape), []
        for i, j in np.ndindex(shape[1:]):
            mean, std, lower, upper = columns[:, i, j]
            numbers = [format_number(mean), format_number(std, 4), *format_ends(lower, upper)[:2]]
            rows.append([str(i), self.truth_names[j], *numbers, str(head.status[i])])
        title = "Truth given retrieval: 95% intervals, guarantee: model-based"
        return Table(
            title, ["row", "truth", "mean", "std", "lower", "upper", "status"], rows, [self.summary()]
        )

    def _broadcast(self, w: Any, leading: bool) -> Array:
        values = as_floats(w, "w")
        extra = values.shape[: max(values.ndim - len(self.shape), 0)] if leading else ()
        check_size("w, once broadcast,", extra + self.shape)
        try:
            return np.broadcast_to(values, extra + self.shape)
        except ValueError:
            raise InputError(
                f"w has shape {values.shape}, which does not broadcast to one value for each of {self.shape}"
            ) from None
