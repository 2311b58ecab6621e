"""`vstbench project`."""

from pathlib import Path
from typing import Any

import click

from vstbench.cli.options import (
    force_option,
    h5ad_option,
    read_options,
    reading_from,
    reference_options,
    reference_options_from,
)
from vstbench.datasets.base.errors import InputError


@click.command("project")
@click.argument("reference")
@click.argument("query")
@h5ad_option
@force_option
@click.option(
    "--min-overlap",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.5,
    show_default=True,
    metavar="SHARE",
    help="Of the reference's variable genes, the least that the query must have.",
)
@reference_options
@read_options
def command(reference: str, query: str, out: Path, force: bool, min_overlap: float, **options: Any) -> None:
    """Place QUERY's cells in REFERENCE, and transfer its labels.

    REFERENCE is a saved reference, a file that transform wrote, or counts. The options that say how to read
    and filter data are the query's.
    """
    from vstbench.applying import saved_fits
    from vstbench.applying.projecting import Query
    from vstbench.applying.references import open_source
    from vstbench.catalogue.inputs import Reading
    from vstbench.datasets.base.overwriting import Kind, replacing
    from vstbench.datasets.reading.options import Use

    reading = reading_from(options)
    with replacing(out, Kind.RESULT, force, [reference, query, options["cell_table"]]) as path:
        settings = reference_options_from(options)
        opened = reading.open(query, Use.QUERY)
        try:
            source = open_source(reference, Reading(), settings)
        except InputError as error:
            if saved_fits.is_saved(reference):
                raise
            advice = "the options here are the query's; to give a reference any, build it with vstbench reference"
            raise InputError(f"{error} ({advice})") from None
        Query(opened, min_overlap, reading.across_species).write(source, settings, path)
    click.echo(f"Wrote {out}")
