"""What `normalize` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import ArrayLike, DTypeLike

from vstbench.datasets.base.compute import EVERY, Floats, Ints, Selection
from vstbench.datasets.base.errors import InputError, listing, log
from vstbench.datasets.base.parameters import POSITIVE, at_least
from vstbench.datasets.counts import exclusion
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.genes.ranking import top_of_each
from vstbench.methods.matrix.pca import principal_components
from vstbench.methods.matrix.rescaling import rescaled
from vstbench.methods.matrix.values import Values

#: Cells or genes: one or several names or positions, a mask, or a slice.
Key = ArrayLike | slice


class Model(Protocol):
    """What a result needs of the fitted `Method` that made it."""

    gene_names_: pd.DataFrame
    modelled_: Ints

    def rank(self, z: Normalised, by: str | None) -> Floats: ...

    def marker_values_of(self, z: Normalised, depth: float | None) -> Normalised: ...

    def corrected(self, counts: Counts, depth: float | None) -> Values: ...

    def allow_scaling(self, scale: bool) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class PCA:
    """Principal components: what `Normalised.pca` returns. `scores` is `(values - mean) / scale @ loadings`.

    Attributes
    ----------
    scores : ndarray of shape (n_cells, n_components)
    loadings : ndarray of shape (n_genes, n_components)
        Orthonormal columns, in each of which the largest loading is positive.
    variances : ndarray of shape (n_components,)
        The variance of each component's scores, the largest first.
    mean : ndarray of shape (n_genes,)
        Each gene's mean value.
    genes : pandas.Index of shape (n_genes,)
        The genes of `loadings`, `mean` and `scale`.
    scale : ndarray of shape (n_genes,)
        Each gene's divisor: its standard deviation if the PCA was scaled and the gene varies, and otherwise 1.
    variance_ratios : ndarray of shape (n_components,)
        Each component's share of the variance of these genes.

    Examples
    --------
    >>> import vstbench as vb
    >>> pca = vb.compose("raw").fit_transform([[1, 5], [3, 5], [5, 5]]).pca(1)
    >>> print(pca.mean, pca.variances.round(6), pca.variance_ratios.round(6))
    [3. 5.] [4.] [1.]
    """

    scores: Floats
    loadings: Floats
    variances: Floats
    mean: Floats
    genes: pd.Index
    scale: Floats
    variance_ratios: Floats

    def __repr__(self) -> str:
        n_cells, n_components = self.scores.shape
        return (
            f"<PCA: {n_cells:,} cells x {n_components} components, with {self.variance_ratios.sum():.0%} of the "
            f"variance of {len(self.genes):,} genes>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Normalised[M: Model]:
    """Normalised values, cells by modelled genes. They are computed when asked for, and never stored.

    `z[cells, genes]` gives some of them as an array, and `numpy.asarray(z)` all. For most built-in methods,
    variances and principal components need no dense matrix.

    Attributes
    ----------
    values : Values of shape (n_cells, n_modelled)
        The lazy matrix.
    model : Method
        The fit, which can `transform` other cells and `save` itself.
    counts : Counts of shape (n_cells, n_genes)
        The counts, with all genes of the fit.
    before_step : Normalised or None
        If the method ends in a step that keeps every gene, or in `+pca`, the result that the step started from.

    Examples
    --------
    >>> import vstbench as vb
    >>> z = vb.normalize(vb.simulate("cell_types", cells=200, genes=500), "log1p")
    >>> z
    <Normalised: 200 cells x 500 genes, by Log1p()>
    >>> z[:10, z.variable_genes(50)].shape
    (10, 50)
    """

    values: Values
    model: M
    counts: Counts
    before_step: Normalised | None = None

    def __repr__(self) -> str:
        return f"<Normalised: {self.shape[0]:,} cells x {self.shape[1]:,} genes, by {self.model!r}>"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of cells and of modelled genes."""
        return self.values.shape

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def cells(self) -> pd.Index:
        """The cells' names."""
        return self.counts.cells

    @cached_property
    def genes(self) -> pd.Index:
        """The genes that the method models, in input order."""
        return self._input_genes[self.model.modelled_]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        if copy is False:
            raise ValueError("the values are not stored, so they cannot be had without a copy")
        return self.values.toarray(dtype or np.float64)

    def __getitem__(self, key: Key | tuple[Key, Key]) -> Floats:
        """Dense values of some cells, or of `[cells, genes]`.

        Parameters
        ----------
        key : cells, or a pair of cells and genes
            Each by position, slice, mask or name. Where the genes' names are numbers, as those of an array are, a
            number is a name.

        Returns
        -------
        ndarray of shape (n_cells, n_genes)
            Without the axis of a single cell or gene.

        Examples
        --------
        >>> import vstbench as vb
        >>> import pandas as pd
        >>> z = vb.compose("sqrt").fit_transform(pd.DataFrame({"CD3E": [4, 0], "LYZ": [1, 9]}))
        >>> print(z[:, "LYZ"], z[0])
        [1. 3.] [2. 1.]
        """
        cells, genes = key if isinstance(key, tuple) else (key, EVERY)
        rows = _positions(cells, self.cells, "cells", numbers_are_names=isinstance(cells, pd.Index))
        columns = _positions(genes, self.genes, "genes", numbers_are_names=True)
        distinct, repeats = np.unique(columns, return_inverse=True)
        wanted: Selection = EVERY if len(distinct) == self.shape[1] else distinct
        dense = self.values.take(rows.ravel(), wanted).toarray()
        if not np.array_equal(distinct, columns):
            dense = dense[:, repeats.ravel()]
        return dense.reshape(rows.shape + columns.shape)[()]

    def tocsr(self, dtype: DTypeLike = np.float64) -> sp.csr_matrix:
        """The values as a sparse matrix, for a method that keeps zeros.

        Parameters
        ----------
        dtype : dtype, default float64

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_cells, n_modelled)

        Examples
        --------
        >>> import vstbench as vb
        >>> vb.compose("log1p").fit_transform([[0, 4], [9, 1]]).tocsr().nnz
        3
        """
        return sp.csr_matrix(self.values.tocsr(dtype))

    def corrected_counts(self, depth: float | None = None) -> AnnData:
        """sctransform's counts as they would be at one depth.

        Parameters
        ----------
        depth : float, optional
            A cell's total. By default it is the median of the fit or, with samples, the lowest of their medians.

        Returns
        -------
        AnnData of shape (n_cells, n_modelled)
            With sparse whole numbers in `X`.

        Examples
        --------
        >>> import vstbench as vb
        >>> z = vb.normalize(vb.simulate("null", cells=200, genes=300, theta=5), "sctransform_v2")
        >>> corrected = z.corrected_counts()
        >>> print(corrected.shape == z.shape, corrected.X.dtype)
        True int32
        """
        POSITIVE.also(None).check("depth", depth)
        deepest = max(self.counts.depth.max(), depth or 0)
        dtype = np.int32 if deepest < 2**24 else np.int64
        matrix = sp.csr_matrix(self.model.corrected(self.counts, depth).tocsr(dtype))
        obs = self.counts.obs.set_axis(self.cells.astype(str))
        var = self.counts.var.iloc[self.model.modelled_].set_axis(self.genes.astype(str))
        return AnnData(matrix, obs, var)

    def marker_values(self) -> Normalised:
        """The values on which markers are tested: the method's own, before any choice or scaling of genes.

        For `seurat_sct` they are log1p of the corrected counts. Nothing is fitted again.

        Returns
        -------
        Normalised
            Of the same cells, and of the genes that its own `model` models, which may be more than these.

        Examples
        --------
        >>> import vstbench as vb
        >>> z = vb.compose("sqrt+hvg[n=1]+zscore").fit_transform([[1, 4], [9, 1]])
        >>> print(z.shape, z.marker_values()[:].tolist())
        (2, 1) [[1.0, 2.0], [3.0, 1.0]]
        """
        return self.model.marker_values_of(self, None)

    def gene_variance(self) -> pd.Series:
        """The variance of each gene's values, with the number of cells less one as the divisor.

        Returns
        -------
        pandas.Series of shape (n_genes,)
            For every input gene; NaN for those that are not modelled.

        Examples
        --------
        >>> import vstbench as vb
        >>> vb.compose("raw").fit_transform([[1, 5], [3, 5], [5, 5]]).gene_variance().tolist()
        [4.0, 0.0]
        """
        variance = self.values.moments.variance if len(self) > 1 else np.nan
        return self._by_input_gene(variance, "variance")

    def gene_scores(self, by: str | None = None) -> pd.Series:
        """What `variable_genes` ranks by. With samples, the mean over them.

        Parameters
        ----------
        by : {"variance", "residual", "vst", "trend", "scanpy"}, optional
            As for `variable_genes`.

        Returns
        -------
        pandas.Series of shape (n_genes,)
            For every input gene; NaN for those that are not modelled.

        Examples
        --------
        >>> import vstbench as vb
        >>> vb.compose("raw+zscore").fit_transform([[1, 4], [3, 5], [5, 6]]).gene_scores().tolist()
        [4.0, 1.0]
        """
        return self._by_input_gene(self.rankings(by).mean(axis=0), "score")

    def variable_genes(self, n: int = 2000, by: str | None = None, exclude: str | Iterable[str] = ()) -> pd.Index:
        """The most variable genes, the most variable first.

        Parameters
        ----------
        n : int, default 2000
            How many; all that vary, if there are no more. With samples, the result is the union of each one's `n`.
        by : {"variance", "residual", "vst", "trend", "scanpy"}, optional
            The variance of the values, that of Pearson residuals, Seurat's score, the variance of log1p beyond
            its trend, or scanpy's normalised dispersion. By default it is the method's own way: Seurat's for
            logarithms, roots and scaled counts, and the variance for most others.
        exclude : str or iterable of str, default ()
            What to leave out: genes by symbol or identifier, and the families `mitochondrial` and `ribosomal`. In
            text, commas separate them.

        Returns
        -------
        pandas.Index
            The genes' names.

        Examples
        --------
        >>> import vstbench as vb
        >>> import pandas as pd
        >>> counts = pd.DataFrame({"ACTB": [5, 5, 5], "CD3E": [1, 2, 3], "LYZ": [0, 9, 1]})
        >>> list(vb.compose("raw").fit_transform(counts).variable_genes(2))
        ['LYZ', 'CD3E']
        """
        return self.genes[self.variable_columns(n, by, exclude)]

    def variable_columns(self, n: int, by: str | None = None, exclude: str | Iterable[str] = ()) -> Ints:
        """`variable_genes`, as positions among the modelled genes."""
        at_least(1).check("the number of variable genes", n)
        excluded = exclusion.find(self.model.gene_names_, exclude)
        excluded.report()
        is_excluded = excluded.is_excluded[self.model.modelled_]
        return top_of_each(np.where(is_excluded, np.nan, self.rankings(by)), n)

    def rankings(self, by: str | None = None) -> Floats:
        """Each sample's scores of the modelled genes, of shape (n_samples, n_modelled)."""
        if by not in self._rankings:
            self._rankings[by] = self.model.rank(self, by)
        return self._rankings[by]

    def pca(self, n_components: int = 50, genes: Iterable[Any] | None = None, scale: bool = False) -> PCA:
        """Centred principal components.

        Parameters
        ----------
        n_components : int, default 50
            How many. A matrix that has fewer gives those, with a notice.
        genes : iterable, optional
            Names, positions or a mask. By default, all modelled genes.
        scale : bool, default False
            Whether each gene is given unit variance first. Residuals refuse it.

        Returns
        -------
        PCA

        Examples
        --------
        >>> import vstbench as vb
        >>> z = vb.normalize(vb.simulate("cell_types", cells=200, genes=500), "pearson")
        >>> pca = z.pca(5, z.variable_genes(100))
        >>> pca.scores.shape, pca.loadings.shape
        ((200, 5), (100, 5))
        """
        at_least(1).check("the number of components", n_components)
        self.model.allow_scaling(scale)
        columns = EVERY if genes is None else self._columns(genes)
        values = self.values.take(genes=columns)
        mean = values.moments.mean
        variance = values.moments.variance
        sd = np.ones_like(variance)
        if scale:
            np.sqrt(variance, out=sd, where=variance > 0)
            values = rescaled(values, gene_weight=1 / sd)
        components = principal_components(values, n_components)
        found = len(components.variances)
        if found < n_components:
            log.warning("%d cells by %d genes have only %d components, not %d", *values.shape, found, n_components)
        return PCA(
            scores=components.scores,
            loadings=components.loadings,
            variances=components.variances,
            mean=mean,
            genes=self.genes[columns],
            scale=sd,
            variance_ratios=components.variances / (variance / sd**2).sum(),
        )

    @cached_property
    def _rankings(self) -> dict[str | None, Floats]:
        return {}

    @cached_property
    def _input_genes(self) -> pd.Index:
        """The names of all genes of the fit, made unique."""
        genes = self.model.gene_names_.index
        return genes if genes.is_unique else make_index_unique(genes.astype(str))

    def _by_input_gene(self, by_modelled: Floats | float, name: str) -> pd.Series:
        values = np.full(len(self._input_genes), np.nan)
        values[self.model.modelled_] = by_modelled
        return pd.Series(values, self._input_genes, name=name)

    def _columns(self, genes: Iterable[Any]) -> Ints:
        """The positions of genes that are given by name, by position, or by a mask of the input or modelled genes."""
        if isinstance(genes, pd.Series) and genes.dtype == bool:
            genes = genes.index[genes]
        given = np.asarray(genes if hasattr(genes, "__array__") else list(genes))
        is_mask = given.dtype == bool
        are_positions = given.dtype.kind in "iu" and self.genes.dtype.kind not in "iu"
        if is_mask and len(given) == len(self._input_genes):
            names = self._input_genes[given]
        elif is_mask or are_positions:
            names = self.genes[given]
        else:
            names = given
        if not len(names) or pd.Index(names).has_duplicates:
            raise InputError("give at least one gene, and each only once")
        return _by_name(names, self.genes, "genes")


def _positions(key: Any, names: pd.Index, kind: str, numbers_are_names: bool) -> Ints:
    """In the shape of the key."""
    name_kinds = "OUSiu" if numbers_are_names and names.dtype.kind in "iu" else "OUS"
    if not isinstance(key, slice) and np.size(key) and np.asarray(key).dtype.kind in name_kinds:
        return _by_name(np.atleast_1d(key), names, kind).reshape(np.shape(key))
    return np.asarray(np.arange(len(names))[key])


def _by_name(wanted: np.ndarray | pd.Index, names: pd.Index, kind: str) -> Ints:
    if not names.is_unique:
        raise InputError(f"the {kind}' names are not unique, so select them by position")
    positions = names.get_indexer(wanted)
    if (positions < 0).any():
        raise InputError(f"these {kind} are not in the normalised matrix: {listing(wanted[positions < 0])}")
    return positions
