"""Genes and cells whose values cannot be counts, whatever their names.

Each sign is one that the noise of counting all but rules out. A vector here is one gene's values in some cells, or
one cell's values in all genes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammainc

from vstbench.datasets.base.compute import Floats, Ints
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.counts.blocks import new_columns
from vstbench.datasets.counts.matrix import Counts

SAMPLED_CELLS = 48
#: Of the cells that have a value for nearly every gene, this many of the deepest, the first and the last are examined.
SUSPECT_CELLS = 4
LARGEST_GENES = 3
#: A sign counts if chance would show it in fewer than this share of matrices.
CHANCE = 1e-6
#: Fewer genes or cells show nothing.
FEWEST = 4
#: The signs that rest on no probability need more.
ENOUGH = 20
#: Larger whole numbers are rounded in float32, so that different ones may become the same.
EXACT = 2**24


class Finding(NamedTuple):
    kind: str
    place: int
    cause: str


def refuse_implausible(counts: Counts) -> None:
    """Refuse a running number, an identifier, a total or a measurement that stands among the genes or the cells."""
    if min(counts.shape) < FEWEST:
        return
    cells = _spread(counts.n_cells, SAMPLED_CELLS)
    sample = _Sample(counts, cells)
    finding = _implausible_gene(counts, sample) or _implausible_cell(counts, sample)
    if finding is None or sample.is_free_of_noise():
        return
    names = counts.genes if finding.kind == "gene" else counts.cells
    raise InputError(
        f"the {finding.kind} {str(names[finding.place])!r} does not look like counts: {finding.cause}. "
        f"Remove it or, if it is a real {finding.kind}, give `read(trust_counts=True)`"
    )


class _Sample:
    """Some cells' counts."""

    def __init__(self, counts: Counts, cells: Ints) -> None:
        self.cells = cells
        self.block = counts.take(cells).rows(slice(0, len(cells)))
        self.matrix = self.block.tocsr(counts.n_genes)

    def values(self, genes: Ints) -> Floats:
        """A row for each of these genes."""
        columns = new_columns(genes, self.matrix.shape[1])
        return self.block.take_genes(columns).tocsr(len(genes)).toarray().T

    @cached_property
    def usual_cell(self) -> Floats:
        """Each gene's mean, less any cells that are so deep that they may not be cells."""
        depth = self.matrix.sum(axis=1)
        return self.matrix[depth <= 10 * np.median(depth)].mean(axis=0)

    def is_free_of_noise(self) -> bool:
        """As a made-up example is, whose rows rise in even steps or are multiples of one row. No sign holds there."""
        dense = self.matrix.toarray().astype(float)
        if not np.diff(dense, 2, axis=1).any():
            return True
        expected = np.outer(dense.sum(axis=1), dense.sum(axis=0)) / dense.sum()
        return bool(np.abs(dense - expected).max() <= 1)


def _spread(length: int, most: int) -> Ints:
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


def _implausible_gene(counts: Counts, sample: _Sample) -> Finding | None:
    depth = counts.depth[sample.cells] * counts.coverage
    detected = np.diff(sample.matrix.indptr)
    # Empty droplets have no total either, and a running number may start at 0.
    needed = max(0.9 * np.count_nonzero(depth) - 1, 1)
    genes = np.flatnonzero(np.bincount(sample.matrix.indices, minlength=counts.n_genes) >= needed)
    if not len(genes):
        return None
    values = sample.values(genes)
    totals = values.sum(axis=1, dtype=float)

    rest = depth
    for row in np.argsort(-totals)[:LARGEST_GENES]:  # a larger annotation may stand beside the sum
        rest = rest - values[row]
        if _is_sum(values[row], rest):
            return Finding("gene", genes[row], "in each cell it is the sum of the other genes, or very nearly")
        if min(len(depth), counts.n_genes) >= ENOUGH / 2 and _dwarfs(values[row], rest):
            cause = "it is many times all other genes together, as a running number or an identifier would be"
            return Finding("gene", genes[row], cause)

    if min(len(depth), counts.n_genes) >= ENOUGH / 2 + 2:
        is_rising = (np.diff(values, axis=1) > 0).all(axis=1)
        for row in np.flatnonzero(is_rising):
            if _rank_correlation(values[row], depth - values[row]) < 0.8:  # or the cells are sorted by their depth
                return Finding("gene", genes[row], "it rises from each cell to the next, as a running number does")

    for row in np.flatnonzero(_are_near(totals, detected.sum())):
        if _follows(values[row], detected - 1, CHANCE / len(genes)):
            return Finding("gene", genes[row], "in each cell it is the number of genes detected, or very nearly")

    lone = None if counts.whole else _lone_fractions(values, sample.matrix.data, counts.n_genes)
    if lone is not None:
        return Finding("gene", genes[lone], "it has fractions, as a measurement would, and the other genes have none")
    return _numbering_gene(counts, genes, values)


