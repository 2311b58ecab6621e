"""The program: its commands, and the one place where an error becomes a line and an exit status."""

import shlex
import sys

import click

from vstbench.cli import (
    check,
    diff,
    listing,
    markers,
    project,
    reference,
    report,
    reproduce,
    run,
    simulate,
    transform,
    validate,
)
from vstbench.cli.console import command_settings
from vstbench.cli.status import FAILED, INTERRUPTED, REFUSED, SUCCESS, complain
from vstbench.datasets.base.errors import InputError, one_line

COMMANDS = (check, diff, listing, markers, project, reference, report, reproduce, run, simulate, transform, validate)


@click.group(commands=[module.command for module in COMMANDS], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="vstbench")
def cli() -> None:
    """Compare normalisations of single-cell UMI counts.

    DATA is a public data set's name, a simulation's name, or a path: h5ad, h5mu, zarr, loom, a Seurat object or a
    SingleCellExperiment, the folder of Cell Ranger or another pipeline, 10x's .h5, parquet, CSV or TSV.
    A SPEC is a name, a name with parameters ('pearson[theta=10]'), a plug-in (my_file.py:my_function) or an R
    script, and may go on with steps (log1p+hvg+zscore).
    """


def main(arguments: list[str] | None = None) -> None:
    with command_settings():
        status = _status_of(arguments)
    sys.exit(status)


def _status_of(arguments: list[str] | None) -> int:
    """Every way to end is one line and an exit status, never a traceback."""
    try:
        typed = shlex.join(["vstbench", *(sys.argv[1:] if arguments is None else arguments)])
        return cli(arguments, "vstbench", standalone_mode=False, obj=typed) or SUCCESS
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return REFUSED
    except click.ClickException as error:
        complain(" ".join(error.format_message().split()))
        return REFUSED
    except click.Abort:
        complain("interrupted")
        return INTERRUPTED
    except InputError as error:
        complain(one_line(error))
        return REFUSED
    except (Exception, SystemExit) as error:  # a plug-in may call sys.exit
        if isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError):
            raise  # how click and rich leave when `head` has read enough
        complain(one_line(error))
        return FAILED
