import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Selection
from vstbench.datasets.counts import Counts
from vstbench.methods.base import Method
from vstbench.methods.matrix.formula import Formula, FormulaValues


class Identity(Formula):
    def take(self, cells: Selection, genes: Selection) -> Formula:
        return self

    def entries(self, block: Block, rows: slice) -> Floats:
        return block.data.astype(np.float64)


class Raw(Method):
    """The counts as they are: the baseline."""

    name = "raw"

    def apply(self, counts: Counts) -> FormulaValues:
        return FormulaValues(counts, Identity())
