"""Plain functions and other libraries' transformers as methods."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from sklearn.base import clone

from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import parameters
from vstbench.datasets.base.specs import spell
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import SEEDS, Matrix, Method


class FitsAndTransforms(Protocol):
    def fit(self, counts: np.ndarray, /) -> object: ...

    def transform(self, counts: np.ndarray, /) -> Matrix: ...


class _Adapter(Method):
    """It has the name of the plug-in that it wraps, and whatever that declares."""

    @property
    def wrapped(self) -> object:
        raise NotImplementedError

    @property
    def spec(self) -> str:
        return _spec_of(self.wrapped)

    @property
    def claims(self) -> tuple[str, ...]:
        return self._declared("claims", ())

    @property
    def smallest(self) -> tuple[int, int]:
        return self._declared("smallest", (1, 1))

    @property
    def has_log_markers(self) -> bool:
        return self._declared("has_log_markers", False)

    def _declared(self, attribute: str, default: Any) -> Any:
        plug_in = getattr(self.wrapped, "func", self.wrapped)  # a `partial` hides its function's attributes
        return getattr(plug_in, attribute, default)


class Function(_Adapter):
    """A function from counts to values. It has no fit, so it is run afresh on every matrix.

    A plain function is wrapped in this wherever a method is expected. Do so yourself to ask for sparse counts.

    Parameters
    ----------
    function : callable
        It gets its own float64 copy of the counts, of shape (n_cells, n_genes), and returns finite values of that
        shape, dense or sparse.
    sparse : bool, default False
        Whether the copy is a SciPy `csr_array`, and not a NumPy array.

    Examples
    --------
    >>> import vstbench as vb
    >>> root = vb.Function(lambda counts: counts.sqrt(), sparse=True)
    >>> print(root.fit_transform([[0, 4], [9, 1]])[:])
    [[0. 2.]
     [3. 1.]]
    """

    saved_name = "Function"

    def __init__(self, function: Callable[..., Matrix], sparse: bool = False) -> None:
        self.function = function
        self.sparse = sparse

    @property
    def wrapped(self) -> object:
        return self.function

    def seeded(self, seed: int) -> Self:
        try:
            declared = parameters(self.function)
        except ValueError:  # it has no signature
            return self
        seeds = {key: seed for key in SEEDS if key in declared and declared[key].default is None}
        if seeds:
            self.function = partial(self.function, **seeds)
        return self

    def require_stored_fit(self) -> None:
        raise Undefined(f"{self.spec} is a plain function: it has no stored fit to apply to new cells")

    def apply(self, counts: Counts) -> Matrix:
        return self.function(counts.tocsr() if self.sparse else counts.toarray())


class Transformer(_Adapter):
    """Any object with `fit` and `transform`, such as a scikit-learn pipeline. It gets dense counts."""

    saved_name = "Transformer"

    def __init__(self, transformer: FitsAndTransforms) -> None:
        self.transformer = transformer

    @property
    def wrapped(self) -> object:
        return self.transformer

    def seeded(self, seed: int) -> Self:
        transformer = clone(self.transformer, safe=False)
        if hasattr(transformer, "get_params"):
            settings = transformer.get_params()
        else:
            settings = getattr(transformer, "__dict__", {})
        # A pipeline calls the seed of one of its steps `step__random_state`.
        seeds = {key: seed for key, value in settings.items() if key.rpartition("__")[2] in SEEDS and value is None}
        if seeds and hasattr(transformer, "set_params"):
            transformer.set_params(**seeds)
        elif seeds:
            settings.update(seeds)
        self.transformer = transformer
        return self

    def learn(self, counts: Counts) -> None:
        self.transformer_ = clone(self.transformer, safe=False)
        self.transformer_.fit(counts.toarray())

    def apply(self, counts: Counts) -> Matrix:
        return self.transformer_.transform(counts.toarray())


def _spec_of(plug_in: object) -> str:
    if isinstance(plug_in, partial):
        return spell(_spec_of(plug_in.func), plug_in.keywords)
    return getattr(plug_in, "__name__", type(plug_in).__name__)
