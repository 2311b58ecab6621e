from dataclasses import dataclass

import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Ints, Selection, kernel
from vstbench.datasets.counts import Counts
from vstbench.datasets.parameters import OptionalPositive
from vstbench.methods.base import Method
from vstbench.methods.matrix.formula import Formula, FormulaValues

TABULATED = 32


@dataclass(frozen=True, eq=False)
class ShiftedLog(Formula):
    """`log(1 + count * scale)`, with a scale for each cell."""

    scale: Floats

    def take(self, cells: Selection, genes: Selection) -> "ShiftedLog":
        return ShiftedLog(self.scale[cells])

    def entries(self, block: Block, rows: slice) -> Floats:
        # Nearly all counts are small, so a few logs for each cell serve most of its entries.
        scale = self.scale[rows]
        return _looked_up(block.indptr, block.data, scale, np.log1p(np.outer(scale, np.arange(TABULATED))))


class Log1p(Method):
    """log(1 + count * target / depth); the target is the mean depth unless it is given."""

    name = "log1p"

    def __init__(self, target: OptionalPositive = None) -> None:
        self.target = target

    def learn(self, counts: Counts) -> None:
        self.target_ = float(counts.depth.mean() if self.target is None else self.target)

    def apply(self, counts: Counts) -> FormulaValues:
        return FormulaValues(counts, ShiftedLog(self.target_ / counts.depth))


@kernel
def _looked_up(indptr: Ints, data: Floats, scale: Floats, table: Floats) -> Floats:
    logs = np.empty(len(data))
    for row in range(len(scale)):
        own = table[row]
        for k in range(indptr[row], indptr[row + 1]):
            small = np.uint8(min(data[k], np.float32(TABULATED - 1)))
            logs[k] = own[small] if small == data[k] else np.log1p(data[k] * scale[row])
    return logs
