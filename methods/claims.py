"""The properties that a method may promise."""

from collections.abc import Callable

from vstbench.datasets.base.errors import unknown

ORDER = "order"
ZEROS = "zeros"
DEPTH = "depth_invariant"
EQUIVARIANT = "equivariant"
STABLE = "stable_variance"
CLAIMS = (ORDER, ZEROS, DEPTH, EQUIVARIANT, STABLE)


def claims[F](*properties: str, smallest: tuple[int, int] = (1, 1)) -> Callable[[F], F]:
    """Declare what a function promises, and the fewest cells and genes that it takes, for `vstbench check`.

    Parameters
    ----------
    *properties : str
        Any of these:

        - `order`: within a cell, a larger count never has a smaller value;
        - `zeros`: a count of zero has the value zero;
        - `depth_invariant`: under the stored fit, multiplying a cell's counts does not change its values;
        - `equivariant`: reordering the cells or the genes only reorders the values;
        - `stable_variance`: on null data, no tier of abundance has over 1.5 times the variance of another.
    smallest : tuple of (int, int), default (1, 1)
        The fewest cells and genes that the function takes. It is not checked on less.

    Returns
    -------
    callable
        A decorator, which sets the attributes `claims` and `smallest` and returns the same function.

    Examples
    --------
    >>> import vstbench as vb
    >>> @vb.claims("order", "zeros")
    ... def root(counts):
    ...     return counts**0.5
    >>> vb.compose(root).claims
    ('order', 'zeros')
    """
    for name in properties:
        if name not in CLAIMS:
            raise unknown("claim", name, CLAIMS)

    def declare(function: F) -> F:
        function.claims = properties  # type: ignore[attr-defined]
        function.smallest = smallest  # type: ignore[attr-defined]
        return function

    return declare
