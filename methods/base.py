"""The interface of every method."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from vstbench.datasets.base.compute import Floats, Ints, serial_blas
from vstbench.datasets.base.errors import BadResult, InputError, Undefined, listing
from vstbench.datasets.base.parameters import check_arguments, parameters
from vstbench.datasets.base.specs import spell
from vstbench.datasets.checking.gate import as_counts, refuse_empty_cells
from vstbench.datasets.counts import genes
from vstbench.datasets.counts.matrix import Counts
from vstbench.datasets.reading.options import PathLike, Use
from vstbench.methods.genes.scores import gene_scores, has_enough_for_trend
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import StoredValues, Values
from vstbench.methods.storage import saving

#: The names of parameters that are seeds.
SEEDS = ("seed", "random_state")

#: Numbers, cells by genes.
type Matrix = np.ndarray | sp.sparray | sp.spmatrix | pd.DataFrame
#: Whatever holds counts in memory.
type CountsLike = Counts | AnnData | Matrix
#: Named arrays, each with one value for each modelled gene.
GeneColumns = dict[str, np.ndarray]


class Method(BaseEstimator):
    """A normalisation, in scikit-learn's manner.

    To write one, subclass this and define up to three methods:

    - `__init__` stores each parameter unchanged, under its own name, and does nothing else. A run gives its seed to
      a parameter that is called `seed` or `random_state` and is None.
    - `learn` fits the method, and stores what it finds under names that end in an underscore. It keeps no counts.
    - `apply` returns the values of any cells from the stored fit alone. It is the only one that is required.

    `fit` and `transform` call them, and are not to be overridden: they check the counts and match the genes first.
    A fit that holds only numbers, text, arrays and tables can be saved. Raise `vstbench.Undefined` for counts that
    the method has no answer for.

    Attributes
    ----------
    gene_parameters : tuple of str
        Set on the class: the fitted attributes, less their underscore, that hold a value for each modelled gene.
    claims : tuple of str
        Set on the class: the optional properties that the method promises. See `vstbench.claims`.
    smallest : tuple of (int, int)
        Set on the class: the fewest cells and genes that the method takes.
    ranks_genes_by : {"variance", "residual", "vst", "trend", "scanpy"}, default "variance"
        Set on the class: how genes are ranked unless another way is asked for.
    pipeline_genes : int, default 2000
        Set on the class: how many variable genes are chosen unless another number is asked for.
    pipeline_components : int, default 50
        Set on the class: likewise, how many principal components are taken.
    fixes_components : bool, default False
        Whether that number is a part of the method, as after the step `+pca`, so that no other may be asked for.
    has_log_markers : bool, default False
        Set on the class: whether its marker values are the natural `log(1 + x)` of scaled or corrected counts, and
        so are sparse. `vstbench.transform` then puts them in `X`, where it otherwise puts those of `log1p`.
    gene_names_ : pandas.DataFrame
        Set by `fit`: a row for each gene of the counts, with its identifiers.
    modelled_ : ndarray of shape (n_modelled,)
        Set by `fit`: the positions, in order, of the genes that get values; all, unless `learn` narrows it.

    Examples
    --------
    >>> import vstbench as vb
    >>> import numpy as np
    >>> class Ratio(vb.Method):
    ...     gene_parameters = ("share",)
    ...
    ...     def __init__(self, offset=0.0):
    ...         self.offset = offset
    ...
    ...     def learn(self, counts):
    ...         self.share_ = counts.gene_totals / counts.depth.sum()
    ...
    ...     def apply(self, counts):
    ...         expected = np.outer(counts.depth, self.share_)
    ...         return (counts.toarray() + self.offset) / (expected + self.offset)
    >>> model = Ratio().fit(np.array([[1, 3], [1, 3]]))
    >>> model.gene_params_["share"].tolist()
    [0.25, 0.75]
    >>> print(model.transform(np.array([[5, 3]]))[:])
    [[2.5 0.5]]
    """

    #: A built-in method's name in specs and in saved files, and its other spellings.
    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    gene_parameters: ClassVar[tuple[str, ...]] = ()
    # These are `Any` because a subclass may give either a value or a property.
    claims: Any = ()
    smallest: Any = (1, 1)
    ranks_genes_by: Any = "variance"
    pipeline_genes: Any = 2000
    pipeline_components: Any = 50
    fixes_components: Any = False
    has_log_markers: Any = False

    gene_names_: pd.DataFrame
    modelled_: Ints
    #: The `ranks_genes_by` at the time of the fit. Fits saved in format 1 have none, and all ranked by variance.
    ranks_genes_by_: str = "variance"

    # What a subclass defines.

    def learn(self, counts: Counts) -> None:
        """Fit the method's parameters, if it has any.

        Parameters
        ----------
        counts : Counts of shape (n_cells, n_genes)
            Checked counts, in which no cell is empty.
        """

    def apply(self, counts: Counts) -> Matrix | Values:
        """Compute the values of the modelled genes from the stored fit.

        Parameters
        ----------
        counts : Counts of shape (n_cells, n_genes)
            Any cells, with all genes of the fit in its order. `modelled_counts` selects the modelled ones.

        Returns
        -------
        ndarray, sparse matrix or lazy Values of shape (n_cells, n_modelled)
            Finite numbers.
        """
        raise NotImplementedError(f"{type(self).__name__} must define apply(self, counts)")

    # What a user calls.

    def fit(self, data: CountsLike, y: None = None) -> Self:
        """Fit the method to counts.

        Parameters
        ----------
        data : AnnData, DataFrame, sparse matrix, ndarray or Counts of shape (n_cells, n_genes)
            Raw counts.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        Method
            This method, fitted.

        Examples
        --------
        >>> import vstbench as vb
        >>> vb.compose("log1p").fit([[1, 3], [2, 6]]).target_
        6.0
        """
        counts = self._start_fit(data)
        with serial_blas:
            self.learn(counts)
        return self

    def transform(self, data: CountsLike, *, across_species: bool = False) -> Normalised[Self]:
        """Normalise cells with the stored fit.

        Parameters
        ----------
        data : AnnData, DataFrame, sparse matrix, ndarray or Counts of shape (n_cells, n_genes)
            Raw counts of every gene of the fit. Genes are matched by name, and those that it never saw are left out.
        across_species : bool, default False
            Whether the genes of another species may be matched by symbol.

        Returns
        -------
        Normalised of shape (n_cells, n_modelled)

        Examples
        --------
        >>> import vstbench as vb
        >>> model = vb.compose("pf").fit([[1, 3], [2, 6]])
        >>> print(model.transform([[1, 2]])[:])
        [[2. 4.]]
        """
        self._require_fit()
        counts = as_counts(data, Use.QUERY)
        if not across_species:
            genes.require_one_species(self.gene_names_, counts.gene_names)
        counts = self._aligned(counts)
        refuse_empty_cells(counts)
        return self._normalise(counts)

    def fit_transform(self, data: CountsLike, y: None = None) -> Normalised[Self]:
        """Fit the method to counts, and normalise the same cells.

        Parameters
        ----------
        data : AnnData, DataFrame, sparse matrix, ndarray or Counts of shape (n_cells, n_genes)
            Raw counts.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        Normalised of shape (n_cells, n_modelled)

        Examples
        --------
        >>> import vstbench as vb
        >>> print(vb.compose("pf").fit_transform([[1, 3], [2, 6]])[:])
        [[1.5 4.5]
         [1.5 4.5]]
        """
        counts = as_counts(data)
        return self.fit(counts).transform(counts)

    def save(self, path: PathLike) -> None:
        """Write the fit to a file, which `vstbench.load` opens.

        Parameters
        ----------
        path : str or path
            A new file, or a saved model to replace. No other file is overwritten.

        Examples
        --------
        >>> import vstbench as vb
        >>> vb.compose("pearson[theta=10]").fit([[1, 3], [2, 6]]).save("pearson.vstb")
        >>> vb.load("pearson.vstb").spec
        'pearson[theta=10]'
        """
        self._require_fit()
        saving.save(self, path)

    @property
    def spec(self) -> str:
        """The name, with the parameters that differ from their defaults, as in `pearson[theta=10]`."""
        name = vars(type(self)).get("name", type(self).__name__)
        return spell(name, self.changed_params())

    @property
    def is_fitted(self) -> bool:
        """Whether `fit` has been called."""
        return hasattr(self, "gene_names_")

    @property
    def genes_in_(self) -> pd.Index:
        """The names of all genes of the fit, modelled or not."""
        return self.gene_names_.index

    @property
    def gene_params_(self) -> pd.DataFrame:
        """The fitted parameters of each modelled gene; `raw_<column>` is one before regularisation."""
        return pd.DataFrame(self.gene_columns(), index=self.genes_in_[self.modelled_])

    def modelled_counts(self, counts: Counts) -> Counts:
        """Of counts with the genes of the fit, the modelled genes."""
        return counts.take(genes=self.modelled_)

    # What a subclass may override.

    @property
    def residual(self) -> bool:
        """Whether a model of the counts has already set the scale of each gene's values."""
        return False

    @property
    def is_control(self) -> bool:
        """Whether it is there to anchor the metrics, and not to be used."""
        return False

    @property
    def covariate_columns(self) -> list[str]:
        """The numeric columns of `obs` that the values depend on."""
        return []

    @property
    def chooses_genes(self) -> bool:
        """Whether its ranking of the genes stands through the steps that follow it."""
        return False

    @property
    def gives_marker_values(self) -> bool:
        """Whether markers are tested on its values as they are."""
        return True

    def columns_used(self, counts: Counts) -> list[str]:
        """The columns of `obs` that a fit reads. It refuses those that will not do."""
        return []

    def rank(self, z: Normalised, by: str | None) -> Floats:
        """Scores that choose the variable genes of one of its results, of shape (n_samples, n_modelled)."""
        if by is not None:
            return gene_scores(z, by)[None]
        # A ranking by variance needs no trend, and is spared the pass over the counts that asks.
        if self.ranks_genes_by_ == "variance" or has_enough_for_trend(z.counts):
            return self.default_scores(z)[None]
        return gene_scores(z, "variance")[None]

    def default_scores(self, z: Normalised) -> Floats:
        """Each modelled gene's score in one of its results, when no way to rank them is asked for."""
        return gene_scores(z, self.ranks_genes_by_)

    def marker_values_of(self, z: Normalised, depth: float | None) -> Normalised:
        """The marker values of one of its results. Corrected counts among them are at `depth`, if it is given."""
        return z

    def corrected(self, counts: Counts, depth: float | None) -> Values:
        """The modelled genes' counts, as they would be at one depth."""
        raise self._lacks_corrected()

    def require_corrected(self) -> None:
        """Refuse, before any fit, if there will be no corrected counts."""
        if type(self).corrected is Method.corrected:
            raise self._lacks_corrected()

    def require_stored_fit(self) -> None:
        """Refuse, with the reason, if the fit cannot be applied to new cells."""

    def gene_columns(self) -> GeneColumns:
        """The columns of `gene_params_`. One that is fitted for each sample or batch ends in `[its name]`."""
        return {name: getattr(self, f"{name}_") for name in self.gene_parameters}

    def comparable_columns(self, depth: Floats) -> GeneColumns:
        """The parameters that the values depend on and their raw estimates, as fits at these depths compare."""
        columns = self.gene_columns()
        return {name: values for name, values in columns.items() if name.removeprefix("raw_") in self.gene_parameters}

    # The parameters.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, as in scikit-learn; with `deep`, also those of the methods among them."""
        try:
            return super().get_params(deep)
        except AttributeError as error:
            rule = "__init__ must store each parameter unchanged, under its own name"
            raise InputError(f"{type(self).__name__}: {rule}, but there is no self.{error.name}") from None

    def settings(self) -> dict[str, Any]:
        """Every parameter, for the record, with those of the methods that this one is made of."""
        return {key: _described(value) for key, value in self.get_params(deep=False).items()}

    def changed_params(self) -> dict[str, Any]:
        """The parameters that differ from their defaults; a method among them is given by its spec."""
        settings = self.get_params(deep=False)
        changed = {}
        for key, parameter in parameters(type(self)).items():
            if key in settings and repr(settings[key]) != repr(parameter.default):
                value = settings[key]
                changed[key] = value.spec if isinstance(value, Method) else value
        return changed

    def seeded(self, seed: int) -> Self:
        """Set each seed that is None, here and in the methods that this one is made of."""
        for key, value in self.get_params(deep=False).items():
            if isinstance(value, Method):
                value.seeded(seed)
            elif key in SEEDS and value is None:
                self.set_params(**{key: seed})
        return self

    def allow_scaling(self, scale: bool) -> None:
        """Refuse to scale residuals to unit variance."""
        if scale and self.residual:
            raise InputError(
                f"{self.spec} gives residuals, whose variances are the signal, so they are not scaled; "
                "leave the scaling off, or ask for z-scores of residuals with the step +zscore"
            )

    def _start_fit(self, data: CountsLike) -> Counts:
        """Check the parameters and the counts, and note the genes."""
        name = getattr(self, "name", type(self).__name__)
        check_arguments(name, type(self), self.get_params(deep=False))
        counts = as_counts(data)
        refuse_empty_cells(counts)
        self._note_genes(counts)
        return counts

    def _note_genes(self, counts: Counts) -> None:
        self.gene_names_ = counts.gene_names
        self.modelled_ = np.arange(counts.n_genes)
        self.ranks_genes_by_ = self.ranks_genes_by

    def _normalise(self, counts: Counts) -> Normalised[Self]:
        """Of counts that are checked and have the genes of the fit."""
        result = self.apply(counts)
        values = result if isinstance(result, Values) else StoredValues.of(result)
        expected = (counts.n_cells, len(self.modelled_))
        if values.shape != expected:
            raise BadResult(f"the method returned the shape {values.shape}, not cells by genes, {expected}")
        return Normalised(values, copy(self), counts)  # a copy, so that a later fit does not change the result

    def _aligned(self, counts: Counts) -> Counts:
        """The counts with the genes of the fit, in its order."""
        match = genes.match(self.gene_names_, counts.gene_names)
        if match.is_same:
            return counts  # `arranged` would drop their totals, and the columns of `var` that are not names
        match.refuse_ambiguous(self.genes_in_)
        missing = match.columns < 0
        if missing.any():
            raise InputError(f"these counts lack genes of the fit: {listing(self.genes_in_[missing])}")
        return counts.arranged(match.columns, self.gene_names_)

    def _require_fit(self) -> None:
        if not self.is_fitted:
            raise NotFittedError(f"{self!r} is not fitted yet: call fit first")

    def _lacks_corrected(self) -> Undefined:
        return Undefined(f"{self.spec} has no corrected counts; sctransform_v1 and sctransform_v2 have")


class FittedCellsOnly(Method):
    """A method that estimates something for each cell from all of them, and so has no values for other cells."""

    def require_stored_fit(self) -> None:
        raise Undefined(f"{self.spec} has values only for the cells that it was fitted on, and cannot transform others")

    def _start_fit(self, data: CountsLike) -> Counts:
        counts = super()._start_fit(data)
        self.cells_digest_ = counts.digest
        return counts

    def _aligned(self, counts: Counts) -> Counts:
        counts = super()._aligned(counts)
        if counts.digest != self.cells_digest_:
            self.require_stored_fit()
        return counts


def _described(value: object) -> object:
    if isinstance(value, Method):
        return {"method": value.spec, **value.settings()}
    if callable(value):
        return getattr(value, "__name__", repr(value))
    return value