def _dwarfs(vector: Floats, rest: Floats) -> bool:
    """A real gene that makes most of a cell's counts at least follows the cell's depth."""
    if np.mean((vector > 1000 * rest) & (rest > 0)) > 0.9:
        return True
    return bool(np.mean((vector > 10 * rest) & (rest >= ENOUGH)) > 0.9) and _rank_correlation(vector, rest) < 0.5


def _rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's; 0 where either is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(pd.Series(first).rank().corr(pd.Series(second).rank()))


def _is_odd_one_out(vector: Floats, sample: _Sample) -> bool:
    """Whether it is large even for the genes that are off, and unlike samples that are much alike."""
    if len(vector) < 10 * ENOUGH or np.mean(vector < ENOUGH) > 0.01:
        return False
    cells = sample.matrix[:10].toarray()
    usual = np.median(cells, axis=0)
    if np.mean(usual == 0) < 0.05 or _rank_correlation(vector, usual) > 0.5:
        return False
    return bool(np.median([_rank_correlation(cell, usual) for cell in cells]) > 0.8)


def _numbering_gene(counts: Counts, genes: Ints, values: Floats) -> Finding | None:
    """The sample rules out nearly all genes. More cells are read only for those that remain."""
    ordered = np.sort(values, axis=1)
    are_distinct = (ordered[:, 1:] > ordered[:, :-1]).all(axis=1)
    is_narrow = ordered[:, -1] - ordered[:, 0] < 5 * counts.n_cells
    suspects = np.flatnonzero(are_distinct & is_narrow)
    if not len(suspects):
        return None
    values = values[suspects]
    if counts.n_cells > SAMPLED_CELLS:
        # Among this many cells, counts of so narrow a range would be expected to repeat some 40 times.
        cells = _spread(counts.n_cells, int(20 * np.sqrt(counts.n_cells)))
        values = counts.take(cells, genes[suspects]).toarray().T
    for gene, vector in zip(genes[suspects], values, strict=True):
        cause = _sign_of_numbering(vector, "cell", CHANCE / len(suspects))
        if cause:
            return Finding("gene", gene, cause)
    return None


def _implausible_cell(counts: Counts, sample: _Sample) -> Finding | None:
    depth = counts.depth * counts.coverage
    entries = np.diff(counts.offsets)

    # The totals of the cells rule these two out for nearly every matrix, which spares a pass over it.
    deepest = int(depth.argmax())
    if depth[deepest] > 0.3 * depth.sum():
        vector = _cell(counts, deepest)
        if _is_sum(vector, counts.gene_totals - vector):
            return Finding("cell", deepest, "for each gene it is the sum of the other cells, or very nearly")
    is_fullest = entries >= 0.9 * entries.max()
    for cell in np.flatnonzero(is_fullest & _are_near(depth, entries.sum() - entries))[:SUSPECT_CELLS].tolist():
        if _follows(_cell(counts, cell), counts.profile.detected - 1, CHANCE / SUSPECT_CELLS):
            return Finding("cell", cell, "for each gene it is the number of cells that detect it, or very nearly")

    full = np.flatnonzero(entries >= 0.7 * counts.n_genes)
    by_depth = full[np.argsort(depth[full])]
    suspects = np.unique([*full[:SUSPECT_CELLS], *full[-SUSPECT_CELLS:], *by_depth[-SUSPECT_CELLS:]])
    if not len(suspects):
        return None
    values = _Sample(counts, suspects).matrix.toarray()
    middle_depth = np.median(depth)
    for cell, vector in zip(suspects.tolist(), values, strict=True):
        cause = _sign_of_numbering(vector, "gene", CHANCE / len(suspects))
        if cause:
            return Finding("cell", cell, cause)
        if (depth[cell] > 10 * middle_depth and _is_unrelated(vector, sample)) or _is_odd_one_out(vector, sample):
            cause = "it is large for every gene, whatever the other cells have, as an identifier or a length is"
            return Finding("cell", cell, cause)
    if not counts.whole:
        others = sample.matrix[~np.isin(sample.cells, suspects)]
        stored = np.concatenate([others.data, values.ravel()])
        lone = _lone_fractions(values, stored, counts.n_cells)
        if lone is not None:
            cause = "it has fractions, as a mean or a measurement would, and the other cells have none"
            return Finding("cell", suspects[lone], cause)
    return None


