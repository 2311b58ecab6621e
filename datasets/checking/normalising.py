"""Telling counts, whole or fractional, from values that are already normalised."""

from itertools import pairwise

import numpy as np

from vstbench.datasets.base.compute import Floats, Ints
from vstbench.datasets.counts.blocks import Block, offsets_of
from vstbench.datasets.counts.matrix import Counts

EXAMINED_CELLS = 200
#: Whole numbers are nearly always counts, so they get a quicker look.
GLANCED_CELLS = 16
FEWEST_VALUES = 10
LARGEST_LOG = 30
USUAL_TOTALS = (1e4, 1e5, 1e6)
#: Counts as common as this in one cell have neighbours: there are no twenty fours without a single three.
COMMON = 20


def sign_of_rounding(counts: Counts) -> str | None:
    """What shows that these whole numbers were scaled for depth and then rounded, if anything does."""
    cells = _values_by_cell(_sample(counts, GLANCED_CELLS))
    if len(cells) < 3 or max(map(len, cells)) < FEWEST_VALUES:
        return None
    sizes = np.array([len(values) for values in cells])
    values = np.concatenate(cells)
    totals = np.add.reduceat(values, offsets_of(sizes)[:-1], dtype=float)
    spread = min(totals.std(), (totals + sizes / 2).std())  # the second, for values that were rounded down
    for target in USUAL_TOTALS:
        # Rounding moves each value by under 1. Cells that were sampled down to one depth hit it exactly, and
        # those that were only drawn with that depth scatter by its root.
        is_near = np.abs(totals - target) <= np.minimum(sizes, 0.01 * target)
        if (
            is_near.mean() >= 0.9
            and spread < 0.4 * np.sqrt(target)
            and (totals != target).mean() >= 0.25
            and np.ptp(totals[is_near]) > 0
        ):
            return f"every cell's total is {target:,.0f}, give or take rounding"
    steps = _values_above_gaps(values, sizes)
    has_steps = steps > 0
    if has_steps.mean() > 0.25 and len(set(steps[has_steps])) > 2:
        totals = totals[has_steps]
        steps = steps[has_steps]
        if np.log(totals).std() < np.log(totals / steps).std():
            return "each cell's values come in steps of its own size, which evens out the totals"
    return None


def sign_of_normalising(counts: Counts) -> str | None:
    """What shows that these fractional values are not estimated or ambient-corrected counts, if anything does."""
    if max(counts.map(lambda block, _: block.data.max(initial=0))) < LARGEST_LOG:
        return f"none reaches {LARGEST_LOG}, as after a logarithm"
    if _all_alike(counts.depth):
        return "every cell has the same total"
    if _all_alike(counts.profile.variance):
        return "every gene has the same variance"
    sample = _sample(counts, EXAMINED_CELLS)
    cells = [values for values in _values_by_cell(sample) if (values % 1).any()]
    # A transform of whole counts gives all of a cell's ones one value, and all of its twos another.
    fractions = [values[values % 1 > 0] for values in cells]
    if 2 * sum(len(np.unique(values)) for values in fractions) < sum(map(len, fractions)):
        return "a few values repeat throughout each cell, as when whole counts are transformed"
    if cells and all(_are_multiples(values) for values in cells):
        return "each cell's values are multiples of its smallest, as after scaling for depth"
    if _share_one_ratio(sample.tocsr(counts.n_genes)[:GLANCED_CELLS].toarray()):
        return "between two cells, many genes have just the same ratio, as in FPKM"
    return None


def _sample(counts: Counts, size: int) -> Block:
    cells = np.arange(0, counts.n_cells, counts.n_cells // size + 1)
    return counts.take(cells).rows(slice(0, len(cells)))


def _values_by_cell(sample: Block) -> list[np.ndarray]:
    values = sample.data.astype(float)
    return [values[start:stop] for start, stop in pairwise(sample.indptr.tolist()) if stop > start]


def _values_above_gaps(values: Floats, sizes: Ints) -> Floats:
    """For each cell of these sizes, the least common value whose predecessor is absent, or 0.

    Values are in units of their greatest common divisor. A cell's largest may be a ceiling, and does not count.
    """
    # Each pair of a cell and a value becomes one number, so that one sort serves all cells.
    span = 2**40
    keys = np.repeat(span * np.arange(len(sizes)), sizes) + values.clip(max=span - 1).astype(np.int64)
    distinct, repeats = np.unique(keys, return_counts=True)
    cells, distinct = np.divmod(distinct, span)
    distinct //= max(np.gcd.reduce(distinct), 1)
    is_in_one_cell = cells[1:] == cells[:-1]
    previous = np.append(0, distinct[:-1] * is_in_one_cell)
    is_above_gap = (distinct - previous > 1) & (repeats >= COMMON) & np.append(is_in_one_cell, False)
    found = np.zeros(len(sizes))
    with_gap, first = np.unique(cells[is_above_gap], return_index=True)
    found[with_gap] = distinct[is_above_gap][first]
    return found


def _share_one_ratio(cells: np.ndarray) -> bool:
    """A gene's own factor, such as its length, cancels in a ratio: all genes with equal counts then give the same."""
    is_fraction = np.abs(cells - cells.round()) > 0.01
    shared = []
    for first, second in pairwise(range(len(cells))):
        in_both = is_fraction[first] & is_fraction[second]
        steps = np.round(np.log(cells[first, in_both] / cells[second, in_both]) * 1e4)
        repeats = np.unique(steps[steps != 0], return_counts=True)[1]
        shared.append(repeats.max(initial=0) >= max(COMMON / 2, 0.05 * len(steps)))
    return bool(2 * sum(shared) > len(shared))


def _all_alike(values: np.ndarray) -> bool:
    values = values[values > 0]
    return len(values) > 1 and bool(np.ptp(values) < 1e-3 * values.max())


def _are_multiples(values: np.ndarray) -> bool:
    ratios = np.unique(values)[:20] / values.min()
    return len(ratios) > 2 and ratios[1] < 10 and bool(np.abs(ratios - ratios.round()).max() < 0.01)
