from dataclasses import dataclass

import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Selection
from vstbench.datasets.counts import Counts
from vstbench.methods.log1p import Log1p
from vstbench.methods.matrix.formula import DenseFormula, Formula, FormulaValues


@dataclass(frozen=True, eq=False)
class CellCentred(DenseFormula):
    """A formula that keeps zeros, less a centre for each cell."""

    base: Formula
    centre: Floats
    n_genes: int

    @property
    def covariate(self) -> Floats:
        return self.centre

    def take(self, cells: Selection, genes: Selection) -> Formula:
        return CellCentred(self.base.take(cells, genes), self.centre[cells], len(np.arange(self.n_genes)[genes]))

    def zeros(self, covariate: Floats) -> Floats:
        return np.repeat(-covariate[:, None], self.n_genes, axis=1)

    def entries_and_zeros(self, block: Block, rows: slice) -> tuple[Floats, Floats]:
        zeros = block.spread(-self.centre[rows])
        return self.base.entries(block, rows) + zeros, zeros


class PFlogPF(Log1p):
    """The shifted centred log-ratio: log1p, less each cell's mean over genes."""

    name = "pflogpf"

    def apply(self, counts: Counts) -> FormulaValues:
        logged = super().apply(counts)
        centre = logged.operator() @ np.ones(counts.n_genes) / counts.n_genes
        return FormulaValues(counts, CellCentred(logged.formula, centre, counts.n_genes))
