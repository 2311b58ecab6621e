"""The sparse logarithms in a result's `X`, on which scanpy tests and plots genes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from vstbench.datasets.base.compute import Floats, Ints, in_order
from vstbench.datasets.base.errors import BadResult
from vstbench.datasets.contents import streamed
from vstbench.datasets.counts import genes
from vstbench.datasets.counts.blocks import MemoryStore
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import Moments, Values
from vstbench.methods.scaling.log1p import Log1p


class Survey(NamedTuple):
    """All that a result notes of its logarithms. It is gathered in one pass, since each pass computes them anew."""

    #: A hash of each cell.
    fingerprints: Ints
    #: With the logarithm undone: each cell's total, and each gene's moments.
    totals: Floats
    moments: Moments


@dataclass(frozen=True, eq=False)
class Logarithms:
    """Natural logarithms for all genes of the counts."""

    counts: Counts
    #: Those of the modelled genes, and where each of these is in the counts.
    values: Values
    columns: Ints
    #: What they are, as the end of a sentence.
    source: str

    @classmethod
    def of(cls, z: Normalised, counts: Counts) -> Logarithms:
        """The marker values of these counts' result if they are sparse logarithms, and otherwise log1p's."""
        spec = z.model.spec
        if not z.model.has_log_markers:
            return cls.of_log1p(counts, f"{spec} is not marked as giving sparse logarithms")
        markers = z.marker_values()
        # A stored fit may have its genes in another order than the counts, and a query may lack some.
        columns = genes.match(markers.model.gene_names_, counts.gene_names).columns[markers.model.modelled_]
        present = np.flatnonzero(columns >= 0)
        values = markers.values if len(present) == len(columns) else markers.values.take(genes=present)
        return cls(counts, values, columns[present], f"the logarithms on which {spec} tests markers")

    @classmethod
    def of_log1p(cls, counts: Counts, reason: str) -> Logarithms:
        values = Log1p().fit_transform(counts).values
        return cls(counts, values, np.arange(counts.n_genes), f"the values of log1p, since {reason}")

    @property
    def description(self) -> str:
        if not self._n_unmodelled:
            return self.source
        return (
            f"{self.source}; for the {self._n_unmodelled:,} genes that it does not model, the counts are scaled by "
            "the same factor as the rest of the cell, and logged"
        )

    @cached_property
    def matrix(self) -> streamed.Streamed | sp.csr_matrix:
        """As float32. Where the counts are in a file, it is computed block by block whenever it is read."""

        def blocks() -> Iterator[sp.csr_matrix]:
            return in_order(self._rows, self.counts.blocks)

        matrix = streamed.Streamed(self.counts.shape, np.dtype(np.float32), is_sparse=True, blocks=blocks)
        return streamed.loaded(matrix) if isinstance(self.counts.store, MemoryStore) else matrix

    @cached_property
    def survey(self) -> Survey:
        n_cells, n_genes = self.counts.shape
        matrix = self.matrix

        def of_rows(rows: slice) -> tuple[Ints, Floats, Floats]:
            block = self._rows(rows) if isinstance(matrix, streamed.Streamed) else matrix[rows]
            scaled = sp.csr_array((np.expm1(block.data, dtype=float), block.indices, block.indptr), block.shape)
            sums = [np.bincount(block.indices, powers, n_genes) for powers in (scaled.data, scaled.data**2)]
            return streamed.fingerprints(block), scaled.sum(axis=1), np.array(sums)

        fingerprints = []
        totals = []
        by_gene = np.zeros((2, n_genes))
        for own_fingerprints, own_totals, own_sums in in_order(of_rows, self.counts.blocks):
            fingerprints.append(own_fingerprints)
            totals.append(own_totals)
            by_gene += own_sums
        sums, squares = by_gene
        moments = Moments(sums / n_cells, squares - sums**2 / n_cells, n_cells).without_noise(rounding=1e-6)
        return Survey(np.concatenate(fingerprints), np.concatenate(totals), moments)

    @property
    def _n_unmodelled(self) -> int:
        return self.counts.n_genes - len(self.columns)

    @cached_property
    def _is_modelled(self) -> np.ndarray:
        return np.isin(np.arange(self.counts.n_genes), self.columns)

    def _rows(self, rows: slice) -> sp.csr_matrix:
        part = self.values.sparse_rows(rows)
        if part.data.min(initial=0) < 0:
            raise BadResult("the method declares `has_log_markers`, but log(1 + x) of a count is never negative")
        arrays = part.data, self.columns[part.indices], part.indptr
        block = sp.csr_matrix(arrays, (part.shape[0], self.counts.n_genes), np.float32, copy=True)
        if self._n_unmodelled:
            block = block + self._unmodelled_rows(rows, part)
        block.sort_indices()
        block.eliminate_zeros()
        return block

    def _unmodelled_rows(self, rows: slice, modelled_logs: sp.csr_array) -> sp.csr_array:
        """Zeros would say that these genes are not expressed. Under a size factor, this is the method's own formula."""
        block = self.counts.rows(rows)
        before = block.tocsr(self.counts.n_genes) @ self._is_modelled.astype(float)
        after = modelled_logs.expm1().sum(axis=1)
        factors = np.divide(after, before, out=np.ones(len(before)), where=before > 0)
        logs = np.log1p(block.data * block.spread(factors))
        logs[self._is_modelled[block.indices]] = 0
        return block.tocsr(self.counts.n_genes, logs.astype(np.float32))
