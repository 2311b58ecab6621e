"""`vstbench diff`."""

from pathlib import Path
from typing import Any

import click

from vstbench.cli.options import (
    merge_option,
    name_option,
    one_or_merged,
    out_option,
    read_options,
    reading_from,
    seed_option,
)


@click.command("diff")
@click.argument("data", nargs=-1, required=True)
@click.argument("before")
@click.argument("after")
@click.option("--resolution", type=float, default=1.0, show_default=True, help="Leiden's; higher gives more clusters.")
@click.option("--cells", default="5000", show_default=True, metavar="N", help="The most cells to use, or all.")
@name_option
@seed_option
@out_option("results/latest-diff")
@click.option("--sample", metavar="COLUMN", help="A column of samples, each of which is filtered and sampled alone.")
@merge_option
@read_options
@click.pass_obj
def command(
    typed: str,
    data: tuple[str, ...],
    before: str,
    after: str,
    resolution: float,
    cells: str,
    names: tuple[tuple[str, str], ...],
    out: Path,
    **options: Any,
) -> None:
    """Show what a switch from the pipeline BEFORE to AFTER does to the clusters, genes and markers of DATA."""
    from vstbench.api.analysing import diff_into

    reading = reading_from(options)
    found = diff_into(
        out,
        one_or_merged(data, reading),
        (before, after),
        reading,
        resolution=resolution,
        cells=int(cells) if cells.isdecimal() else cells.lower(),
        names=dict(names),
        command=typed,
    )
    click.echo(f"{found}\nWrote {out / 'report.html'}, with the maps, the cross-table and the genes")
