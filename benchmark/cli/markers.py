"""`vstbench markers`."""

from pathlib import Path
from typing import Any

import click

from vstbench.cli.options import merge_option, one_or_merged, read_options, reading_from
from vstbench.datasets.base.errors import InputError


@click.command("markers")
@click.argument("data", nargs=-1, required=True)
@click.option("--method", required=True, metavar="SPEC", help="The normalisation whose values are tested.")
@click.option("--groups", required=True, metavar="COLUMN", help="The column that holds your clusters.")
@click.option("--out", type=Path, required=True, metavar="FILE.csv", help="The table to write.")
@click.option("--force", is_flag=True, help="Replace that file if it holds something else; never an input.")
@click.option("--sample", metavar="COLUMN", help="A column of samples, each of which is filtered alone.")
@merge_option
@read_options
def command(data: tuple[str, ...], method: str, groups: str, out: Path, force: bool, **options: Any) -> None:
    """Rank the genes of each cluster of DATA by a t-test on a method's values."""
    from vstbench.api.analysing import markers_of
    from vstbench.datasets.base.atomic import new_file
    from vstbench.datasets.base.overwriting import never_reading
    from vstbench.results.exporting import to_csv

    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} would hold a table with commas, so end its name with .csv")
    reading = reading_from(options)
    with never_reading([out]), new_file(out) as path:
        table = markers_of(one_or_merged(data, reading), method, groups, reading)
        path.write_text(to_csv(table), "utf-8")
        if out.exists() and not force and out.read_bytes() != path.read_bytes():
            raise InputError(f"{out} exists, with other contents; write to another file, or give `force=True`")
    click.echo(f"Wrote {out}")
