"""Plain functions and other libraries' transformers as methods."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import clone

from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import Undefined
from vstbench.datasets.specs import spell
from vstbench.methods.base import Method


class Function(Method):
    """A function from counts to values. It has no fit, so it is run afresh on every matrix.

    It gets its own float64 copy of the counts, cells by genes: a NumPy array or, with `sparse`,
    a SciPy `csr_array`.
    """

    def __init__(self, function: Callable[[Any], Any], sparse: bool = False) -> None:
        self.function = function
        self.sparse = sparse

    @property
    def spec(self) -> str:
        return _name(self.function)

    def require_stored_fit(self) -> None:
        raise Undefined(f"{self.spec} is a plain function: it has no stored fit to apply to new cells")

    def apply(self, counts: Counts) -> Any:
        return self.function(counts.tocsr() if self.sparse else counts.toarray())


class Transformer(Method):
    """Any object with `fit` and `transform`, such as a scikit-learn pipeline. It gets dense counts."""

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    @property
    def spec(self) -> str:
        return _name(self.transformer)

    def learn(self, counts: Counts) -> None:
        self.transformer_ = clone(self.transformer, safe=False)
        self.transformer_.fit(counts.toarray())

    def apply(self, counts: Counts) -> Any:
        return self.transformer_.transform(counts.toarray())


def _name(plug_in: Any) -> str:
    if isinstance(plug_in, partial):
        return spell(_name(plug_in.func), plug_in.keywords)
    return getattr(plug_in, "__name__", type(plug_in).__name__)
