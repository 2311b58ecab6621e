"""The options that several commands share, and the library's objects that they stand for."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vstbench.datasets.base.errors import InputError

if TYPE_CHECKING:
    from vstbench.applying.references import ReferenceOptions
    from vstbench.catalogue.inputs import Reading


COUNT = click.IntRange(min=1)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N", help="The random seed."
)
jobs_option = click.option(
    "--jobs", type=COUNT, metavar="N", help="Worker processes. Default: one for each core, up to 4."
)
h5ad_option = click.option("--out", type=Path, required=True, metavar="FILE.h5ad", help="The file to write.")
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that vstbench did not write, or that has changed; never an input."
)


def combined(*options: Callable[..., Any]) -> Callable[..., Any]:
    """Several options as one decorator."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def out_option(default: str) -> Callable[..., Any]:
    return click.option(
        "--out", type=Path, default=default, show_default=True, metavar="DIR", help="The folder to write."
    )


read_options = combined(
    click.option("--layer", metavar="NAME", help="Where the counts are: a layer, raw, an assay or a subfolder."),
    click.option("--genome", metavar="NAME", help="The genome to read from 10x's files."),
    click.option(
        "--genes-in",
        type=click.Choice(["rows", "columns"], case_sensitive=False),
        help="Which way round the matrix is. Default: as its names show.",
    ),
    click.option("--gene-names", metavar="COLUMN", help="Name the genes by this column or loom attribute."),
    click.option("--cell-names", metavar="COLUMN", help="Name the cells by this column or loom attribute."),
    click.option("--cell-table", metavar="FILE", help="A table of labels or samples, to join by cell name."),
    click.option("--trust-counts", is_flag=True, help="Take the matrix as raw counts, whatever it looks like."),
    click.option("--across-species", is_flag=True, help="Match the genes of two species by symbol."),
    click.option("--min-counts", type=COUNT, metavar="N", help="Remove the cells with fewer counts."),
    click.option("--min-genes", type=COUNT, metavar="N", help="Remove the cells with fewer detected genes."),
    click.option(
        "--max-mito", type=float, metavar="SHARE", help="Remove the cells with more, such as 0.2, in mitochondria."
    ),
    click.option("--mads", type=float, metavar="N", help="Remove the cells this many MADs out in any of those three."),
    click.option("--mito-genes", metavar="NAME,...", help="The mitochondrial genes, or none. Default: by their names."),
    click.option("--meta-cells", multiple=True, metavar="COLUMN", help="Sum the cells that share a value here."),
)
tables_option = click.option("--tables", is_flag=True, help="Print every score too, and not only the advice.")
name_option = click.option(
    "--name",
    "names",
    type=(str, str),
    multiple=True,
    metavar="SPEC NAME",
    help="Show a method or a metric under a name of your own, in the report and the figures.",
)
merge_option = click.option("--merge", is_flag=True, help="Join the inputs by gene; each is then a sample.")
sample_option = click.option("--sample", metavar="COLUMN", help="A column of samples: fit a model to each.")
plug_in_option = click.option("--plug-in", multiple=True, metavar="SPEC", help="The code of a saved plug-in's model.")
reduction_options = combined(
    click.option("--hvg", type=COUNT, metavar="N", help="Variable genes. Default: the method's, 2000 for most."),
    click.option("--pcs", type=COUNT, metavar="N", help="Principal components. Default: the method's, 50 for most."),
    click.option(
        "--hvg-by",
        type=click.Choice(["variance", "residual", "vst", "trend", "scanpy"], case_sensitive=False),
        help="How to rank genes. Default: as the method does.",
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="NAME,...",
        help="Never choose these: genes, a file with one on each line, mitochondrial, ribosomal.",
    ),
    click.option("--scale", is_flag=True, default=None, help="Give each gene unit variance before the PCA."),
)
reference_options = combined(
    click.option("--labels", metavar="COLUMN", help="The reference's column of labels, to transfer."),
    click.option("--method", metavar="SPEC", help="Default: log1p, or that of a file that transform wrote."),
    reduction_options,
    plug_in_option,
)


def from_options[T](kind: type[T], options: Mapping[str, Any], **others: Any) -> T:
    """A dataclass, of those of the given options that have the names of its fields."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    given = {name: options[name] for name in names if options.get(name) not in (None, ())}
    return kind(**given, **others)


def reading_from(options: Mapping[str, Any]) -> Reading:
    from vstbench.catalogue.inputs import Reading
    from vstbench.datasets.checking.cell_filters import CellFilter
    from vstbench.datasets.reading.options import ReadOptions

    read_options = from_options(ReadOptions, options)
    filters = from_options(CellFilter, options)
    return from_options(Reading, options, read_options=read_options, filters=filters)


def reference_options_from(options: Mapping[str, Any]) -> ReferenceOptions:
    """It reads the lists of genes, so call it once the output is claimed: then that cannot replace one."""
    from vstbench.applying.references import ReferenceOptions
    from vstbench.datasets.reading.gene_lists import read_gene_lists

    exclude = read_gene_lists(options["exclude"])
    return from_options(ReferenceOptions, {**options, "exclude": exclude})


def one_or_merged(data: tuple[str, ...], reading: Reading) -> str | tuple[str, ...]:
    if reading.merge:
        return data
    if len(data) > 1:
        raise InputError(f"{len(data)} inputs are given: add --merge to join them")
    return data[0]


def joined(lists: tuple[str, ...]) -> str | None:
    """An option that may be repeated, and each time takes a list, as one list; None if it was not given."""
    return ",".join(lists) if lists else None
