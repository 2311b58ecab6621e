"""Count matrices, cells by genes. No cell is empty, and each shrinks towards few, small counts."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

from vstbench.datasets.base.compute import Ints

type Matrix = np.ndarray | sp.sparray | sp.spmatrix

LAYOUTS: dict[str, Callable[[np.ndarray], Matrix]] = {
    "dense": np.array,
    "csr": sp.csr_array,
    "csc": sp.csc_array,
    "coo": sp.coo_array,
    "fortran": lambda counts: np.array(counts, order="F"),
}
DTYPES = ("float64", "int64", "float32", "int32", "int16", "uint16", "uint8")
#: The largest count in a matrix is often one that just fits a narrow dtype.
CEILINGS = (3, 30, 255, 32_767, 65_535, 1_000_000)


@st.composite
def count_arrays(
    draw: st.DrawFn,
    min_cells: int = 1,
    max_cells: int | None = None,
    min_genes: int = 1,
    max_genes: int | None = None,
    max_count: int = CEILINGS[-1],
) -> Ints:
    """Arbitrary int64 arrays, by default up to five more than the least on each side.

    They include extreme depths, constant and undetected genes, and a single cell.

    Parameters
    ----------
    min_cells, max_cells : int
        The range of the number of rows. `max_cells` is by default `min_cells + 5`.
    min_genes, max_genes : int
        The range of the number of columns. `max_genes` is by default `min_genes + 5`.
    max_count : int
        The largest count.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Of arrays of shape (cells, genes), in which no cell is empty.

    Examples
    --------
    >>> import vstbench as vb
    >>> from hypothesis import given
    >>> from vstbench import testing
    >>> @given(testing.count_arrays(max_count=30))
    ... def test_no_cell_is_empty(counts):
    ...     assert counts.sum(axis=1).all()
    >>> test_no_cell_is_empty()
    """
    if max_cells is None:
        max_cells = min_cells + 5
    if max_genes is None:
        max_genes = min_genes + 5
    n_genes = draw(st.integers(min_genes, max_genes))
    lower_ceilings = [ceiling for ceiling in CEILINGS if ceiling < max_count]
    ceiling = draw(st.sampled_from([*lower_ceilings, max_count]))
    count = st.integers(0, min(3, ceiling)) | st.integers(0, ceiling) | st.just(ceiling)
    cell = st.lists(count, min_size=n_genes, max_size=n_genes)
    counts = np.array(draw(st.lists(cell, min_size=min_cells, max_size=max_cells)), np.int64)
    constant_gene = st.tuples(st.integers(0, n_genes - 1), st.just(0) | count)
    for gene, level in draw(st.lists(constant_gene, max_size=2)):
        counts[:, gene] = level
    # Hypothesis can seldom remove a gene from all the cells' lists at once, but it can shrink one of these to 0.
    chances = draw(st.lists(st.sampled_from(range(10)), min_size=n_genes, max_size=n_genes))
    dropped = np.flatnonzero(np.array(chances) == 0)[: n_genes - min_genes]
    counts = np.delete(counts, dropped, axis=1)
    return _without_empty_cells(counts)


@st.composite
def simulated_arrays(draw: st.DrawFn, min_cells: int = 30, min_genes: int = 40) -> Ints:
    """Negative-binomial int64 arrays of up to twice that size, for methods that need data with some structure.

    The first three genes may be undetected, constant, and seen in one cell alone.

    Parameters
    ----------
    min_cells, min_genes : int
        The fewest rows and columns.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Of arrays of shape (cells, genes), in which no cell is empty.

    Examples
    --------
    >>> import vstbench as vb
    >>> from hypothesis import given
    >>> from vstbench import testing
    >>> @given(testing.simulated_arrays(min_cells=10))
    ... def test_the_number_of_cells(counts):
    ...     assert 10 <= len(counts) <= 20
    >>> test_the_number_of_cells()
    """
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_cells = draw(st.integers(min_cells, 2 * min_cells))
    n_genes = draw(st.integers(min_genes, 2 * min_genes))
    mean_log_depth = draw(st.integers(0, 5))
    sd_log_depth = draw(st.sampled_from([0.3, 1, 2]))
    depths = rng.lognormal(mean_log_depth, sd_log_depth, n_cells)
    theta = draw(st.sampled_from([2, 10, 0.5]))
    mean = np.outer(depths, rng.lognormal(0, 1.2, n_genes))
    counts = rng.negative_binomial(theta, theta / (theta + mean)).clip(0, CEILINGS[-1])
    if n_genes >= 3 and draw(st.booleans()):
        counts[:, :3] = 0, 3, 0
        counts[0, 2] = 5000
    return _without_empty_cells(counts)


@st.composite
def count_matrices(
    draw: st.DrawFn,
    arrays: st.SearchStrategy[Ints] | None = None,
    layouts: Sequence[str] = tuple(LAYOUTS),
    dtypes: Sequence[str] = DTYPES,
) -> Matrix:
    """`arrays`, by default `count_arrays()`, dense or sparse, in any of the dtypes that holds them.

    Parameters
    ----------
    arrays : hypothesis.strategies.SearchStrategy, optional
        A strategy of integer arrays of shape (cells, genes).
    layouts : sequence of str
        Among "dense", "fortran", "csr", "csc" and "coo".
    dtypes : sequence of str
        Names of NumPy dtypes. An array that none of them holds exactly is not drawn.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Of NumPy arrays and SciPy sparse arrays of shape (cells, genes).

    Examples
    --------
    >>> import vstbench as vb
    >>> from hypothesis import given
    >>> from vstbench import testing
    >>> @given(testing.count_matrices(layouts=["csr"], dtypes=["uint8"]))
    ... def test_the_storage(counts):
    ...     assert counts.format == "csr" and counts.dtype == "uint8"
    >>> test_the_storage()
    """
    if arrays is None:
        largest_held = max(map(largest, dtypes))
        arrays = count_arrays(max_count=min(largest_held, CEILINGS[-1]))
    counts = draw(arrays.filter(lambda counts: fitting_dtypes(counts, dtypes)))
    layout = draw(st.sampled_from(layouts))
    dtype = draw(st.sampled_from(fitting_dtypes(counts, dtypes)))
    return LAYOUTS[layout](counts.astype(dtype))


def fitting_dtypes(counts: Ints, dtypes: Sequence[str] = DTYPES) -> list[str]:
    return [dtype for dtype in dtypes if counts.max() <= largest(dtype)]


def largest(dtype: str) -> int:
    """The count up to which the dtype is exact."""
    if np.dtype(dtype).kind == "f":
        return 2 ** (np.finfo(dtype).nmant + 1)
    return int(np.iinfo(dtype).max)


def _without_empty_cells(counts: Ints) -> Ints:
    counts[~counts.any(axis=1), -1] = 1
    return counts
