"""`vstbench transform`."""

from pathlib import Path
from typing import Any

import click

from vstbench.cli.options import (
    force_option,
    from_options,
    h5ad_option,
    merge_option,
    one_or_merged,
    plug_in_option,
    read_options,
    reading_from,
    reduction_options,
    sample_option,
)


@click.command("transform")
@click.argument("data", nargs=-1, required=True)
@click.option("--method", metavar="SPEC", help="The normalisation to fit.")
@click.option("--model", metavar="FILE", help="A saved model to apply instead.")
@plug_in_option
@reduction_options
@h5ad_option
@force_option
@click.option("--values", is_flag=True, help="Also write the variable genes' values, as obsm['X_values'].")
@click.option("--corrected", is_flag=True, help="Also write sctransform's corrected counts, as a layer.")
@click.option("--save-model", type=Path, metavar="FILE", help="Also write the fit to a file of its own.")
@sample_option
@merge_option
@click.option("--pooled", is_flag=True, help="One fit for all samples, after --merge or --meta-cells.")
@read_options
def command(data: tuple[str, ...], **options: Any) -> None:
    """Write DATA with log values and a method's variable genes and PCA."""
    from vstbench.applying.transforming_files import TransformOptions, transform_files

    reading = reading_from(options)
    settings = from_options(TransformOptions, options)
    transform_files(one_or_merged(data, reading), reading, settings)
    written = settings.out if settings.save_model is None else f"{settings.out} and {settings.save_model}"
    click.echo(f"Wrote {written}")
