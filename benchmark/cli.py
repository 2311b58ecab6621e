"""The command line. Each command imports what it needs, so that --help is instant."""

import logging
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vstbench.datasets.errors import InputError, log, one_line

FAILED, REFUSED, INTERRUPTED = 1, 2, 130

COUNT = click.IntRange(min=1)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N", help="The random seed."
)
h5ad_option = click.option("--out", type=Path, required=True, metavar="FILE.h5ad", help="The file to write.")


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    layer = click.option("--layer", metavar="NAME", help="The h5ad layer that holds the counts, or raw.")
    genome = click.option("--genome", metavar="NAME", help="The genome to read from a 10x .h5 file.")
    return layer(genome(command))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="vstbench")
def cli() -> None:
    """Compare normalisations of single-cell UMI counts.

    DATA is an h5ad file, a 10x folder or .h5 file, a public data set's name, or a simulation's name.
    A SPEC is a name, a name with parameters ('pearson[theta=10]'), or a plug-in (my_file.py:my_function).
    """


@cli.command()
@click.argument("data", nargs=-1)
@click.option("--methods", multiple=True, metavar="SPEC,...", help="Default: the six core methods and two baselines.")
@click.option(
    "--metrics", multiple=True, metavar="SPEC,...", help="Families or single metrics. Default: four families."
)
@click.option("--labels", metavar="COLUMN", help="A column of cell labels; adds metrics within each label.")
@click.option(
    "--replicates",
    type=COUNT,
    default=1,
    show_default=True,
    metavar="N",
    help="Fresh draws of a simulation; of a file, the whole and then random halves.",
)
@seed_option
@click.option("--jobs", type=COUNT, metavar="N", help="Worker processes. Default: one for each core, up to 4.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the tasks on this dask cluster instead.")
@click.option(
    "--out",
    type=Path,
    default="results/latest",
    show_default=True,
    metavar="DIR",
    help="The folder to write.",
)
@read_options
def run(
    data: tuple[str, ...],
    methods: tuple[str, ...],
    metrics: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    out: Path,
    **options: Any,
) -> int:
    """Score methods on DATA, or on the simulated suite."""
    from vstbench.executors import Cluster, Workers

    # The workers start first, and load their libraries while this process loads its own and the data.
    with Cluster(scheduler) if scheduler else Workers(jobs) as executor:
        from vstbench.reporting.terminal import print_summary
        from vstbench.runner import Plan

        plan = Plan.of(data or None, _joined(methods), _joined(metrics), **options)
        results = plan.execute_into(out, executor)
    print_summary(results)
    click.echo(f"Wrote {out / 'scores.parquet'} and {out / 'report.html'}")
    return FAILED if (results.scores["status"] == "failed").any() else 0


@cli.command()
@click.argument("data")
@click.option("--method", required=True, metavar="SPEC", help="The normalisation.")
@click.option("--hvg", type=COUNT, default=2000, show_default=True, metavar="N", help="The number of variable genes.")
@click.option(
    "--pcs",
    type=COUNT,
    default=50,
    show_default=True,
    metavar="N",
    help="The number of principal components.",
)
@h5ad_option
@read_options
def transform(data: str, method: str, hvg: int, pcs: int, out: Path, **options: str | None) -> None:
    """Write DATA's counts with a method's variable genes and PCA."""
    from vstbench.export import write_transformed

    write_transformed(data, method, hvg, pcs, out, **options)
    click.echo(f"Wrote {out}")


@cli.command()
@click.argument("name")
@h5ad_option
@seed_option
def simulate(name: str, out: Path, seed: int) -> None:
    """Write a simulation's counts, with their truth."""
    from vstbench.export import write_simulation

    write_simulation(name, seed, out)
    click.echo(f"Wrote {out}")


@cli.command("list")
def list_() -> None:
    """Show the methods, metrics, simulations and public data sets."""
    from vstbench.reporting.terminal import print_catalogue

    print_catalogue()


def main(arguments: list[str] | None = None) -> None:
    """Every way to end is one line and an exit status, never a traceback."""
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers and scratch files go too
    log.setLevel(logging.INFO)
    try:
        status = cli(arguments, "vstbench", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = REFUSED
    except click.ClickException as error:
        status = _complain(" ".join(error.format_message().split()), REFUSED)
    except click.Abort:
        status = _complain("interrupted", INTERRUPTED)
    except (Exception, SystemExit) as error:  # a plug-in may call sys.exit
        status = _complain(one_line(error), REFUSED if isinstance(error, InputError) else FAILED)
    sys.exit(status or 0)


def _joined(lists: tuple[str, ...]) -> str | None:
    return ",".join(lists) if lists else None


def _complain(message: str, status: int) -> int:
    click.echo(f"vstbench: {message}", err=True)
    return status
