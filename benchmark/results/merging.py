"""Several runs as one, provided that their methods saw the same cells and the same draws."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from vstbench.datasets.base.errors import InputError, listing, log
from vstbench.results.attaching import attached_to
from vstbench.results.tables import DIFF_KEY, DIFF_PREFIX, KEY, SPLIT, VERDICT_TABLES, Results, plain, stacked, typed

NEEDED = (*KEY, "value", "status", "origin", "better")
WITH_PARTS = ("rare.", "heldout.", "planted.", "known.")


def as_results(given: object) -> Results:
    """From a scores table, a folder or `Results`; or from a list of them, merged."""
    items = given if isinstance(given, list | tuple) else [given]
    runs = [_open_run(item) for item in items]
    if not runs:
        raise InputError("give at least one table of scores")

    rows = pd.concat([run.scores.assign(run=number) for number, run in enumerate(runs)], ignore_index=True)
    _require_same_meaning(rows, runs)
    _require_paired(rows, runs)
    _require_agreement(rows)
    currents = rows["current"].dropna().unique()
    if len(currents) > 1:
        log.warning("The runs differ in their current pipeline; gains are measured from the first, %s", currents[0])
    # A score that several runs have is taken from the first in which it did not fail.
    failed_last = rows.sort_values("status", key=lambda status: status == "failed", kind="stable")
    kept = failed_last.drop_duplicates(KEY).sort_index()
    if len(runs) == 1 and len(kept) == len(rows):
        return runs[0]

    scores = kept.drop(columns="run").reset_index(drop=True)
    records = [run.provenance for run in runs]
    provenance = _merged_provenance(records) if all(records) else {}
    return Results({"scores": scores, **_finer_tables(runs, kept)}, provenance)


def _open_run(item: object) -> Results:
    if isinstance(item, pd.DataFrame):
        _require_columns(item)
        item = _with_attached(item)
    elif isinstance(item, str | os.PathLike):
        item = Results.read(item)
    if not isinstance(item, Results) or "scores" not in item.tables or item.scores["sample"].notna().all():
        raise InputError(
            "there are no scores of a whole data set here; give the table that run returns, or the folder that it wrote"
        )
    return item


def _with_attached(scores: pd.DataFrame) -> Results:
    """With what `run` attached to them, less what belongs to rows that the user has dropped since.

    Rows that were edited or renamed are no longer that run's, and then nothing is attached.
    """
    run = attached_to(scores)
    scores = typed(scores)
    scores.attrs = {}
    if run is None or len(scores.merge(run.scores, on=[*KEY, "value"])) != len(scores):
        return Results({"scores": scores}, {})
    provenance = dict(run.provenance)
    provenance["datasets"] = [data for data in provenance["datasets"] if data["name"] in set(scores["dataset"])]
    for key, column in ("methods", "method"), ("reductions", "method"), ("metrics", "metric"):
        present = set(scores[column])
        provenance[key] = {name: entry for name, entry in provenance[key].items() if name in present}
    return Results({"scores": scores, **_finer_tables([run], scores.assign(run=0))}, provenance)


def _require_columns(scores: pd.DataFrame) -> None:
    needed = list(NEEDED)
    if "metric" in scores and scores["metric"].str.startswith(WITH_PARTS).any():
        needed.append("parts")
    lacking = [name for name in needed if name not in scores]
    if lacking:
        raise InputError(
            f"this is not a table of scores as run returns it: it lacks {listing(lacking)}; give its folder"
        )


def _require_same_meaning(rows: pd.DataFrame, runs: Sequence[Results]) -> None:
    """A name must stand for one method or metric in all the runs."""
    if rows["definitions"].nunique() > 1:
        raise InputError(
            "the runs come from versions of vstbench in which methods or metrics of one name differ in meaning, so "
            "they cannot be merged; run the older one again"
        )
    for kind in "methods", "metrics":
        settings: dict[str, Any] = {}
        for run in runs:
            for name, described in run.provenance.get(kind, {}).items():
                parameters = plain(described.get("parameters") if kind == "metrics" else described)
                if parameters and settings.setdefault(name, parameters) != parameters:
                    raise InputError(f"the runs have different parameters for {name}; name the two {kind} apart")
    specs: dict[str, str] = {}
    for run in runs:
        for name, spec in run.provenance.get("specs", {}).items():
            if specs.setdefault(name, spec) != spec:
                raise InputError(
                    f"{name} is {specs[name]} in one run and {spec} in another; name the two methods apart"
                )


def _require_paired(rows: pd.DataFrame, runs: Sequence[Results]) -> None:
    """The runs must have the same seed, and for each data set the same counts, samples, cells and genes."""
    seeds = rows["seed"].dropna().unique()
    if len(seeds) > 1:
        raise InputError(f"the runs have different seeds ({listing(sorted(seeds))}), so their scores are not paired")

    n_checksums = rows.groupby("dataset")["sha256"].nunique()
    differing = n_checksums.index[n_checksums > 1]
    if len(differing):
        raise InputError(f"the runs' data sets called {differing[0]} differ in their counts, so they cannot be merged")

    if (rows.groupby("dataset")["truth"].nunique(dropna=False) > 1).any():
        raise InputError("the runs have different columns of truth, so their scores are not paired")

    for kind in "samples", "labels":
        columns: dict[str, str | None] = {}
        for run in runs:
            for data in run.provenance.get("datasets", ()):
                if kind == "labels" and not data.get(kind):  # they only add metrics
                    continue
                if columns.setdefault(data["name"], data.get(kind)) != data.get(kind):
                    raise InputError(f"the runs have different columns of {kind}, so their scores are not paired")

    # A split and a subsample may have the same number, and differ in size.
    is_split = rows["origin"] == SPLIT
    n_sizes = rows.groupby(["dataset", "replicate", is_split])[["cells", "genes", "origin"]].nunique().max(axis=1)
    uneven = n_sizes.index[n_sizes > 1]
    if len(uneven):
        dataset, replicate, _ = uneven[0]
        raise InputError(
            f"the runs differ in the cells or genes of {dataset}, replicate {replicate}, so their scores are not paired"
        )


def _require_agreement(rows: pd.DataFrame) -> None:
    """A measurement that several runs have must be the same in all, unless it is of time or memory."""
    repeatable = rows[~rows["metric"].str.startswith("cost.")]
    ranges = repeatable.groupby(KEY)["value"].agg(["min", "max"]).dropna()
    clashes = ranges.index[~np.isclose(ranges["min"], ranges["max"], rtol=1e-3, atol=1e-4)]
    if len(clashes):
        dataset, method, metric, replicate = clashes[0]
        raise InputError(
            f"on {dataset}, the runs have different scores for {method} ({metric}, replicate {replicate}); if those "
            "are two methods, name them apart"
        )


def _finer_tables(runs: Sequence[Results], kept: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A measurement's finer rows come from the run whose score was kept, and a switch from the first that has it."""
    pieces: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)
    for number, run in enumerate(runs):
        measurements = kept.loc[kept["run"] == number, KEY]
        for name, table in run.tables.items():
            if name.startswith(DIFF_PREFIX):
                earlier = [key for piece in pieces[name] for key in _switches(piece).unique()]
                pieces[name].append(table[~_switches(table).isin(earlier)])
            elif name not in ("scores", *VERDICT_TABLES):
                pieces[name].append(table.merge(measurements.drop_duplicates()))
    return {name: stacked(tables) for name, tables in pieces.items()}


def _switches(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[DIFF_KEY])


def _merged_provenance(records: list[dict[str, Any]]) -> dict[str, Any]:
    def joined(key: str) -> dict[str, Any]:
        return {name: value for record in records for name, value in record.get(key, {}).items()}

    def listed(key: str) -> list[str]:
        return list(dict.fromkeys(name for record in records for name in record.get(key, ())))

    def versions_of(package: str) -> str:
        found = [record["versions"].get(package, "?") for record in records]
        return " and ".join(dict.fromkeys(found))

    datasets = {data["name"]: data for record in records for data in record["datasets"]}
    return {
        "seed": records[0]["seed"],
        "current": next((record["current"] for record in records if record.get("current")), None),
        "replicates": max(record["replicates"] for record in records),
        "datasets": list(datasets.values()),
        **{key: joined(key) for key in ("methods", "specs", "typed", "reductions", "names", "summaries", "metrics")},
        "commands": listed("commands"),
        "date": " and ".join(dict.fromkeys(record["date"] for record in records if record.get("date"))),
        "controls": listed("controls"),
        "residuals": listed("residuals"),
        "versions": {package: versions_of(package) for package in joined("versions")},
    }
