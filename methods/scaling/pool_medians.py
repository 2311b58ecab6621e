"""The medians of pools of neighbouring cells, which take nearly all of scran's time."""

import numpy as np

from vstbench.datasets.base.compute import Floats, Ints, chunks, in_order, kernel
from vstbench.methods.matrix.values import Values

RING_CELLS = 256
MOST_GUESSES = 30
#: About how wide the sums of a pool lie, relative to their median. It sets only how soon a cut is found.
SPREAD = 0.7
LARGEST_INTEGER = np.iinfo(np.int64).max


def pool_medians(ratios: Values, sizes: list[int]) -> Floats:
    """For each size and each start on the ring of cells, the median over genes of the pool's sum. None is negative."""
    n_cells = ratios.shape[0]

    def medians(starts: slice) -> Floats:
        cells = np.arange(starts.start - 1, starts.stop + sizes[-1] - 1) % n_cells
        cumulative = ratios.take(cells).toarray()
        for row in range(1, len(cumulative)):
            cumulative[row] += cumulative[row - 1]
        found = _medians_by_counting(cumulative, np.array(sizes), starts.stop - starts.start)
        for size, of_size in zip(sizes, found, strict=True):
            tied = np.flatnonzero(np.isnan(of_size))
            if len(tied):
                of_size[tied] = np.median(cumulative[tied + size] - cumulative[tied], axis=1)
        return found

    return np.hstack(list(in_order(medians, chunks(n_cells, RING_CELLS))))


@kernel
def _medians_by_counting(cumulative: Floats, sizes: Ints, n_pools: int) -> Floats:
    """Sizes by starts; NaN where genes are tied at the middle.

    A pool's median is close to that of the pool before it. A few counts from there find a cut that halves the genes,
    which is three times as quick as partitioning them.
    """
    n_genes = cumulative.shape[1]
    medians = np.full((len(sizes), n_pools), np.nan)
    pool = np.empty(n_genes)
    guesses = sizes * (cumulative[-1].mean() / len(cumulative))
    for start in range(n_pools):
        for row, size in enumerate(sizes):
            before = cumulative[start]
            after = cumulative[start + size]
            for gene in range(n_genes):
                pool[gene] = after[gene] - before[gene]
            cut = _halving_cut(pool, guesses[row])
            if not np.isnan(cut):
                guesses[row] = cut
                lower, upper = _either_side(pool, cut)
                medians[row, start] = upper if n_genes % 2 else (lower + upper) / 2
    return medians


@kernel
def _halving_cut(values: Floats, guess: float) -> float:
    """A positive number that half of the values lie under, rounded down; NaN if none is found."""
    low = 0.0
    high = np.inf
    for _ in range(MOST_GUESSES):
        n_under = 0
        for position in range(len(values)):
            n_under += values[position] < guess
        shortfall = len(values) // 2 - n_under
        if shortfall == 0:
            return guess
        if shortfall > 0:
            low = guess
        else:
            high = guess
        guess *= 1 + SPREAD * shortfall / len(values)
        if not low < guess < high:
            guess = (low + high) / 2
    return np.nan


@kernel
def _either_side(values: Floats, cut: float) -> tuple[float, float]:
    """The nearest value under the cut, and the nearest of the rest.

    Numbers that are not negative have the order of their bits, and only integers are compared in vector instructions.
    """
    bits = values.view(np.int64)
    cut_bits = np.float64(cut).view(np.int64)
    lower = 0
    upper = LARGEST_INTEGER
    for position in range(len(bits)):
        is_under = bits[position] < cut_bits
        lower = max(lower, bits[position] if is_under else 0)
        upper = min(upper, LARGEST_INTEGER if is_under else bits[position])
    return np.int64(lower).view(np.float64), np.int64(upper).view(np.float64)
