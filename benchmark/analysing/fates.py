"""What becomes of each cluster, of the variable genes and of the markers, from one analysis to another."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from vstbench.analysing.analysis import Analysis
from vstbench.datasets.base.compute import Ints

BEFORE, AFTER = SIDES = "before", "after"
KEPT, SPLIT, MERGED, RESHUFFLED = "kept", "split", "merged", "reshuffled"
GAINED, LOST = "gained", "lost"
#: A cluster lies within another if over this share of its cells do.
MOSTLY = 2 / 3
NAMING_MARKERS = 2


def switch_tables(before: Analysis, after: Analysis) -> dict[str, pd.DataFrame]:
    """By name, for two analyses of the same cells."""
    shared = contingency_matrix(before.clusters, after.clusters)
    return {
        "agreement": _agreement(before, after),
        "cells": _cells(before, after),
        "clusters": pd.concat(
            [_clusters(BEFORE, before, shared), _clusters(AFTER, after, shared.T)], ignore_index=True
        ),
        "genes": _changes(before.variable_genes, after.variable_genes),
        "markers": _markers(before, after, shared),
    }


def _agreement(before: Analysis, after: Analysis) -> pd.DataFrame:
    """The adjusted Rand index of the two pipelines, and of each with itself under other seeds."""
    rows = [("switch", adjusted_rand_score(before.clusters, after.clusters))]
    for side, analysis in zip(SIDES, (before, after), strict=True):
        rows += [(f"seeds {side}", adjusted_rand_score(analysis.clusters, rerun)) for rerun in analysis.reruns]
    return pd.DataFrame(rows, columns=["between", "ari"])


def _cells(before: Analysis, after: Analysis) -> pd.DataFrame:
    table = before.cells[["depth"]].rename_axis("cell").reset_index()
    for side, analysis in zip(SIDES, (before, after), strict=True):
        for column in "cluster", "x", "y":
            table[f"{column}_{side}"] = analysis.cells[column].to_numpy()
    return table


def _clusters(side: str, analysis: Analysis, shared: Ints) -> pd.DataFrame:
    """`shared` counts the cells of each of these clusters, by row, in each of the other pipeline's."""
    lies_in = shared > MOSTLY * shared.sum(axis=1, keepdims=True)
    holds = shared > MOSTLY * shared.sum(axis=0)
    # A cluster that holds several of the other side was split if it came first, and merged if it came second.
    as_whole, as_piece = (SPLIT, MERGED) if side == BEFORE else (MERGED, SPLIT)
    steadiness = np.mean([_best_overlaps(analysis.clusters, rerun) for rerun in analysis.reruns], axis=0)
    rows = []
    for cluster, cells in enumerate(shared):
        main = cells.argmax()
        counterparts = [main]
        if holds[cluster].sum() > 1:
            fate = as_whole
            counterparts = list(np.flatnonzero(holds[cluster]))
        elif lies_in[cluster, main] and lies_in[:, main].sum() > 1:
            fate = as_piece
        elif lies_in[cluster, main] and holds[cluster, main]:
            fate = KEPT
        else:
            fate = RESHUFFLED
        rows.append(
            {
                "side": side,
                "cluster": cluster,
                "cells": cells.sum(),
                "median_depth": np.median(analysis.cells["depth"].to_numpy()[analysis.clusters == cluster]),
                "fate": fate,
                "counterparts": ", ".join(map(str, counterparts)),
                "marked_by": ", ".join(_own_markers(cluster, analysis.markers)),
                "steadiness": steadiness[cluster],
                "depth_twin": analysis.depth_twins.get(cluster),
            }
        )
    return pd.DataFrame(rows).astype({"depth_twin": "Int64"})


def _own_markers(cluster: int, markers: dict[int, list[str]]) -> list[str]:
    """The first few that no other cluster ranks higher, so that related clusters get different ones."""
    own = []
    for rank, gene in enumerate(markers.get(cluster, [])):
        if not any(gene in others[:rank] for others in markers.values()):
            own.append(gene)
    return own[:NAMING_MARKERS]


def _best_overlaps(clusters: Ints, others: Ints) -> np.ndarray:
    """For each cluster, the Jaccard overlap with the one of the `others` that is most like it."""
    shared = contingency_matrix(clusters, others)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / either).max(axis=1)


def _markers(before: Analysis, after: Analysis, shared: Ints) -> pd.DataFrame:
    """Every cluster is paired with the one of the other side that has most of its cells."""
    pairs = {*enumerate(shared.argmax(axis=1)), *zip(shared.argmax(axis=0), range(shared.shape[1]), strict=True)}
    tables = []
    for old, new in sorted(pairs):
        table = _changes(before.markers.get(old, []), after.markers.get(new, []))
        table.insert(0, "cluster_before", old)
        table.insert(1, "cluster_after", new)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _changes(before: list[str], after: list[str]) -> pd.DataFrame:
    """From two rankings of genes. Those of the second come first, in its order."""
    genes = pd.Index(list(dict.fromkeys([*after, *before])), dtype="str")
    table = pd.DataFrame({"gene": genes})
    for side, ranking in zip(SIDES, (before, after), strict=True):
        ranks = pd.Series(range(1, len(ranking) + 1), pd.Index(ranking, dtype="str"), dtype="Int64")
        table[f"rank_{side}"] = ranks.reindex(genes).array
    change = np.select([table["rank_before"].isna(), table["rank_after"].isna()], [GAINED, LOST], KEPT)
    table.insert(1, "change", pd.array(change, "str"))
    return table
