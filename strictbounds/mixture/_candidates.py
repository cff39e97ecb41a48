"""The mixtures that a fit compared, and the one that it chose."""

from dataclasses import dataclass

from .._support.table import Table, Tabular

USABLE, COLLAPSED, NOT_CONVERGED = "ok", "collapsed", "not converged"


@dataclass(frozen=True)
class Candidate:
    """One fitted size and family. Only those whose `outcome` is "ok" can be chosen."""

    components: int
    family: str
    bic: float
    outcome: str
    widened: int = 0  # components that sat on a few points, and took the others' mean covariance


@dataclass(frozen=True, repr=False)
class Selection(Tabular):
    """How a mixture was chosen. Lower BIC is better, which is the opposite of mclust's sign.

    Attributes
    ----------
    candidates : tuple of Candidate
        Each has `components`, `family`, `bic` and `outcome`: "ok", "collapsed" or "not converged".
    samples : int
        The rows that were fitted.
    independent : int
        How many of them BIC counted: the number of groups, where there are groups.
    excluded : int
        The rows left out for a missing value.
    margins : tuple of float
        For each truth, what intervals add at each end to hold a point mass whole. Empty with no ties.
    """

    candidates: tuple[Candidate, ...]
    samples: int
    independent: int
    excluded: int = 0
    margins: tuple[float, ...] = ()

    @property
    def best(self) -> Candidate:
        """The usable candidate of lowest BIC."""
        return min((c for c in self.candidates if c.outcome == USABLE), key=lambda c: c.bic)

    def notes(self) -> list[str]:
        """What was chosen, and everything that was left out."""
        groups = f" in {self.independent:,} groups" if self.independent < self.samples else ""
        notes = [
            f"BIC chose {self.best.components} component(s) with {self.best.family} covariances, "
            f"among {len(self.candidates)} candidates, from {self.samples:,} samples{groups}."
        ]
        if self.best.widened:
            notes.append(
                f"{self.best.widened} component(s) sat on outliers or a repeated value, and were widened."
            )
        if self.excluded:
            notes.append(f"{self.excluded:,} row(s) with a missing value were left out.")
        for outcome in (COLLAPSED, NOT_CONVERGED):
            if count := sum(c.outcome == outcome for c in self.candidates):
                notes.append(f"{count} candidate(s) were set aside as {outcome}.")
        return notes

    def table(self) -> Table:
        """Every candidate, best first."""
        ranked = sorted(self.candidates, key=lambda c: (c.outcome != USABLE, c.bic))
        rows = [[str(c.components), c.family, f"{c.bic:.1f}", c.outcome] for c in ranked]
        return Table("Mixtures compared", ["components", "family", "BIC", "outcome"], rows, self.notes())
