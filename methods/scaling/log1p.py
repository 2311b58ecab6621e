"""Shifted logarithms."""

import numpy as np

from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import OptionalPositive
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.claims import EQUIVARIANT, ORDER, ZEROS
from vstbench.methods.matrix.formula import FormulaValues
from vstbench.methods.matrix.values import Values
from vstbench.methods.scaling.by_depth import DepthScaled
from vstbench.methods.scaling.formulas import ShiftedLog


class Log1p(DepthScaled):
    """log(1 + count * target / depth); the target is the mean depth unless it is given.

    Parameters
    ----------
    target : float or "median", optional
        The depth that each cell is scaled to. By default it is the mean depth of the fit.
    """

    name = "log1p"
    has_log_markers = True

    def apply(self, counts: Counts) -> Values:
        return FormulaValues(counts, ShiftedLog(self.scale(counts)))


class Log1pCPM(Log1p):
    """log1p of counts per million."""

    name = "log1p_cpm"

    def __init__(self) -> None:
        super().__init__(target=1e6)


class Log1pCP10k(Log1p):
    """log1p of counts per ten thousand, as in Seurat."""

    name = "log1p_cp10k"

    def __init__(self) -> None:
        super().__init__(target=1e4)


class Log1pRaw(Method):
    """log(1 + 4 * alpha * count), with no correction for depth; by default log(1 + count).

    Parameters
    ----------
    alpha : float or None, default 0.25
        The overdispersion of all genes. With None, it is estimated from their means and variances.
    """

    name = "log1p_raw"
    claims = (ORDER, ZEROS, EQUIVARIANT)
    ranks_genes_by = "vst"
    has_log_markers = True

    def __init__(self, alpha: OptionalPositive = 0.25) -> None:
        self.alpha = alpha

    def learn(self, counts: Counts) -> None:
        self.alpha_ = float(self.alpha or _pooled_overdispersion(counts))

    def apply(self, counts: Counts) -> FormulaValues:
        return FormulaValues(counts, ShiftedLog(np.full(counts.n_cells, 4 * self.alpha_)))


def _pooled_overdispersion(counts: Counts) -> float:
    """The least-squares `alpha` of `variance = mean + alpha * mean**2`, over the genes."""
    mean = counts.profile.mean
    variance = counts.profile.variance * (1 - 1 / counts.n_cells)
    alpha = (variance - mean) @ mean**2 / np.sum(mean**4)
    if alpha <= 0:
        raise Undefined(f"the counts are not overdispersed (alpha is {alpha:.3g}), so give a positive alpha")
    return float(alpha)
