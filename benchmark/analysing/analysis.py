"""One pipeline's clusters, map, variable genes and markers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from vstbench.analysing.markers import marker_table
from vstbench.datasets.base.compute import Floats, Ints
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.metrics.base import Trial
from vstbench.metrics.embedding import leiden, nearest, umap
from vstbench.metrics.markers import FEWEST_TO_TEST, differs_clearly
from vstbench.metrics.pipeline_space import NEIGHBOURS, judged_cells, scores_beyond_rounding
from vstbench.simulations.strengths import log_ratios

OTHER_SEEDS = 4
TOP_MARKERS = 20
SIGNIFICANT = 0.05
#: Of a cluster's links to its closest one. Another that has more than this is adjacent too.
ADJACENT = 0.2
#: Two clusters differ in depth if a random cell of one is the deeper this often.
DEEPER = 0.75
#: Clusters that differ clearly in fewer genes than this are taken for one kind of cell.
DISTINCT_GENES = 5


@dataclass(frozen=True, eq=False)
class Analysis:
    """Plain tables, which a worker can send back."""

    #: By name: `depth`, `cluster`, and the place on the map, `x` and `y`.
    cells: pd.DataFrame
    #: Seeds by cells: the clusters that Leiden finds in the same graph from other seeds.
    reruns: Ints
    #: For each cluster that differs from an adjacent one in depth and in little else, that other one.
    depth_twins: dict[int, int]
    #: The most variable first.
    variable_genes: list[str]
    #: For each cluster, the strongest first.
    markers: dict[int, list[str]]

    @classmethod
    def of(cls, trial: Trial, cells: int | str, resolution: float) -> Analysis:
        counts = judged_cells(trial, cells)
        z = trial.normalise(counts)
        variable = z.variable_columns(z.model.pipeline_genes)
        scores = scores_beyond_rounding(z.values.take(genes=np.sort(variable)), z.model.pipeline_components)
        neighbours = nearest(scores, NEIGHBOURS)
        rng = trial.rng("clusters")
        clusters, *reruns = (_by_size(leiden(neighbours, resolution, rng)) for _ in range(1 + OTHER_SEEDS))
        x, y = umap(scores, neighbours, rng).T
        return cls(
            cells=pd.DataFrame({"depth": counts.depth, "cluster": clusters, "x": x, "y": y}, counts.cells.astype(str)),
            reruns=np.array(reruns),
            depth_twins=_depth_twins(counts, clusters, neighbours),
            variable_genes=list(z.genes[variable].astype(str)),
            markers=_top_markers(z.marker_values(), clusters),
        )

    @property
    def clusters(self) -> Ints:
        return self.cells["cluster"].to_numpy()


def _by_size(clusters: Ints) -> Ints:
    """Numbered from 0 for the largest, as scanpy and Seurat do."""
    largest_first = np.argsort(-np.bincount(clusters), kind="stable")
    return np.argsort(largest_first)[clusters]


def _top_markers(z: Normalised, clusters: Ints) -> dict[int, list[str]]:
    groups = Groups([str(cluster) for cluster in range(clusters.max() + 1)], clusters)
    try:
        table = marker_table(z, groups)
    except Undefined:  # there is only one cluster
        return {}
    raised = table[(table["t"] > 0) & (table["adjusted_p"] < SIGNIFICANT)]
    return {int(str(name)): list(rows["gene"][:TOP_MARKERS]) for name, rows in raised.groupby("group")}


def _depth_twins(counts: Counts, clusters: Ints, neighbours: Ints) -> dict[int, int]:
    """Types of cell differ in depth too, so depth alone marks no cluster."""
    n_clusters = clusters.max() + 1
    links = np.zeros((n_clusters, n_clusters))
    np.add.at(links, (clusters[:, None], clusters[neighbours]), 1)
    links += links.T
    np.fill_diagonal(links, 0)
    twins = {}
    for cluster, own_links in enumerate(links):
        adjacent = np.flatnonzero(own_links > ADJACENT * own_links.max())
        for other in adjacent[np.argsort(-own_links[adjacent], kind="stable")]:
            if _differ_in_depth_alone(counts, clusters == cluster, clusters == other):
                twins[cluster] = int(other)
                break
    return twins


def _differ_in_depth_alone(counts: Counts, is_first: np.ndarray, is_second: np.ndarray) -> bool:
    first: Floats = counts.depth[is_first]
    second: Floats = counts.depth[is_second]
    if min(len(first), len(second)) < FEWEST_TO_TEST:
        return False
    first_is_deeper = mannwhitneyu(first, second).statistic / (len(first) * len(second))
    if max(first_is_deeper, 1 - first_is_deeper) < DEEPER:
        return False
    both = np.flatnonzero(is_first | is_second)
    changes, errors = log_ratios(counts.take(both), is_first[both])
    return bool(differs_clearly(changes, errors).sum() < DISTINCT_GENES)
