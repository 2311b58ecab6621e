import numpy as np

from vstbench.datasets.counts import Counts
from vstbench.datasets.parameters import OptionalUnbounded, Unbounded
from vstbench.methods.residuals import LN10, ResidualMethod


class Pearson(ResidualMethod):
    """Analytic Pearson residuals (Lause, Berens and Kobak 2021), clipped to sqrt(cells) by default."""

    name = "pearson"

    def __init__(self, theta: Unbounded = 100, clip: OptionalUnbounded = None) -> None:
        self.theta = theta
        self.clip = clip

    def learn(self, counts: Counts) -> None:
        self.modelled_ = np.flatnonzero(counts.gene_totals)
        self.intercept_ = np.log(counts.gene_totals[self.modelled_] / counts.depth.sum())
        self.slope_ = np.full_like(self.intercept_, LN10)
        self.theta_ = np.full_like(self.intercept_, self.theta)
        self.clip_ = float(self.clip or np.sqrt(counts.n_cells))
