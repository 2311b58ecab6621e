"""Telling fractional counts, such as estimated or ambient-corrected ones, from values that are already normalised."""

import numpy as np

from vstbench.datasets.counts import Counts

EXAMINED_CELLS = 200
LARGEST_LOG = 30


def sign_of_normalising(counts: Counts) -> str | None:
    """What shows that these values are not counts, if anything does."""
    if max(counts.map(lambda block, _: block.data.max(initial=0))) < LARGEST_LOG:
        return f"none reaches {LARGEST_LOG}, as after a logarithm"
    if _all_alike(counts.depth):
        return "every cell has the same total"
    if _all_alike(counts.profile.variance):
        return "every gene has the same variance"
    sample = counts.take(np.flatnonzero(counts.depth)[:: counts.n_cells // EXAMINED_CELLS + 1]).tocsr()
    cells = [values for values in np.split(sample.data, sample.indptr[1:-1]) if (values % 1).any()]
    # A transform of whole counts gives all of a cell's ones one value, and all of its twos another.
    fractions = [values[values % 1 > 0] for values in cells]
    if 2 * sum(len(np.unique(values)) for values in fractions) < sum(map(len, fractions)):
        return "a few values repeat throughout each cell, as when whole counts are transformed"
    if cells and all(_are_multiples(values) for values in cells):
        return "each cell's values are multiples of its smallest, as after scaling for depth"
    return None


def _all_alike(values: np.ndarray) -> bool:
    values = values[values > 0]
    return len(values) > 1 and bool(np.ptp(values) < 1e-3 * values.max())


def _are_multiples(values: np.ndarray) -> bool:
    ratios = np.unique(values)[:20] / values.min()
    return len(ratios) > 2 and ratios[1] < 10 and bool(np.abs(ratios - ratios.round()).max() < 0.01)
