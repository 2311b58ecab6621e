"""`transform`: what a method adds to the contents of an input."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from vstbench.applying import layout, records
from vstbench.applying.reduction import Reduction
from vstbench.catalogue.accepted import MethodLike
from vstbench.catalogue.recipes import make_method
from vstbench.datasets.base.compute import Ints, in_order
from vstbench.datasets.base.errors import InputError, log
from vstbench.datasets.checking.gate import Input, caution_if_few_genes
from vstbench.datasets.contents import h5ad
from vstbench.datasets.contents.logged import RECORD
from vstbench.datasets.contents.parts import Elements
from vstbench.datasets.contents.streamed import Streamed, count_type
from vstbench.datasets.counts import genes
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.genes.scores import dispersions
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import PART_ENTRIES, Values
from vstbench.methods.steps.samples import per_sample

VALUES = "X_values"
CORRECTED = "corrected"
GENE_COLUMNS = ("var/modelled", "var/variance", "var/score", "var/highly_variable")


def choose_method(method: MethodLike | None, model: object, sample: str | None) -> tuple[Method, str]:
    """A new method or a fitted model, whichever is given, and its spec."""
    if (method is None) == (model is None):
        raise InputError("give either a method to fit (`method=`) or a fitted model to apply (`model=`)")
    if method is not None:
        unfitted = make_method(method)
        if sample is not None:
            unfitted = per_sample(unfitted, sample)
        is_as_typed = isinstance(method, str) and sample is None
        return unfitted, str(method).strip() if is_as_typed else unfitted.spec
    if not isinstance(model, Method) or not model.is_fitted:
        raise InputError("the model must be a fitted one, such as z.model; to place cells in a reference, use project")
    if sample is not None:
        raise InputError("a fitted model has already settled its samples")
    return model, model.spec


@dataclass(frozen=True)
class Transformation:
    """What `transform` is asked for. A method that is already fitted is applied as it is."""

    method: Method
    spec: str
    reduction: Reduction
    values: bool = False
    corrected: bool = False
    across_species: bool = False

    def write(self, opened: Input, path: Path) -> Method:
        """The input goes in first, so that whatever cannot be written is found before the fit. Returns that fit."""
        self.prepare(opened)
        with h5py.File(path, "w") as file:
            h5ad.write(file, opened.contents)
            model, additions = self.run(opened.counts)
            h5ad.add(file, additions)
        return model

    def prepare(self, opened: Input) -> None:
        """Refuse whatever can be known to fail, and make room in the input's contents for the result."""
        self.reduction.check(self.method, opened.counts)
        if self.corrected:
            self.method.require_corrected()
        caution_if_few_genes(opened.counts)
        layout.clear_x(opened)
        records.make_room(opened.contents, [*records.COMPONENTS, *GENE_COLUMNS, *self._dependent_parts])

    def run(self, counts: Counts) -> tuple[Method, Elements]:
        """The fit, and what it adds to the input's contents."""
        is_new_fit = not self.method.is_fitted
        if is_new_fit:
            z = self.method.fit_transform(counts)
        else:
            z = self.method.transform(counts, across_species=self.across_species)
            log.warning("The variable genes and components are these cells' own; project uses a reference's")
        pca = self.reduction.components(z)

        # A stored fit may have its genes in another order than the counts.
        modelled = genes.match(z.model.gene_names_, counts.gene_names).columns[z.model.modelled_]
        chosen = z.genes.get_indexer(pca.genes)
        variable = modelled[chosen]
        variances = z.gene_variance().to_numpy()[z.model.modelled_]
        scores = z.rankings(self.reduction.hvg_by).mean(axis=0)
        var = {
            "modelled": _for_all_genes(True, modelled, counts, otherwise=False),
            "variance": _for_all_genes(variances, modelled, counts, otherwise=np.nan),
            "score": _for_all_genes(scores, modelled, counts, otherwise=np.nan),
            "highly_variable": _for_all_genes(True, variable, counts, otherwise=False),
        }
        record = {
            "method": self.spec,
            "hvg": len(variable),
            "pcs": len(pca.variances),
            "fitted_on_these_cells": is_new_fit,
            "written": " ".join(self._dependent_parts),
            **records.record_of(z.model, self.reduction, counts),
        }
        logarithms = layout.logarithms_for_x(z, counts)
        additions = layout.logs_in_x(logarithms)
        additions["var"] = pd.DataFrame(var).join(dispersions(logarithms.survey.moments))
        additions["obsm"] = {"X_pca": pca.scores}
        additions["varm"] = {"PCs": _for_all_genes(pca.loadings, variable, counts, otherwise=0.0)}
        additions["uns"]["pca"] = {"variance": pca.variances, "variance_ratio": pca.variance_ratios}
        additions["uns"]["hvg"] = {"flavor": "seurat"}  # it tells scanpy's plot which columns to read
        additions["uns"][RECORD] |= record
        if self.values:
            in_order_of_counts = chosen[np.argsort(variable)]
            additions["obsm"][VALUES] = _streamed_values(z.values.take(genes=in_order_of_counts))
        if self.corrected:
            additions["layers"] = {CORRECTED: _streamed_corrected(z, modelled, counts)}
        return z.model, additions

    @property
    def _dependent_parts(self) -> list[str]:
        """Those that would mislead beside the values of a later result, which therefore sets them aside."""
        wanted = {f"obsm/{VALUES}": self.values, f"layers/{CORRECTED}": self.corrected}
        matrices = [key for key, is_wanted in wanted.items() if is_wanted]
        return [*layout.DISPERSIONS, *matrices]


def _for_all_genes(values: np.ndarray | bool, places: Ints, counts: Counts, otherwise: float) -> np.ndarray:
    """The values of the genes at these places, and `otherwise` for the rest."""
    spread = np.full((counts.n_genes, *np.shape(values)[1:]), otherwise)
    spread[places] = values
    return spread


def _streamed_values(values: Values) -> Streamed:
    def blocks() -> Iterator[np.ndarray]:
        return in_order(lambda rows: values.rows(rows).astype(np.float32), values.dense_blocks(PART_ENTRIES))

    def at_once() -> np.ndarray:
        return values.toarray(np.float32)

    return Streamed(values.shape, np.dtype(np.float32), is_sparse=False, blocks=blocks, at_once=at_once)


def _streamed_corrected(z: Normalised, modelled: Ints, counts: Counts) -> Streamed:
    """Over all genes of the counts, and empty for those that are not modelled."""
    corrected = z.model.corrected(z.counts, None)
    dtype = np.dtype(count_type(counts))

    def blocks() -> Iterator[sp.csr_matrix]:
        for part in corrected.sparse_blocks():
            arrays = part.data.astype(dtype), modelled[part.indices], part.indptr
            block = sp.csr_matrix(arrays, (part.shape[0], counts.n_genes))
            block.sort_indices()
            block.eliminate_zeros()
            yield block

    return Streamed(counts.shape, dtype, is_sparse=True, blocks=blocks)
