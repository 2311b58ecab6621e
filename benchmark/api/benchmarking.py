"""Scoring methods. `run_into` takes a run through its stages: execute, store, judge, draw and report."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from vstbench.analysing.switch import tables_of
from vstbench.catalogue.accepted import CountsLike, DataLike, MethodLike
from vstbench.catalogue.choices import choose_metrics
from vstbench.catalogue.inputs import Reading
from vstbench.catalogue.recipes import make_method
from vstbench.datasets.base.errors import InputError, log, one_line
from vstbench.datasets.base.overwriting import never_reading
from vstbench.datasets.base.parameters import Seed, at_least, check_arguments
from vstbench.datasets.reading.options import PathLike
from vstbench.datasets.reading.readers import load_counts
from vstbench.metrics.base import Measurement, Metric, Trial
from vstbench.results.attaching import scores_with_attached
from vstbench.results.folders import OWN, new_files, replaced_by_a_run
from vstbench.results.tables import Results
from vstbench.running.executors import Executor, InProcess, executor_for
from vstbench.running.plan import Plan
from vstbench.running.saved_tasks import SavedTasks
from vstbench.verdict.findings import Findings
from vstbench.verdict.prospects import what_a_verdict_lacks
from vstbench.verdict.switches import advised_switches


def run(
    data: DataLike | Sequence[DataLike] | Mapping[str, DataLike] | None = None,
    methods: MethodLike | Sequence[MethodLike] | Mapping[str, MethodLike] | None = None,
    metrics: str | Metric | Sequence[str | Metric] | None = None,
    *,
    current: str | None = None,
    truth: str | None = None,
    labels: str | None = None,
    sample: str | None = None,
    names: Mapping[str, str] | None = None,
    controls: bool = False,
    replicates: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    out: PathLike | None = None,
    fresh: bool = False,
) -> pd.DataFrame:
    """Score methods on data sets.

    Genes that are detected in fewer than five cells are dropped first, and then cells with no counts.

    Parameters
    ----------
    data : counts, path or spec; or a list or a dict of them, optional
        Raw counts of shape (n_cells, n_genes), public data sets' names, simulations, or ``"known_truth"``. The
        keys of a dictionary become their names. The default is the simulated suite.
    methods : str, Method or callable; or a list or a dict of them, optional
        The default is raw counts, the six core methods and four pipelines; the spec ``"default"`` stands for them.
    metrics : str or Metric, or a list of them, optional
        Families, such as ``"depth"``, or single metrics. The default is those that decide the verdict, and
        monotonicity, depth, stability and rare cells.
    current : str, optional
        The spec of the pipeline that you run now, from which every gain is measured. It joins the methods. The
        default is ``"scanpy"``, if that is among them.
    truth : str, optional
        A column of `obs` with labels from outside the RNA counts, such as sorting, or a table of proteins in `obsm`.
        It then decides the verdict.
    labels : str, optional
        A column of `obs` with the cells' labels. It adds metrics within each label, and decides nothing.
    sample : str, optional
        A column of `obs`. Each method is then also fitted to each of its samples, and each sample is scored.
    names : dict of str to str, optional
        Your own names for methods or metrics, by their specs. The report and the figures show them.
    controls : bool, default False
        Add the control methods, which show what the scores mean.
    replicates : int, optional
        Draws of a simulation; or, of real data, the whole and then subsamples or splits of its molecules. By
        default the metrics that decide get enough for a verdict, and the others are measured once.
    seed : int, default 0
        The same seed gives the same table, for any number of `jobs`.
    jobs : int, default 1
        The number of worker processes. With 1 and no `timeout`, the work is done in this process.
    scheduler : str, optional
        The address of a dask cluster, whose workers are used in place of `jobs`.
    timeout : float, optional
        The seconds that one method may take on one replicate. In worker processes the default is an hour, and
        ``inf`` removes the limit.
    out : path, optional
        A folder for all the tables, the figures and the report. The tasks that it has saved are not run again.
    fresh : bool, default False
        Run the saved tasks again.

    Returns
    -------
    DataFrame
        A row for each data set, method, metric and replicate, with its `value`, `status` and `message`. It
        carries the finer tables along, so `compare`, `report` and every figure take it as they take a folder.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", ["log1p", "pearson"], "monotonicity.violations")
    >>> scores["method"].tolist(), (scores["value"] > 0).tolist()
    (['log1p', 'pearson'], [False, True])
    """

    def make_plan() -> Plan:
        reading = Reading(sample=sample, seed=seed)
        return Plan.of(
            data,
            methods,
            metrics,
            labels=labels,
            controls=controls,
            replicates=replicates,
            reading=reading,
            current=current,
            truth=truth,
            names=names,
        )

    at_least(1).check("jobs", jobs)
    needs_workers = jobs > 1 or scheduler is not None or timeout is not None
    with executor_for(jobs, scheduler, timeout) if needs_workers else InProcess() as executor:
        if out is None:
            return scores_with_attached(_execute(make_plan(), executor))
        return scores_with_attached(run_into(Path(out).expanduser(), make_plan, executor, fresh).results)


def run_into(folder: Path, make_plan: Callable[[], Plan], executor: Executor, fresh: bool) -> Findings:
    """Execute what the folder has not saved, and write the tables, the figures and the report there."""
    with never_reading(replaced_by_a_run(folder)):
        plan = make_plan()
    with new_files(folder) as staging:
        saved = SavedTasks(folder / OWN / "tasks", plan.sources, fresh)
        results = _execute(plan, executor, saved)
        executor.close()  # which frees its memory and its cores
        from vstbench.reporting.page import write_report  # which loads matplotlib

        findings = Findings(results)
        failure = None
        try:
            results = findings.with_verdict()
            write_report(findings, staging)  # which reads the scores, and changes nothing in them
        except OSError:
            raise
        except Exception as error:  # which must not cost the run its tables
            failure = error
        results.write_tables(staging)
    if failure is not None:
        raise RuntimeError(f"the scores are in {folder}, but the report failed ({one_line(failure)})") from failure
    return findings


def _execute(plan: Plan, executor: Executor, saved: SavedTasks | None = None) -> Results:
    """The scores, and what each switch that they advise for clustering would change."""
    for notice in what_a_verdict_lacks(plan):
        log.warning(notice)
    results = plan.execute(executor, saved)
    try:
        diffs = list(advised_switches(plan, results, executor))
    except Exception as error:  # which must not cost the run its scores
        log.warning("What the switch would change could not be worked out: %s", one_line(error))
        return results
    return Results(results.tables | tables_of(diffs), results.provenance)


def measure(
    data: CountsLike,
    method: MethodLike,
    metric: str | Metric,
    *,
    labels: str | None = None,
    truth: str | None = None,
    seed: Seed = 0,
) -> Measurement:
    """Compute one score, on the counts as they are. Unlike `run`, it filters nothing, and raises any error.

    Parameters
    ----------
    data : AnnData, DataFrame, sparse matrix, array or path, of shape (n_cells, n_genes)
        Raw counts.
    method : str, Method or callable
        The normalisation.
    metric : str or Metric
        One metric, such as ``"depth.leakage"``.
    labels : str, optional
        A column of `obs` with the cells' labels, for a metric that needs them.
    truth : str, optional
        A column of `obs` with labels from outside the RNA counts, for the metrics of the family `known`.
    seed : int, default 0
        The random seed.

    Returns
    -------
    Measurement
        Its `value`, and any finer `tables`.

    Examples
    --------
    >>> import vstbench as vb
    >>> adata = vb.simulate("null", cells=200, genes=300)
    >>> vb.measure(adata, "log1p", "monotonicity.violations").value
    0.0
    """
    check_arguments("measure", measure, {"seed": seed}, skip=3)
    choices = choose_metrics([metric], labels is not None)
    if len(choices) > 1:
        raise InputError(f"measure takes one metric, such as {choices[0].label}; run takes several")
    trial = Trial(load_counts(data), make_method(method).seeded(seed), seed, labels=labels, known=truth)
    return choices[0].measure(trial)
