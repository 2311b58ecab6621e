"""Steps that choose genes."""

from typing import ClassVar

import numpy as np
from sklearn.base import clone

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.parameters import Count, Target
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.claims import CLAIMS, DEPTH, ORDER, ZEROS
from vstbench.methods.genes.ranking import top_of_each
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.residuals.pearson import Pearson
from vstbench.methods.steps.base import OfLog1p, ValueStep


class Genes(ValueStep):
    """The same values, but genes are ranked as `by` says: variance, residual, vst, trend, scanpy or another method.

    Parameters
    ----------
    base : Method
        The method that this step follows.
    by : {"variance", "residual", "vst", "trend", "scanpy"}, Method or None
        How genes are ranked: by a score, as another method ranks them, or with None as the base does.
    """

    step = "genes"
    keeps: ClassVar[tuple[str, ...]] = CLAIMS
    changes_values = False
    chooses_genes = True

    def __init__(self, base: Method, by: Method | str | None) -> None:
        super().__init__(base)
        self.by = by

    @property
    def covariate_columns(self) -> list[str]:
        if isinstance(self.by_, Method):
            return super().covariate_columns + self.by_.covariate_columns
        return super().covariate_columns

    def columns_used(self, counts: Counts) -> list[str]:
        if isinstance(self.by, Method):
            return super().columns_used(counts) + self.by.columns_used(counts)
        return super().columns_used(counts)

    def learn_from(self, z: Normalised) -> None:
        self.by_ = clone(self.by).fit(z.counts) if isinstance(self.by, Method) else self.by

    def rank(self, z: Normalised, by: str | None) -> Floats:
        if by is not None:
            return self.base_rankings(z, by)
        if isinstance(self.by_, Method):
            return self._rankings_by(self.by_, z.counts)
        return self.base_rankings(z, self.by_)

    def _rankings_by(self, ranker: Method, counts: Counts) -> Floats:
        """Another method's scores of this step's genes; NaN for those that it does not model."""
        rankings = ranker.transform(counts).rankings()
        scores = np.full((len(rankings), counts.n_genes), np.nan)
        scores[:, ranker.modelled_] = rankings
        return scores[:, self.modelled_]


class HVG(Genes):
    """Only the `n` most variable genes; `by` is as for +genes.

    Parameters
    ----------
    base : Method
        The method that this step follows.
    n : int, default 1000
        How many genes are kept; with samples, the union of each one's `n`.
    by : {"variance", "residual", "vst", "trend", "scanpy"} or Method, optional
        How genes are ranked: by a score, as another method ranks them, or by default as the base does.
    """

    step = "hvg"
    keeps = (ORDER, ZEROS, DEPTH)
    gives_marker_values = False

    def __init__(self, base: Method, n: Count = 1000, by: Method | str | None = None) -> None:
        super().__init__(base, by)
        self.n = n

    def learn_from(self, z: Normalised) -> None:
        super().learn_from(z)
        rankings = self._rankings_by(self.by_, z.counts) if isinstance(self.by_, Method) else z.rankings(self.by_)
        self.modelled_ = self.modelled_[np.sort(top_of_each(rankings, self.n))]


class Log1pResidualGenes(OfLog1p, Genes):
    """log1p, with the variable genes chosen by the variance of analytic Pearson residuals.

    Parameters
    ----------
    target : float or "median", optional
        The depth that each cell is scaled to. By default it is the mean depth of the fit.
    """

    name = "log1p_residual_genes"

    def __init__(self, target: Target = None) -> None:
        super().__init__(target)
        self.by = Pearson()
