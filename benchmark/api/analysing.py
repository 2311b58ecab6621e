"""What follows a normalisation: a group's markers, and what a switch of pipelines does to the clusters."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from vstbench.analysing.markers import marker_table
from vstbench.analysing.switch import Diff, tables_of
from vstbench.catalogue.accepted import DataLike, MethodLike
from vstbench.catalogue.inputs import Reading, distinct
from vstbench.catalogue.names import Names, checked_names
from vstbench.catalogue.recipes import Recipe, make_method, method_label
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.base.overwriting import never_reading
from vstbench.datasets.base.parameters import Positive, SampleSize, Seed, check_arguments
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.reading.options import PathLike
from vstbench.results.folders import new_files, replaced_by_a_run
from vstbench.results.tables import DIFF_KEY, Results, circumstances
from vstbench.running.executors import InProcess
from vstbench.running.replicates import Unavailable, open_source
from vstbench.running.switching import CELLS, RESOLUTION, diff_of


def diff(
    data: DataLike,
    before: MethodLike,
    after: MethodLike,
    *,
    resolution: Positive = RESOLUTION,
    cells: SampleSize = CELLS,
    names: Mapping[str, str] | None = None,
    seed: Seed = 0,
    out: PathLike | None = None,
) -> Diff:
    """Show what a switch from one pipeline to another does to the clusters, the variable genes and the markers.

    The counts are filtered as for `run`. Each pipeline uses its own numbers of genes and components, and Leiden
    clusters the graph of each cell's 15 nearest neighbours.

    Parameters
    ----------
    data : AnnData, DataFrame, sparse matrix, array or path, of shape (n_cells, n_genes)
        Raw counts.
    before, after : str, Method or callable
        The two pipelines, such as ``"scanpy"`` and ``"pearson+pca[n=20]"``.
    resolution : float, default 1
        Leiden's resolution. A higher one gives more clusters.
    cells : int or "all", default 5000
        The most cells to use; of more, a random sample.
    names : dict of str to str, optional
        Your own names for the pipelines, by their specs.
    seed : int, default 0
        The random seed.
    out : path, optional
        A folder for the tables, the figure and a page.

    Returns
    -------
    Diff
        Print it for the findings in words, or give it to `figures.switch` for the two maps.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("cell_types", cells=150, genes=600, types=3, fold=8)
    >>> print(vb.diff(cells, "scanpy+pca[n=5]", "pearson+pca[n=5]", resolution=0.3).sentences()[0])
    Both pipelines put the 150 cells into the very same 3 clusters.
    """
    folder = None if out is None else Path(out).expanduser()
    return diff_into(folder, data, (before, after), Reading(seed=seed), resolution, cells, names or {})


def diff_into(
    folder: Path | None,
    data: object,
    pipelines: tuple[object, object],
    reading: Reading,
    resolution: float,
    cells: int | str,
    names: Mapping[str, str],
    command: str | None = None,
) -> Diff:
    """A misspelt pipeline is refused before any data is read."""
    check_arguments("diff", diff, {"resolution": resolution, "cells": cells, "seed": reading.seed}, skip=3)
    recipes = dict(zip(distinct(map(method_label, pipelines)), map(Recipe.of, pipelines), strict=True))
    methods = {label: recipe.make() for label, recipe in recipes.items()}
    provenance: dict[str, Any] = {
        "names": checked_names(names, list(recipes)),
        "specs": {label: method.spec for label, method in methods.items()},
    }
    with never_reading(replaced_by_a_run(folder)):
        source = open_source(data, None, None, reading)
    if isinstance(source, Unavailable):
        raise InputError(source.reason)
    for method in methods.values():
        source.require_columns(method)
    source.announce()
    analyse = partial(diff_of, source, recipes, InProcess(), Names(provenance), cells, resolution)
    if folder is None:
        return analyse()

    provenance |= {
        "seed": reading.seed,
        "resolution": resolution,
        "datasets": [source.provenance()],
        **circumstances(command),
    }
    with new_files(folder) as staging:
        found = analyse()
        from vstbench.reporting.page import write_diff_report  # which loads matplotlib

        write_diff_report(found, provenance, staging)
        summary = {column: getattr(found, column) for column in (*DIFF_KEY, "ari", "ari_of_seeds")}
        Results({"diff": pd.DataFrame([summary]), **tables_of([found])}, provenance).write_tables(staging)
    return found


def markers(data: DataLike, method: MethodLike, groups: str) -> pd.DataFrame:
    """Rank the genes of each group of cells against all other groups, as the verdict on markers does.

    It is Welch's t-test on the method's marker values, which needs no dense matrix even for residuals. Clusters
    that were found in these same counts make the p-values too small, so use those to rank and not to prove.

    Parameters
    ----------
    data : AnnData or path, of shape (n_cells, n_genes)
        Raw counts, or a result of `transform`.
    method : str, Method or callable
        The normalisation.
    groups : str
        A column of `obs`, such as ``"leiden"``. Cells without a value take no part in the tests, and a group of
        under three cells is not tested.

    Returns
    -------
    DataFrame
        A row for each `group` and `gene`, the most raised first: its `t`, its `adjusted_p` (Benjamini and Hochberg),
        the `log2_fold_change` of its share of the molecules, and the share of the group in which it is `detected`.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("cell_types", cells=200, genes=600)
    >>> table = vb.markers(cells, "pearson", "cell_type")
    >>> best = table.groupby("group").head(1)["gene"]
    >>> print(len(best), cells.var.loc[best, "true_marker"].all())
    5 True
    """
    return markers_of(data, method, groups, Reading())


def markers_of(data: object, method: object, groups: str, reading: Reading) -> pd.DataFrame:
    unfitted = make_method(method)
    counts = reading.open_cells(data).counts
    by_group = Groups.of(counts.obs, groups, "group")
    return marker_table(unfitted.fit_transform(counts).marker_values(), by_group)
