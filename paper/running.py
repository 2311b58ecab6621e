"""Running the papers' experiments, and judging their claims."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from threadpoolctl import threadpool_limits

import vstbench as vb
from vstbench.paper import sources
from vstbench.paper.data import AvailableData, DataSet, SimulatedInput, credit_of
from vstbench.paper.experiments import Draw, Experiment, Row
from vstbench.paper.sources import Paper

REPLICATES = 3
COLUMNS = ("experiment", "role", "dataset", "replicate", *Row._fields, "failure")
LEDGER = ("paper", "id", "claim", "published", "measured", "outcome", "message", "borderline", "revised")
#: The key of a job that needs no real data.
NO_DATA = ""

type Source = str | os.PathLike[str] | AnnData


@dataclass(frozen=True)
class Job:
    """One experiment on one replicate of one data set, for any of vstbench's executors."""

    experiment: str
    role: str
    dataset: str
    simulation: SimulatedInput | None
    draw: Draw
    #: The key of its real data, or of the margins of its simulation.
    data_key: str

    @property
    def batch(self) -> str:
        return self.data_key

    def run(self, data: DataSet | None) -> pd.DataFrame:
        adata = None if data is None else data.adata
        draw = replace(self.draw)  # a copy, whose generator is unused
        try:
            if self.simulation is not None:
                adata = self.simulation.draw(draw.seed, draw.quick, adata)
            with threadpool_limits(1, "blas"):
                rows = list(sources.experiments()[self.experiment].run(adata, draw))
        except Exception as error:
            return self.failed(" ".join(f"{type(error).__name__}: {error}".split()))
        return self._table(rows, failure=None)

    def failed(self, message: str) -> pd.DataFrame:
        return self._table([Row("", "", np.nan)], failure=message)

    def _table(self, rows: list[Row], failure: str | None) -> pd.DataFrame:
        table = pd.DataFrame(rows, columns=Row._fields).astype({"value": float, "x": float})
        table = table.assign(
            experiment=self.experiment,
            role=self.role,
            dataset=self.dataset,
            replicate=self.draw.replicate,
            failure=failure,
        )
        return table[list(COLUMNS)]


Execute = Callable[[Sequence[Job], Mapping[str, Any]], Iterable[pd.DataFrame]]


def _one_by_one(jobs: Sequence[Job], data: Mapping[str, Any]) -> Iterable[pd.DataFrame]:
    return (job.run(data[job.data_key]) for job in jobs)


def reproduce(
    papers: str | Iterable[str] = (),
    *,
    data: str | Path | None = None,
    use: Mapping[str, Source | Sequence[Source]] | None = None,
    seed: int = 0,
    quick: bool = False,
    execute: Execute = _one_by_one,
) -> vb.Results:
    """Rerun the experiments of published papers, and judge their claims.

    Parameters
    ----------
    papers : str or list of str, optional
        Their names, such as ``"lause"``. The default is all.
    data : path, optional
        A folder with local copies of the public data sets. Without it, they are downloaded.
    use : dict, optional
        Your own data sets for some roles, as in ``{"droplets": ["pbmc33k.h5ad"]}``.
    seed : int, default 0
        The random seed.
    quick : bool, default False
        Try every experiment at a small size, which judges no paper.
    execute : callable, optional
        Runs the jobs and returns their tables. By default they run one by one, in this process.

    Returns
    -------
    Results
        With the tables `claims` and `measurements`.

    Examples
    --------
    >>> import vstbench.paper
    >>> results = vstbench.paper.reproduce("lun", data=".", quick=True)  # the folder has no data, so it only simulates
    >>> sorted(results.tables)
    ['claims', 'measurements']
    """
    chosen = sources.choose([papers] if isinstance(papers, str) else papers)
    experiments = list(dict.fromkeys(experiment for paper in chosen for experiment in paper.experiments))
    roles = _roles_of(experiments)
    supplied = {role: given if isinstance(given, list | tuple) else [given] for role, given in (use or {}).items()}
    folder = None if data is None else Path(data).expanduser()
    available = AvailableData.gather(roles, folder, supplied, quick)
    unused = supplied.keys() - set(roles)
    if unused:
        raise vb.InputError(f"these papers' experiments have no role {min(unused)!r}; they use {', '.join(roles)}")

    n_replicates = 1 if quick else REPLICATES
    draws = [Draw(_seed(seed, replicate), replicate, quick) for replicate in range(n_replicates)]
    jobs = [job for experiment in experiments for job in _jobs(experiment, available, draws)]
    data_by_key = {NO_DATA: None} | {data_set.key: data_set for data_set in available.sets}
    tables = list(execute(jobs, data_by_key)) or [pd.DataFrame(columns=COLUMNS)]
    measurements = pd.concat(tables, ignore_index=True).astype({"value": float, "x": float})

    claims = _judged(chosen, measurements, available, has_supplied_data=bool(supplied))
    if quick:
        claims["message"] = "A quick run, too small to judge the paper by. " + claims["message"]
    provenance = {
        "papers": [paper.name for paper in chosen],
        "seed": seed,
        "replicates": n_replicates,
        "quick": quick,
        "datasets": [_described(data_set) for data_set in available.sets],
        "own_roles": list(supplied),
        "missing": [name for names in available.missing.values() for name in names],
        "versions": vb.versions(),
    }
    return vb.Results({"claims": claims, "measurements": measurements}, provenance)


def _roles_of(experiments: list[Experiment]) -> list[str]:
    roles = (_role_of(item) for experiment in experiments for item in experiment.inputs)
    return list(dict.fromkeys(role for role in roles if role is not None))


def _role_of(item: str | SimulatedInput) -> str | None:
    """The role of the real data that an experiment's input needs, if it needs any."""
    if isinstance(item, str):
        return item
    return "margins" if item.takes_margins else None


def _jobs(experiment: Experiment, available: AvailableData, draws: list[Draw]) -> Iterator[Job]:
    for item in experiment.inputs:
        real = available.of_role(_role_of(item))
        if isinstance(item, str):
            role, simulation = item, None
            targets = [(data_set.name, data_set.key) for data_set in real]
        elif real:
            role, simulation = item.name, item
            targets = [(f"{item.name} on the margins of {real[0].name}", real[0].key)]
        else:
            role, simulation = item.name, item
            targets = [(item.name, NO_DATA)]
        for draw in draws:
            for name, key in targets:
                yield Job(experiment.name, role=role, dataset=name, simulation=simulation, draw=draw, data_key=key)


def _judged(
    papers: list[Paper], measurements: pd.DataFrame, available: AvailableData, has_supplied_data: bool
) -> pd.DataFrame:
    rows = []
    for paper in papers:
        differs = "" if has_supplied_data else paper.differs  # which describes the stand-ins
        for claim in paper.claims:
            rows.append({"paper": paper.name, **claim.judge(measurements, available.missing, differs)})
    further_columns = [name for name in rows[0] if name not in LEDGER] if rows else []
    return pd.DataFrame(rows, columns=[*LEDGER, *further_columns])


def _seed(seed: int, replicate: int) -> int:
    return int(np.random.SeedSequence([seed, replicate]).generate_state(1)[0])


def _described(data_set: DataSet) -> dict[str, Any]:
    return {
        "role": data_set.role,
        "name": data_set.name,
        "shape": data_set.adata.shape,
        "sha256": vb.normalize(data_set.adata, "raw").counts.checksum,
        **credit_of(data_set.adata),
    }
