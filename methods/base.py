"""The interface of every method."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from vstbench.datasets.checks import as_counts, refuse_empty_cells
from vstbench.datasets.compute import Floats, Ints, serial_blas
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import InputError, listing
from vstbench.datasets.parameters import check_arguments
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import StoredValues, Values


class Method(BaseEstimator):
    """A normalisation, in scikit-learn's manner.

    A subclass stores its parameters unchanged in `__init__`, sets what it fits in `learn`, under names
    that end in an underscore, and returns the values from `apply`. It keeps no counts.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    #: The columns of `gene_params_` that the values depend on; `raw_<column>` is one before regularisation.
    gene_parameters: ClassVar[tuple[str, ...]] = ()

    genes_in_: pd.Index
    #: The positions of the genes that get values. `learn` may narrow it.
    modelled_: Ints

    def learn(self, counts: Counts) -> None:
        """Fit the method's parameters, if it has any."""

    def apply(self, counts: Counts) -> Any:
        """The values of the modelled genes: an array, a sparse matrix, or lazy `Values`."""
        raise NotImplementedError(f"{type(self).__name__} must define apply(self, counts)")

    def for_ranking(self, values: Values) -> Values:
        """The values whose variance chooses the variable genes."""
        return values

    @property
    def gene_params_(self) -> pd.DataFrame:
        """The fitted parameters of each modelled gene; no columns if the method has none."""
        return pd.DataFrame(self.gene_columns(), index=self.genes_in_[self.modelled_])

    def gene_columns(self) -> dict[str, Any]:
        """The columns of `gene_params_`."""
        return {name: getattr(self, f"{name}_") for name in self.gene_parameters}

    def comparable_params(self, depth: Floats) -> pd.DataFrame:
        """`gene_params_`, in the form in which to compare fits on cells of these depths."""
        return self.gene_params_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        try:
            return super().get_params(deep)
        except AttributeError as error:
            rule = "__init__ must store each parameter unchanged, under its own name"
            raise InputError(f"{type(self).__name__}: {rule}, but there is no self.{error.name}") from None

    def fit(self, data: Any, y: None = None) -> Self:
        check_arguments(getattr(self, "name", type(self).__name__), type(self), self.get_params(deep=False))
        counts = as_counts(data)
        refuse_empty_cells(counts)
        self.genes_in_, self.modelled_ = counts.genes, np.arange(counts.n_genes)
        with serial_blas:
            self.learn(counts)
        return self

    def transform(self, data: Any) -> Normalised:
        """Normalise cells with the stored fit. Genes are matched by name; those it never saw are left out."""
        if not hasattr(self, "genes_in_"):
            raise NotFittedError(f"{self!r} is not fitted yet: call fit first")
        counts = self._aligned(as_counts(data))
        refuse_empty_cells(counts)
        result = self.apply(counts)
        values = result if isinstance(result, Values) else StoredValues.of(result)
        if values.shape != (expected := (counts.n_cells, len(self.modelled_))):
            raise InputError(f"the method returned the shape {values.shape}, not cells by genes, {expected}")
        return Normalised(values, self, counts.cells)

    def fit_transform(self, data: Any, y: None = None) -> Normalised:
        counts = as_counts(data)
        return self.fit(counts).transform(counts)

    def _aligned(self, counts: Counts) -> Counts:
        known, given = self.genes_in_, counts.genes
        if given.equals(known):
            return counts
        if isinstance(known, pd.RangeIndex) or isinstance(given, pd.RangeIndex):
            if len(given) != len(known):
                raise InputError(f"the fit has {len(known):,} genes and these counts {len(given):,}, without names")
            return counts
        if repeated := [*known[known.duplicated()], *given[given.duplicated()]]:
            raise InputError(f"genes cannot be matched to the fit, as these names repeat: {listing(repeated)}")
        columns = given.get_indexer(known)
        if (columns < 0).any():
            raise InputError(f"these counts lack genes of the fit: {listing(known[columns < 0])}")
        return counts.take(genes=columns)