def _cell(counts: Counts, cell: int) -> Floats:
    return counts.rows(slice(cell, cell + 1)).tocsr(counts.n_genes).toarray()[0].astype(float)


def _are_near(values: Floats, target: Floats) -> np.ndarray:
    return (values > 0.8 * target) & (values < 1.25 * target)


def _is_sum(vector: Floats, rest: Floats) -> bool:
    """A total may be from before a filter, and the rest may hold a second total."""
    return bool(0.45 * rest.sum() < vector.sum() < 1.5 * rest.sum()) and _follows(vector, rest, CHANCE)


def _follows(vector: Floats, target: Floats, chance: float) -> bool:
    """Whether it is in proportion to the target far more closely than a count, with its Poisson noise, could be."""
    is_telling = target >= 5
    vector = vector[is_telling].astype(float)
    target = target[is_telling]
    if len(vector) < FEWEST or not vector.any() or np.ptp(vector) == 0:
        return False
    expected = target * vector.sum() / target.sum()
    # Whole numbers can agree by luck; a twelfth is the variance of rounding.
    chi_squared = np.sum(((vector - expected) ** 2 + 1 / 12) / expected)
    degrees = len(vector) - 1
    return bool(chi_squared < 0.2 * degrees and gammainc(degrees / 2, chi_squared / 2) < chance)


def _sign_of_numbering(vector: Floats, unit: str, chance: float) -> str | None:
    """Counts within a narrow range repeat, as birthdays do. Numbers that tell things apart do not."""
    if (vector != vector.round()).any():
        return None
    if len(vector) >= 8 and vector[0] <= 1 and (np.diff(vector) == 1).all():
        return f"it is a running number, which rises by one from each {unit} to the next"
    ordered = np.sort(vector[(vector > 0) & (vector < EXACT)]).astype(float)
    # Identifiers such as Entrez's are crowded only among the lowest.
    for lowest in (ordered, ordered[: len(ordered) // 2], ordered[: len(ordered) // 4]):
        if len(lowest) > FEWEST and _repeats_too_seldom(lowest, chance / 3):
            return f"it has a different number for each {unit}, as a running number or an identifier would"
    return None


def _repeats_too_seldom(ordered: Floats, chance: float) -> bool:
    """Against values that are spread evenly over their range, which repeat least of all."""
    span = ordered[-1] - ordered[0] + 1
    repeats = np.count_nonzero(np.diff(ordered) == 0)
    if not repeats:
        return bool(np.log1p(-np.arange(len(ordered)) / span).sum() < np.log(chance))
    expected = len(ordered) - span * (1 - (1 - 1 / span) ** len(ordered))
    return bool(expected > 50 and repeats < 0.2 * expected)


def _is_unrelated(vector: Floats, sample: _Sample) -> bool:
    """Whether it is large and varied, even in the genes that the other cells have least of.

    A deep cell, a bulk sample or a sum of cells has little of those genes, as the others do.
    """
    if len(vector) < ENOUGH or np.mean(vector < 10) > 0.05:
        return False
    usual = sample.usual_cell
    is_scarce = usual < 0.2
    has_scarce_genes = max(ENOUGH, 0.2 * len(vector)) <= np.count_nonzero(is_scarce) < len(vector)
    low, high = np.quantile(vector, [0.25, 0.75])
    if has_scarce_genes:
        is_large = np.median(vector[is_scarce]) > max(100, float(np.median(vector[~is_scarce])) / 8)
    else:
        is_large = low > 100 * max(float(np.quantile(usual, 0.9)), 1)
    if not is_large or high < 1.3 * low or len(np.unique(vector)) < min(0.8 * len(vector), 500):
        return False
    return _rank_correlation(vector, usual) < 0.5


def _lone_fractions(vectors: Floats, stored: Floats, n_vectors: int) -> int | None:
    """The first of a few vectors that hold all the fractions among the stored values."""
    is_fraction = vectors != vectors.round()
    rows = np.flatnonzero(is_fraction.mean(axis=1) > 0.5)
    if not 0 < len(rows) <= min(n_vectors / 5, 5) or vectors.shape[1] < ENOUGH / 2:
        return None
    if is_fraction[rows].sum() < np.count_nonzero(stored != stored.round()):
        return None
    # Genes that share their ambiguous reads have fractions, but a whole sum.
    sums = vectors[rows].sum(axis=0, dtype=float)
    return None if np.allclose(sums, sums.round(), rtol=0, atol=0.02) else int(rows[0])
