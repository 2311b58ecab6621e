"""The genes that set each group of cells apart."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.counts.groups import Groups
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import Moments
from vstbench.metrics.markers import FEWEST_TO_TEST
from vstbench.metrics.two_sample import welch_from_moments

#: Their share of the side with fewer molecules is added to both sides, so that no fold change is infinite.
PSEUDO_MOLECULES = 0.5


def marker_table(z: Normalised, groups: Groups) -> pd.DataFrame:
    """Each group against all other groups, the most raised gene first. `z` holds the values to test."""
    tested = [(name, cells) for name, cells in groups if len(cells) >= FEWEST_TO_TEST]
    if len(tested) < 2:
        raise Undefined(f"markers need two groups of at least {FEWEST_TO_TEST} cells")
    moments = {name: z.values.take(cells).moments for name, cells in groups}
    counts = {name: z.counts.take(cells) for name, cells in groups}
    molecules = sum(of_group.gene_totals for of_group in counts.values())
    modelled = z.model.modelled_

    tables = []
    for name, cells in tested:
        others = Moments.pooled(part for other, part in moments.items() if other != name)
        t, p = welch_from_moments(moments[name], others)
        inside = counts[name].gene_totals
        table = pd.DataFrame(
            {
                "group": name,
                "gene": z.genes.astype(str),
                "t": t,
                "adjusted_p": false_discovery_control(p),
                "log2_fold_change": _log2_fold_changes(inside, molecules - inside)[modelled],
                "detected": counts[name].profile.detected[modelled] / len(cells),
            }
        )
        tables.append(table.sort_values("t", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True)


def _log2_fold_changes(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Of the genes' shares of the molecules, since a difference of residuals is no fold change."""
    added = PSEUDO_MOLECULES / min(inside.sum(), outside.sum())
    return np.log2((inside / inside.sum() + added) / (outside / outside.sum() + added))
