"""The expression behind simulated counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import EVERY, Floats, Ints, Matrix, Selection, Sparse

CELL_TYPE = "cell_type"
TRUE_FRACTIONS = "true_fractions"
LEAST_FRACTION = 1e-12  # a gene that is off still needs a logarithm


@dataclass(frozen=True, eq=False)
class Truth:
    """Each cell's expected share of its depth in each gene: `fractions[states[cell], columns[gene]]`."""

    fractions: Floats
    states: Ints
    columns: Ints

    @classmethod
    def from_annotations(cls, obs: pd.DataFrame, layer: Matrix | None, table: object) -> Truth | None:
        """From a layer in memory, or else from a table of the genes with a column for each cell type."""
        if layer is not None:
            fractions = layer.toarray() if isinstance(layer, Sparse) else np.array(layer)
            return cls(fractions, np.arange(len(obs)), np.arange(fractions.shape[1]))
        if not isinstance(table, pd.DataFrame) or CELL_TYPE not in obs:
            return None
        states = table.columns.astype(str).get_indexer(obs[CELL_TYPE].astype(str))
        if (states < 0).any():
            return None
        return cls(table.to_numpy(float, copy=True).T, states, np.arange(len(table)))

    def take(self, cells: Selection = EVERY, genes: Selection = EVERY) -> Truth:
        return Truth(self.fractions, self.states[cells], self.columns[genes])

    def logs(self, states: Ints) -> Floats:
        return np.log(np.maximum(self.fractions[np.ix_(states, self.columns)], LEAST_FRACTION), dtype=np.float64)

    def changed(self, cells: Ints, genes: Ints, change: Callable[[Floats], Floats]) -> Truth:
        """With other fractions of these genes in these cells. Genes past the last are new, and off elsewhere."""
        is_changed = np.isin(np.arange(len(self.states)), cells)
        # Each state splits in two: an even key for the cells that stay, and an odd one for those that change.
        keys, states = np.unique(2 * self.states + is_changed, return_inverse=True)
        fractions = self.fractions[np.ix_(keys // 2, self.columns)]
        n_new_genes = max(genes.max() + 1 - len(self.columns), 0)
        fractions = np.pad(fractions, [(0, 0), (0, n_new_genes)])
        places = np.ix_(keys % 2 == 1, genes)
        fractions[places] = change(fractions[places])
        return Truth(fractions, states, np.arange(fractions.shape[1]))
