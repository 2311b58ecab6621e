"""The types that a user may give as data and as a method."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method


class Transformer(Protocol):
    """An object in scikit-learn's manner."""

    def fit(self, counts: Any, /) -> Any: ...

    def transform(self, counts: Any, /) -> Any: ...


#: Cells by genes: in memory, as a path, or as the name of a public data set.
type CountsLike = AnnData | pd.DataFrame | np.ndarray | sp.sparray | sp.spmatrix | Counts | str | os.PathLike[str]
#: Counts, the spec of a simulation, or a function that makes counts.
type DataLike = CountsLike | Callable[..., Any]
#: A spec, a `Method` or its class, a function of the counts, or an object with `fit` and `transform`.
type MethodLike = str | Method | Transformer | Callable[..., Any]
#: The code of a saved model's plug-ins.
type PlugIns = MethodLike | Sequence[MethodLike] | None
