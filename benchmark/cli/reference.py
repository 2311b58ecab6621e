"""`vstbench reference`."""

from pathlib import Path
from typing import Any

import click

from vstbench.cli.options import (
    force_option,
    merge_option,
    one_or_merged,
    read_options,
    reading_from,
    reference_options,
    reference_options_from,
)


@click.command("reference")
@click.argument("data", nargs=-1, required=True)
@reference_options
@click.option("--out", type=Path, required=True, metavar="FILE", help="The file to write.")
@force_option
@merge_option
@read_options
def command(data: tuple[str, ...], out: Path, force: bool, **options: Any) -> None:
    """Save a reference of DATA, for project."""
    from vstbench.applying.references import open_source, reference_from
    from vstbench.datasets.base.overwriting import Kind, replacing
    from vstbench.methods.storage import saving

    reading = reading_from(options)
    with replacing(out, Kind.REFERENCE, force, [*data, options["cell_table"]]) as path:
        settings = reference_options_from(options)
        source = open_source(one_or_merged(data, reading), reading, settings)
        saving.write(reference_from(source, settings), path)
    click.echo(f"Wrote {out}")
