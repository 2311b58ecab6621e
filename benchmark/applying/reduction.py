"""From a method's values to variable genes and principal components."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vstbench.datasets.base.errors import InputError, unknown
from vstbench.datasets.base.parameters import at_least
from vstbench.datasets.checking.gate import refuse_empty_cells
from vstbench.datasets.counts import exclusion
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.genes.scores import FLAVOURS
from vstbench.methods.matrix.normalised import PCA, Normalised


@dataclass(frozen=True)
class Reduction:
    """The options of that, under the names that `transform` gives them."""

    hvg: int
    pcs: int
    hvg_by: str | None = None
    exclude: tuple[str, ...] = ()
    scale: bool = False

    def __post_init__(self) -> None:
        # Text, an index or a generator becomes plain names, which can be read twice and be recorded.
        object.__setattr__(self, "exclude", exclusion.names_in(self.exclude))

    @classmethod
    def for_method(cls, method: Method, **options: Any) -> Reduction:
        """The method's own numbers of genes and components, unless the options give others."""
        return cls(hvg=method.pipeline_genes, pcs=method.pipeline_components).changed(**options)

    def changed(self, **options: Any) -> Reduction:
        """With those of the options that are not None."""
        given = {name: value for name, value in options.items() if value is not None}
        return replace(self, **given)

    def check(self, method: Method, counts: Counts) -> None:
        """Refuse what can be refused before the fit."""
        at_least(1).check("hvg", self.hvg)
        at_least(1).check("pcs", self.pcs)
        if method.fixes_components and self.pcs != method.pipeline_components:
            raise InputError(
                f"{method.spec} has {method.pipeline_components} components, and `pcs=` asks for {self.pcs}: "
                f"leave it out, or end the method with +pca[n={self.pcs}]"
            )
        if self.hvg_by not in (None, *FLAVOURS):
            raise unknown("way to rank genes", self.hvg_by, FLAVOURS)
        if counts.n_cells < 2:
            raise InputError("variable genes and their components need at least two cells; project places single ones")
        gene_names = method.gene_names_ if method.is_fitted else counts.gene_names
        exclusion.find(gene_names, self.exclude)
        method.allow_scaling(self.scale)
        refuse_empty_cells(counts)
        method.columns_used(counts)

    def components(self, z: Normalised) -> PCA:
        """Over the variable genes, in their input order."""
        columns = np.sort(z.variable_columns(self.hvg, self.hvg_by, self.exclude))
        return z.pca(self.pcs, z.genes[columns], self.scale)
