"""A reference: a fit and its principal components, into which new cells are placed."""

import math
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from vstbench.datasets.base.compute import Bools, Floats, Ints
from vstbench.datasets.base.errors import InputError, listing, log
from vstbench.datasets.base.overwriting import Kind
from vstbench.datasets.base.parameters import Count, Fraction, check_arguments
from vstbench.datasets.counts import genes
from vstbench.datasets.counts.groups import Groups, has_column
from vstbench.datasets.counts.matrix import Counts
from vstbench.datasets.reading.options import PathLike, Use
from vstbench.datasets.reading.readers import load_counts
from vstbench.methods.base import CountsLike, Method
from vstbench.methods.matrix.normalised import PCA, Normalised
from vstbench.methods.storage import saving

LEAST_OVERLAP = 0.5
NEIGHBOURS = 15


@dataclass(frozen=True, eq=False)
class Projection:
    """Cells placed in a reference: what `Reference.project` returns.

    Attributes
    ----------
    scores : ndarray of shape (n_cells, n_components)
        The cells' coordinates on the reference's components.
    cells : pandas.Index of shape (n_cells,)
        The cells' names.
    missing : pandas.Index
        The reference's genes that the query lacks.
    confidences : pandas.DataFrame of shape (n_cells, n_labels), or None
        Each label's share of the votes of a cell's neighbours; rows sum to 1. None if the reference has no labels.

    Examples
    --------
    >>> import vstbench as vb
    >>> adata = vb.simulate("cell_types", cells=200, genes=500, types=2)
    >>> projection = vb.reference(adata[:150], labels="cell_type", pcs=5).project(adata[150:])
    >>> projection.scores.shape, projection.confidences.shape, len(projection.missing)
    ((50, 5), (50, 2), 0)
    """

    scores: Floats
    cells: pd.Index
    missing: pd.Index
    confidences: pd.DataFrame | None = None

    @property
    def predicted(self) -> pd.Series | None:
        """Each cell's label with the most votes; None if the reference has no labels."""
        if self.confidences is None:
            return None
        return self.confidences.idxmax(axis=1).rename("predicted")

    @property
    def confidence(self) -> pd.Series | None:
        """The predicted label's share of each cell's votes; None if the reference has no labels."""
        if self.confidences is None:
            return None
        return self.confidences.max(axis=1).rename("confidence")


