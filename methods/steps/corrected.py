"""The logarithms of sctransform's corrected counts."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from vstbench.datasets.base.compute import Floats, Selection
from vstbench.datasets.base.parameters import OptionalPositive
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.matrix.values import Values
from vstbench.methods.steps.base import ValueStep


class LogCorrected(ValueStep):
    """log1p of sctransform's corrected counts, on which Seurat tests markers.

    Parameters
    ----------
    base : Method
        The method that this step follows, which must have corrected counts.
    depth : float, optional
        The depth that the counts are corrected to. By default it is the median of the fit.
    """

    step = "log_corrected"
    ranks_genes_by = "vst"
    residual = False
    gives_marker_values = True
    has_log_markers = True

    def __init__(self, base: Method, depth: OptionalPositive = None) -> None:
        super().__init__(base)
        self.depth = depth

    def change(self, values: Values, counts: Counts) -> Values:
        return _Logged(self.corrected(counts, self.depth))


@dataclass(frozen=True, eq=False)
class _Logged(Values):
    """log1p of sparse values."""

    base: Values

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape

    def rows(self, rows: slice) -> Floats:
        return self.sparse_rows(rows).toarray()

    def sparse_rows(self, rows: slice) -> sp.csr_array:
        block = self.base.sparse_rows(rows)
        return sp.csr_array((np.log1p(block.data), block.indices, block.indptr), shape=block.shape)

    def _take(self, cells: Selection, genes: Selection) -> Values:
        return _Logged(self.base.take(cells, genes))
