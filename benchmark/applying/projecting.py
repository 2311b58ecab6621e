"""`project`: what a reference adds to the contents of a query."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import pandas as pd

from vstbench.applying import layout, records
from vstbench.applying.reduction import Reduction
from vstbench.applying.references import ReferenceOptions, reference_from
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.checking.gate import Input, refuse_empty_cells
from vstbench.datasets.contents import h5ad
from vstbench.datasets.contents.parts import Elements
from vstbench.datasets.counts import genes
from vstbench.datasets.counts.groups import column_of
from vstbench.datasets.counts.matrix import MIN_CELLS, Counts
from vstbench.methods.base import Method
from vstbench.methods.projection import Projection, Reference
from vstbench.methods.steps.base import Step

NAMES = ("uns/projection", "obsm/confidences", "obs/predicted", "obs/confidence")


@dataclass(frozen=True)
class Query:
    """Cells that are to be placed in a reference, and on what terms."""

    opened: Input
    min_overlap: float
    across_species: bool

    def write(self, source: Reference | Input, options: ReferenceOptions, path: Path) -> None:
        """The query goes in first, so that whatever cannot be written is found before any fit."""
        counts = self.opened.counts
        refuse_empty_cells(counts)
        layout.clear_x(self.opened)
        records.make_room(self.opened.contents, [*records.COMPONENTS, *NAMES])
        with h5py.File(path, "w") as file:
            h5ad.write(file, self.opened.contents)
            reference = reference_from(source, options, self._check)
            projection = reference.project(counts, min_overlap=self.min_overlap, across_species=self.across_species)
            h5ad.add(file, _additions(projection, reference))
            columns = genes.match(reference.model.gene_names_, counts.gene_names).columns
            logarithms = layout.logarithms_for_x(reference.normalise(counts, columns), counts)
            h5ad.add(file, layout.logs_in_x(logarithms))

    def _check(self, reference: Counts, model: Method, reduction: Reduction) -> None:
        """Refuse what can be known to fail before the reference's variable genes are."""
        query = self.opened.counts
        if not self.across_species:
            genes.require_one_species(reference.gene_names, query.gene_names)
        n_shared = (genes.match(reference.gene_names, query.gene_names).columns >= 0).sum()
        # A step may keep fewer genes, and a model leaves out the rarest.
        fewest_variable = 1 if isinstance(model, Step) else min(reduction.hvg, len(reference.detected_in(MIN_CELLS)))
        if n_shared < self.min_overlap * fewest_variable:
            raise InputError(
                f"the query has only {n_shared:,} of the reference's genes, too few to hold {self.min_overlap:.0%} of "
                f"its variable ones; the reference names genes as in {reference.genes[0]}, and the query as in "
                f"{query.genes[0]}"
            )
        for column in model.columns_used(reference):
            may_be_covariate = column_of(reference.obs, column, "model").dtype.kind in "biuf"
            if not may_be_covariate:  # a missing covariate sits at its median
                column_of(query.obs, column, "sample or batch")


def _additions(projection: Projection, reference: Reference) -> Elements:
    record = {"method": reference.model.spec, "missing_genes": projection.missing.astype(str).to_numpy(object)}
    additions: Elements = {"obsm": {"X_pca": projection.scores}, "uns": {"projection": record}}
    if projection.confidences is not None:
        votes = pd.DataFrame({"predicted": projection.predicted, "confidence": projection.confidence})
        additions["obs"] = votes.astype({"predicted": "category"})
        additions["obsm"]["confidences"] = projection.confidences.to_numpy()
        record["labels"] = reference.label_names
    return additions
