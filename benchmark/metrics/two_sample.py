"""Two-sided tests of each gene between two groups of cells. A gene that never varies gets p = 1."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import ttest_ind_from_stats

from vstbench.datasets.base.compute import Bools, Floats, Ints, chunks, in_order, kernel
from vstbench.datasets.base.errors import Undefined
from vstbench.methods.matrix.values import Moments, Values

COLUMN_ENTRIES = 2**21


def two_groups(is_first: Bools) -> tuple[Ints, Ints]:
    """The positions of the cells on each side of a test."""
    first = np.flatnonzero(is_first)
    second = np.flatnonzero(~is_first)
    if min(len(first), len(second)) < 2:
        raise Undefined("a test needs two cells in each half")
    return first, second


def welch(values: Values, first: Ints, second: Ints) -> Floats:
    """Welch's t-test, from the groups' moments, so that the values are never made dense."""
    _, p = welch_from_moments(values.take(first).moments, values.take(second).moments)
    return np.where(values.moments.squares > 0, p, 1)


def welch_from_moments(a: Moments, b: Moments) -> tuple[Floats, Floats]:
    """Each gene's t and p. One that is constant within both groups differs for certain, if its two means do."""
    with np.errstate(divide="ignore", invalid="ignore"):
        test = ttest_ind_from_stats(
            mean1=a.mean,
            std1=np.sqrt(a.variance),
            nobs1=a.n_cells,
            mean2=b.mean,
            std2=np.sqrt(b.variance),
            nobs2=b.n_cells,
            equal_var=False,
        )
    is_constant = (a.variance + b.variance == 0) & np.isclose(a.mean, b.mean, rtol=1e-12, atol=0)
    return np.where(is_constant, 0, test.statistic), np.where(is_constant, 1, test.pvalue)


def wilcoxon(values: Values, first: Ints, second: Ints) -> Floats:
    """The rank-sum test in its normal approximation, corrected for ties and for continuity."""
    u, ties = _statistics(values.take(first), values.take(second)).T
    pairs = len(first) * len(second)
    n = len(first) + len(second)
    variance = pairs / 12 * (n + 1 - ties / (n * (n - 1)))
    varies = values.moments.squares > 0
    z = np.divide(np.abs(u - pairs / 2) - 0.5, np.sqrt(np.abs(variance)), out=np.zeros_like(u), where=varies)
    return np.minimum(2 * ndtr(-z), 1)


def _statistics(first: Values, second: Values) -> Floats:
    """Genes are split into ever narrower strips, since cutting each from the whole would take quadratic time."""
    n_cells = first.shape[0] + second.shape[0]
    n_genes = first.shape[1]
    if n_cells * n_genes <= COLUMN_ENTRIES or n_genes == 1:
        return _rank_sums(_sorted_columns(first), _sorted_columns(second))
    first = first.load()
    second = second.load()

    def of_strip(genes: slice) -> Floats:
        return _statistics(first.take(genes=genes), second.take(genes=genes))

    width = max(n_genes // 8 + 1, COLUMN_ENTRIES // n_cells)
    return np.vstack(list(in_order(of_strip, chunks(n_genes, width))))


def _sorted_columns(values: Values) -> Floats:
    columns = np.empty(values.shape[::-1])
    for rows in values.dense_blocks(2**17):
        columns[:, rows] = values.rows(rows).T
    columns.sort()
    return columns


@kernel
def _rank_sums(first: Floats, second: Floats) -> Floats:
    """For each pair of sorted rows: Mann and Whitney's U, and the sum of `t**3 - t` over runs of ties."""
    results = np.empty((len(first), 2))
    for gene in range(len(first)):
        a = first[gene]
        b = second[gene]
        i = j = 0
        u = ties = 0.0
        while i < len(a) or j < len(b):
            value = min(a[i] if i < len(a) else np.inf, b[j] if j < len(b) else np.inf)
            start_i, start_j = i, j
            while i < len(a) and a[i] == value:
                i += 1
            while j < len(b) and b[j] == value:
                j += 1
            run = float(i - start_i + j - start_j)
            u += (i - start_i) * (start_j + j) / 2
            ties += run * run * run - run
        results[gene, 0] = u
        results[gene, 1] = ties
    return results