def label_groups(counts: Counts, labels: str | None) -> Groups:
    """A reference's cells by label. At least one must have a label."""
    groups = Groups.of(counts.obs, labels)
    if not groups.names:
        raise InputError(f"no cell of the reference has a label in {labels!r}")
    return groups


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """A fitted method and its principal components, into which new cells are placed.

    `vstbench.reference` makes one. A cell's scores are `(values - centre) / scale @ loadings`, over `genes`.

    Attributes
    ----------
    model : Method
        The fit, which normalises a query.
    columns : ndarray of shape (n_genes,)
        The positions of `genes` among the model's modelled genes.
    centre, scale : ndarray of shape (n_genes,)
        Each gene's mean in the reference, and its divisor, which is 1 unless the PCA was scaled.
    loadings : ndarray of shape (n_genes, n_components)
    scores : ndarray of shape (n_cells, n_components)
        Those of the reference's cells.
    label_column : str or None
        The column of `obs` that the labels came from.
    label_names : list of str
        The distinct labels; empty if there are none.
    label_codes : ndarray of shape (n_cells,)
        Each cell's position in `label_names`, or -1 if it has no label.
    shares : ndarray of shape (n_input_genes,)
        Each gene's share of all counts, which corrects the depth of a query that lacks it.
    covariates : dict of str to float
        The median of each of the model's covariates, which a query that lacks it is given.

    Examples
    --------
    >>> import vstbench as vb
    >>> adata = vb.simulate("cell_types", cells=200, genes=500)
    >>> vb.reference(adata, "pearson", hvg=100, pcs=5)
    <Reference: 200 cells x 5 components of 100 genes, by pearson>
    """

    saved_name: ClassVar[str] = "Reference"
    saved_kind: ClassVar[Kind] = Kind.REFERENCE

    model: Method
    columns: Ints
    centre: Floats
    scale: Floats
    loadings: Floats
    scores: Floats
    label_column: str | None
    label_names: list[str]
    label_codes: Ints
    shares: Floats
    covariates: dict[str, float]

    @classmethod
    def of(cls, z: Normalised, pca: PCA, labels: str | None = None) -> Reference:
        """From normalised cells, a PCA of them, and the column of `obs` with their labels, if any."""
        z.model.require_stored_fit()
        groups = label_groups(z.counts, labels)
        totals = z.counts.gene_totals
        medians = {name: float(z.counts.obs[name].astype(float).median()) for name in z.model.covariate_columns}
        return cls(
            model=z.model,
            columns=z.genes.get_indexer(pca.genes),
            centre=pca.mean,
            scale=pca.scale,
            loadings=pca.loadings,
            scores=pca.scores,
            label_column=labels,
            label_names=[] if labels is None else groups.names,
            label_codes=groups.codes,
            shares=totals / totals.sum(),
            covariates=medians,
        )

    def __repr__(self) -> str:
        n_cells, n_components = self.scores.shape
        size = f"{n_cells:,} cells x {n_components} components of {len(self.genes):,} genes"
        return f"<Reference: {size}, by {self.model.spec}>"

    @property
    def genes(self) -> pd.Index:
        """The genes of the components, in the order of the rows of `loadings`."""
        return self.model.genes_in_[self._input_columns]

    @property
    def labels(self) -> pd.Categorical | None:
        """The labels of the reference's cells, if it has any."""
        if not self.label_names:
            return None
        return pd.Categorical.from_codes(self.label_codes, self.label_names)

    def save(self, path: PathLike) -> None:
        """Write the reference to a file, which `vstbench.load` opens.

        Parameters
        ----------
        path : str or path
            A new file, or a saved reference to replace. No other file is overwritten.

        Examples
        --------
        >>> import vstbench as vb
        >>> vb.reference(vb.simulate("null", cells=100, genes=200), pcs=3).save("reference.vstb")
        >>> vb.load("reference.vstb").scores.shape
        (100, 3)
        """
        saving.save(self, path)

    def project(
        self,
        query: CountsLike | PathLike,
        *,
        min_overlap: Fraction = LEAST_OVERLAP,
        neighbours: Count = NEIGHBOURS,
        across_species: bool = False,
    ) -> Projection:
        """Place cells with the stored quantities alone, so that no cell's scores depend on the others.

        Parameters
        ----------
        query : AnnData, DataFrame, sparse matrix, ndarray, Counts or path
            Raw counts, cells by genes. Genes are matched by name, and those that are missing sit at the centre.
        min_overlap : float, default 0.5
            The share of the reference's `genes` that the query must have.
        neighbours : int, default 15
            How many of the reference's cells vote on a label; at most the root of the number that have one.
        across_species : bool, default False
            Whether the genes of another species may be matched by symbol.

        Returns
        -------
        Projection

        Examples
        --------
        >>> import vstbench as vb
        >>> import numpy as np
        >>> adata = vb.simulate("cell_types", cells=200, genes=500)
        >>> reference = vb.reference(adata, pcs=5)
        >>> np.allclose(reference.project(adata[:10]).scores, reference.scores[:10])
        True
        """
        check_arguments("project", self.project, {"min_overlap": min_overlap, "neighbours": neighbours}, skip=1)
        counts = load_counts(query, Use.QUERY)
        if not across_species:
            genes.require_one_species(self.model.gene_names_, counts.gene_names)
        match = genes.match(self.model.gene_names_, counts.gene_names)
        match.report_ambiguous(self.model.genes_in_, self._input_columns)
        present = match.columns[self._input_columns] >= 0
        self._check_overlap(present, counts, min_overlap)
        lacking = [name for name in self.covariates if not has_column(counts.obs, name)]
        if lacking:
            log.warning("The query lacks the covariate %s, which sits at the reference's median", listing(lacking))
        scores = self.scores_of(counts, match.columns)
        confidences = self._votes(scores, counts.cells, neighbours) if self.label_names else None
        return Projection(scores=scores, cells=counts.cells, missing=self.genes[~present], confidences=confidences)

    def scores_of(self, counts: Counts, columns: Ints) -> Floats:
        """The scores of checked counts. `columns` says where each gene of the fit is in them, or is -1."""
        present = columns[self._input_columns] >= 0
        weights = self.loadings[present] / self.scale[present, None]
        values = self.normalise(counts, columns).values.take(genes=self.columns[present])
        return values.operator() @ weights - self.centre[present] @ weights

    def normalise(self, counts: Counts, columns: Ints) -> Normalised:
        """The stored fit's values of checked counts, which may lack some genes. `columns` is as for `scores_of`."""
        absent = {name: median for name, median in self.covariates.items() if not has_column(counts.obs, name)}
        # Or the molecules of the missing genes would be taken for shallower sequencing, and raise all the others.
        coverage = 1 - float(self.shares[columns < 0].sum())
        aligned = counts.annotated(**absent).arranged(columns, self.model.gene_names_, coverage=coverage)
        return self.model.transform(aligned)

    @property
    def _input_columns(self) -> Ints:
        """The positions of `genes` among all genes of the fit."""
        return self.model.modelled_[self.columns]

    def _check_overlap(self, present: Bools, counts: Counts, min_overlap: float) -> None:
        if present.all():
            return
        found = f"{present.sum():,} of the reference's {len(present):,} genes"
        missing = self.genes[~present]
        if present.mean() < min_overlap:
            raise InputError(
                f"the query has only {found}, under the {min_overlap:.0%} that is needed; the reference names genes as "
                f"in {listing(missing, 2)}, and the query as in {listing(counts.genes, 2)}"
            )
        log.warning("The query has %s; the others sit at its centre: %s", found, listing(missing))

    def _votes(self, scores: Floats, cells: pd.Index, neighbours: int) -> pd.DataFrame:
        """Nearer cells count for more. Few vote in a small reference, where the largest label would always win."""
        from sklearn.neighbors import KNeighborsClassifier

        labelled = self.label_codes >= 0
        voters = min(neighbours, math.isqrt(labelled.sum()))
        classifier = KNeighborsClassifier(voters, weights="distance", algorithm="brute")
        classifier.fit(self.scores[labelled], self.label_codes[labelled])
        return pd.DataFrame(classifier.predict_proba(scores), index=cells, columns=self.label_names)
