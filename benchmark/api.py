"""The public functions."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench import catalogue, sources
from vstbench.datasets.blocks import MemoryStore
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import InputError
from vstbench.datasets.parameters import Fold, OptionalCount, Seed, at_least, check_arguments
from vstbench.datasets.readers import PathLike, load_counts
from vstbench.datasets.seeds import generator
from vstbench.executors import Cluster, InProcess, Workers
from vstbench.methods.matrix.normalised import Normalised
from vstbench.simulations import planting, thinning


def normalize(data: Any, method: Any = "log1p") -> Normalised:
    """Fit a method to counts (cells by genes), and return their lazy normalised matrix.

    `data` is an AnnData, a DataFrame, a SciPy sparse matrix, an array or a path. `method` is a spec such as
    `"pearson[theta=10]"`, a `Method`, or a function. Neither is changed: the fit is the result's `.model`.
    """
    return catalogue.make_method(method).fit_transform(load_counts(data))


def run(
    data: Any = None,
    methods: Any = None,
    metrics: Any = None,
    *,
    labels: str | None = None,
    replicates: int = 1,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Score methods on data sets, and return the scores table.

    `data` lists counts, paths, public sets' names and simulations' specs; without it, the simulated suite
    runs. `data` and `methods` may be dictionaries, whose keys become the names. With `jobs` above 1 the
    tasks run in worker processes, and with `scheduler` on that dask cluster. `out` names a folder for all
    the tables, the figures and the report.
    """
    from vstbench.runner import Plan

    at_least(1).check("jobs", jobs)
    with Cluster(scheduler) if scheduler else Workers(jobs) if jobs > 1 else InProcess() as executor:
        plan = Plan.of(data, methods, metrics, labels, replicates, seed)
        return (plan.execute(executor) if out is None else plan.execute_into(Path(out), executor)).scores


def simulate(spec: str, *, seed: int = 0, **parameters: Any) -> AnnData:
    """Draw a simulation, with its truth attached. It is replicate 0 of a run with the same seed."""
    adata, blocks = sources.simulated(spec, seed, **parameters)
    adata.X = sp.csr_matrix(Counts(MemoryStore.of(blocks), adata.obs, adata.var).tocsr(np.int32))
    return adata


def thin(data: Any, keep: Any, *, seed: Seed = 0) -> AnnData:
    """Keep each molecule with the probability `keep`: one number, or one for each cell."""
    check_arguments("thin", thin, {"seed": seed}, skip=2)
    counts, chance = load_counts(data), np.asarray(keep, float)
    if chance.shape not in ((), (counts.n_cells,)) or not ((chance >= 0) & (chance <= 1)).all():
        raise InputError(f"keep must be a probability, or one for each of the {counts.n_cells:,} cells")
    return _anndata(thinning.thin(counts, np.broadcast_to(chance, counts.n_cells), generator(seed, "thinning")))


def plant(
    data: Any, kind: str = "new", *, size: OptionalCount = None, fold: Fold = planting.FOLD, seed: Seed = 0
) -> AnnData:
    """Plant a rare population, whose markers are `new`, `raised` or `lowered`, in a copy of the counts.

    `obs["true_rare"]` and `var["true_marker"]` hold the truth. The default size is 2% of the cells, or 20.
    """
    check_arguments("plant", plant, {"size": size, "fold": fold, "seed": seed}, skip=2)
    return _anndata(planting.plant(load_counts(data), kind, size, fold, generator(seed, "planting")))


def _anndata(counts: Counts) -> AnnData:
    obs, var = (table.set_axis(table.index.astype(str)) for table in (counts.obs, counts.var))
    return AnnData(
        sp.csr_matrix(counts.tocsr(np.int32 if counts.depth.max() < 2**31 else np.int64)),
        obs=obs.copy(),
        var=var.copy(),
    )
