"""`vstbench report`."""

from pathlib import Path

import click

from vstbench.cli.options import tables_option
from vstbench.datasets.base.errors import InputError


@click.command("report")
@click.argument("folders", nargs=-1, required=True, type=Path, metavar="DIR...")
@click.option("--out", type=Path, metavar="DIR", help="A folder for the merged results. Default: in place.")
@click.option("--all-figures", is_flag=True, help="Draw the figures of genes and cells for every data set.")
@tables_option
def command(folders: tuple[Path, ...], out: Path | None, all_figures: bool, tables: bool) -> None:
    """Build a folder's report again from its tables; or merge several runs into one."""
    from vstbench.reporting.folder import rebuild, rebuild_diff
    from vstbench.reporting.summary import print_summary

    is_reproduction = out is None and len(folders) == 1 and (folders[0] / "claims.parquet").is_file()
    if is_reproduction:
        if all_figures:
            raise InputError("--all-figures is for the results of run; a manuscript always has all of its figures")
        _rebuild_manuscript(folders[0])
        return
    if out is None and len(folders) == 1 and (folders[0] / "diff.parquet").is_file():
        click.echo(rebuild_diff(folders[0]))
    else:
        print_summary(rebuild(folders, out, all_figures), tables)
    click.echo(f"Wrote {(out or folders[0]) / 'report.html'}")


def _rebuild_manuscript(folder: Path) -> None:
    from vstbench import paper
    from vstbench.results.folders import new_files
    from vstbench.results.tables import Results

    with new_files(folder, is_new_run=False) as staging:
        paper.write_manuscript(Results.read(folder), staging)
    click.echo(f"Wrote {folder / 'manuscript.md'}")
