"""Methods that are wrong, or right, on purpose. They show what a metric's scores mean."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from vstbench.datasets.base.compute import Floats, Ints, Selection
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import Fraction, OptionalSeed, Positive
from vstbench.datasets.base.seeds import generator
from vstbench.datasets.counts import hashing
from vstbench.datasets.counts.matrix import Counts
from vstbench.datasets.counts.truth import Truth
from vstbench.methods.base import Method
from vstbench.methods.matrix.formula import FormulaValues
from vstbench.methods.matrix.low_rank import LowRank
from vstbench.methods.matrix.values import Values
from vstbench.methods.scaling.formulas import ShiftedLog
from vstbench.methods.scaling.log1p import Log1p


class Control(Method):
    has_log_markers = False  # also for those that are made from log1p, whose values they spoil on purpose

    @property
    def is_control(self) -> bool:
        return True


class Constant(Control):
    """A control: every value is 1."""

    name = "constant"

    def apply(self, counts: Counts) -> Values:
        return LowRank(np.ones((counts.n_cells, 1)), np.ones((counts.n_genes, 1)))


class _Random(Control, Log1p):
    ranks_genes_by = "variance"

    def __init__(self, share: Fraction = 1, seed: OptionalSeed = None) -> None:
        super().__init__()
        self.share = share
        self.seed = seed

    def _rng(self, counts: Counts) -> np.random.Generator:
        """Other counts get other draws, or the noise would be as stable as a signal."""
        return generator(self.seed or 0, self.name, counts.digest)


class Noise(_Random):
    """A control: standard normal noise; with a `share` under 1, the rest is log1p.

    Parameters
    ----------
    share : float, default 1
        The weight of the noise; log1p has the rest.
    seed : int, optional
        It fixes the noise. By default it is the run's seed, or 0.
    """

    name = "noise"

    def apply(self, counts: Counts) -> Values:
        keys = self._rng(counts).integers(2**64, size=counts.n_cells + counts.n_genes, dtype=np.uint64)
        cell_keys, gene_keys = np.split(keys, [counts.n_cells])
        return _Noisy(super().apply(counts), cell_keys, gene_keys, self.share)


class Shuffled(_Random):
    """A control: log1p, with a `share` of the cells given one another's values.

    Parameters
    ----------
    share : float, default 1
        The share of the cells that are moved.
    seed : int, optional
        It fixes which cells are moved, and where. By default it is the run's seed, or 0.
    """

    name = "shuffled"

    def apply(self, counts: Counts) -> Values:
        order = np.arange(counts.n_cells)
        n_moved = round(self.share * counts.n_cells)
        moved = self._rng(counts).permutation(counts.n_cells)[:n_moved]
        order[moved] = np.roll(moved, 1)
        return super().apply(counts).take(order)


class Leaky(Control, Log1p):
    """A control: log1p, with depth to the power `strength` put back into the scaled counts.

    Parameters
    ----------
    strength : float, default 1
        The power of depth that is put back; at 1, the counts are not scaled at all.
    """

    name = "leaky"

    def __init__(self, strength: Positive = 1) -> None:
        super().__init__()
        self.strength = strength

    def apply(self, counts: Counts) -> Values:
        return FormulaValues(counts, ShiftedLog(self.scale(counts) ** (1 - self.strength)))


class TrueExpression(Control):
    """A control: in a simulation, the log of each gene's true share of the cell."""

    name = "truth"

    def apply(self, counts: Counts) -> Values:
        if counts.truth is None:
            raise Undefined("the true expression of these counts is not known")
        return _TrueValues(counts.truth)


@dataclass(frozen=True, eq=False)
class _Noisy(Values):
    base: Values
    cell_keys: Ints
    gene_keys: Ints
    share: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape

    def rows(self, rows: slice) -> Floats:
        noise = ndtri(hashing.uniform_grid(self.cell_keys[rows], self.gene_keys))
        if self.share == 1:
            return noise
        return self.share * noise + (1 - self.share) * self.base.rows(rows)

    def _take(self, cells: Selection, genes: Selection) -> Values:
        return _Noisy(self.base.take(cells, genes), self.cell_keys[cells], self.gene_keys[genes], self.share)


@dataclass(frozen=True, eq=False)
class _TrueValues(Values):
    truth: Truth

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.truth.states), len(self.truth.columns)

    def rows(self, rows: slice) -> Floats:
        states, places = np.unique(self.truth.states[rows], return_inverse=True)
        return self.truth.logs(states)[places]

    def _take(self, cells: Selection, genes: Selection) -> Values:
        return _TrueValues(self.truth.take(cells, genes))
