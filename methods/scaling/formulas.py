"""The formulas that keep zeros, which methods and gene rankings share."""

from dataclasses import dataclass

import numpy as np

from vstbench.datasets.base.compute import Floats, Ints, Selection, kernel
from vstbench.datasets.counts.blocks import Block
from vstbench.methods.matrix.formula import Formula

#: The logs of counts under this are looked up.
TABULATED = 32


class Identity(Formula):
    """The count."""

    def take(self, cells: Selection, genes: Selection) -> Formula:
        return self

    def entries(self, block: Block, rows: slice) -> Floats:
        return block.data.astype(np.float64)


class Root(Identity):
    """The square root of the count."""

    def entries(self, block: Block, rows: slice) -> Floats:
        return np.sqrt(block.data, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class ShiftedLog(Formula):
    """`log(1 + count * scale)`, with a scale for each cell."""

    scale: Floats

    def take(self, cells: Selection, genes: Selection) -> ShiftedLog:
        return ShiftedLog(self.scale[cells])

    def entries(self, block: Block, rows: slice) -> Floats:
        # Nearly all counts are small, so a few logs for each cell serve most of its entries.
        scale = self.scale[rows]
        table = np.log1p(np.outer(scale, np.arange(TABULATED)))
        return _looked_up(block.indptr, block.data, scale, table)


@kernel
def _looked_up(indptr: Ints, data: Floats, scale: Floats, table: Floats) -> Floats:
    logs = np.empty(len(data))
    for row in range(len(scale)):
        cell_logs = table[row]
        for k in range(indptr[row], indptr[row + 1]):
            small = np.uint8(min(data[k], np.float32(TABULATED - 1)))
            logs[k] = cell_logs[small] if small == data[k] else np.log1p(data[k] * scale[row])
    return logs
