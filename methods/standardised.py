from dataclasses import dataclass

import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Ints, Selection, kernel
from vstbench.datasets.counts import Counts
from vstbench.datasets.parameters import OptionalPositive, Unbounded
from vstbench.methods.log1p import Log1p
from vstbench.methods.matrix.formula import DenseFormula, Formula, FormulaValues
from vstbench.methods.matrix.values import Values


@dataclass(frozen=True, eq=False)
class ZScores(DenseFormula):
    """A formula that keeps zeros, less each gene's centre and times its weight."""

    base: Formula
    centre: Floats
    weight: Floats
    clip: float
    n_cells: int

    @property
    def covariate(self) -> Floats:
        return np.broadcast_to(0.0, self.n_cells)

    def take(self, cells: Selection, genes: Selection) -> Formula:
        n_cells = len(self.covariate[cells])
        return ZScores(self.base.take(cells, genes), self.centre[genes], self.weight[genes], self.clip, n_cells)

    def zeros(self, covariate: Floats) -> Floats:
        return np.tile(np.maximum(-self.centre * self.weight, -self.clip), (len(covariate), 1))

    def entries_and_zeros(self, block: Block, rows: slice) -> tuple[Floats, Floats]:
        entries, zeros = self.base.entries(block, rows), np.empty(len(block.data))
        _standardise(block.indices, self.centre, self.weight, self.clip, entries, zeros)
        return entries, zeros


class Standardised(Log1p):
    """Each gene's z-score of log1p[target=1e4]; variable genes are ranked before the scaling."""

    name = "standardised"
    aliases = ("standardized",)
    gene_parameters = ("mean", "sd")

    def __init__(self, target: OptionalPositive = 1e4, clip: Unbounded = np.inf) -> None:
        self.target = target
        self.clip = clip

    def learn(self, counts: Counts) -> None:
        super().learn(counts)
        moments = super().apply(counts).moments
        self.mean_, self.sd_ = moments.mean, np.sqrt(moments.variance)

    def apply(self, counts: Counts) -> FormulaValues:
        weight = np.divide(1, self.sd_, out=np.zeros_like(self.sd_), where=self.sd_ > 0)
        logged = super().apply(counts).formula
        return FormulaValues(counts, ZScores(logged, self.mean_, weight, float(self.clip), counts.n_cells))

    def for_ranking(self, values: Values) -> Values:
        assert isinstance(values, FormulaValues) and isinstance(values.formula, ZScores)
        return FormulaValues(values.counts, values.formula.base)


@kernel
def _standardise(indices: Ints, centre: Floats, weight: Floats, clip: float, entries: Floats, zeros: Floats) -> None:
    for k in range(len(indices)):
        gene = indices[k]
        entries[k] = min(max((entries[k] - centre[gene]) * weight[gene], -clip), clip)
        zeros[k] = max(-centre[gene] * weight[gene], -clip)
