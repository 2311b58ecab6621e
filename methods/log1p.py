from dataclasses import dataclass

import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Selection
from vstbench.datasets.counts import Counts
from vstbench.datasets.parameters import OptionalPositive
from vstbench.methods.base import Method
from vstbench.methods.matrix.formula import Formula, FormulaValues


@dataclass(frozen=True, eq=False)
class ShiftedLog(Formula):
    """`log(1 + count * scale)`, with a scale for each cell."""

    scale: Floats

    def take(self, cells: Selection, genes: Selection) -> "ShiftedLog":
        return ShiftedLog(self.scale[cells])

    def entries(self, block: Block, rows: slice) -> Floats:
        scaled = block.spread(self.scale[rows])
        scaled *= block.data
        return np.log1p(scaled, out=scaled)


class Log1p(Method):
    """log(1 + count * target / depth); the target is the mean depth unless it is given."""

    name = "log1p"

    def __init__(self, target: OptionalPositive = None) -> None:
        self.target = target

    def learn(self, counts: Counts) -> None:
        self.target_ = float(counts.depth.mean() if self.target is None else self.target)

    def apply(self, counts: Counts) -> FormulaValues:
        return FormulaValues(counts, ShiftedLog(self.target_ / counts.depth))
