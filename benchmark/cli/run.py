"""`vstbench run`."""

from pathlib import Path
from typing import Any

import click

from vstbench.cli.options import (
    COUNT,
    jobs_option,
    joined,
    merge_option,
    name_option,
    out_option,
    read_options,
    reading_from,
    sample_option,
    seed_option,
    tables_option,
)
from vstbench.cli.status import FAILED, SUCCESS
from vstbench.datasets.base.errors import InputError


@click.command("run")
@click.argument("data", nargs=-1)
@click.option(
    "--methods",
    multiple=True,
    metavar="SPEC,...",
    help="Default: raw, the six core methods and four pipelines, for which the word default stands.",
)
@click.option(
    "--metrics",
    multiple=True,
    metavar="SPEC,...",
    help="Families or single metrics. Default: those that decide, and monotonicity, depth, stability and rare.",
)
@click.option("--current", metavar="SPEC", help="What you run now; gains are measured from it. Default: scanpy.")
@click.option("--truth", metavar="COLUMN", help="Labels from outside the RNA, or a table of proteins; they decide.")
@click.option("--labels", metavar="COLUMN", help="A column of cell labels; adds metrics within each label.")
@click.option(
    "--replicates",
    type=COUNT,
    metavar="N",
    help="Fresh draws of a simulation; of a file, the whole and then subsamples or splits. Default: enough for a "
    "verdict of the metrics that decide, and one of the others.",
)
@seed_option
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run the tasks on this dask cluster instead.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="For one method on one replicate, or inf. Default: 3600."
)
@out_option("results/latest")
@click.option("--fresh", is_flag=True, help="Run again the tasks that the folder has saved.")
@click.option("--controls", is_flag=True, help="Add the control methods, which show what the scores mean.")
@name_option
@tables_option
@sample_option
@merge_option
@read_options
@click.pass_obj
def command(
    typed: str,
    data: tuple[str, ...],
    methods: tuple[str, ...],
    metrics: tuple[str, ...],
    current: str | None,
    truth: str | None,
    labels: str | None,
    controls: bool,
    replicates: int | None,
    jobs: int | None,
    scheduler: str | None,
    timeout: float | None,
    out: Path,
    fresh: bool,
    names: tuple[tuple[str, str], ...],
    tables: bool,
    **options: Any,
) -> int:
    """Score methods on DATA or the simulated suite, and recommend a pipeline.

    As DATA, known_truth stands for a suite of real tasks whose truth is known.
    """
    from vstbench.running.executors import executor_for

    if jobs is not None and scheduler is not None:
        raise InputError("--jobs sets the local workers, and --scheduler uses a cluster's instead; give one of them")
    # The workers start first, and load their libraries while this process loads its own and the data.
    with executor_for(jobs, scheduler, timeout) as executor:
        from vstbench.api.benchmarking import run_into
        from vstbench.reporting.summary import print_summary
        from vstbench.running.plan import Plan

        def make_plan() -> Plan:
            return Plan.of(
                data or None,
                joined(methods),
                joined(metrics),
                labels=labels,
                controls=controls,
                replicates=replicates,
                reading=reading_from(options),
                current=current,
                truth=truth,
                names=dict(names),
                command=typed,
            )

        findings = run_into(out, make_plan, executor, fresh)
    print_summary(findings, tables)
    click.echo(f"Wrote {out / 'scores.parquet'} and {out / 'report.html'}")
    has_failures = (findings.results.scores["status"] == "failed").any()
    return FAILED if has_failures else SUCCESS
