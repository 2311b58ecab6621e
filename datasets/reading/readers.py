"""Counts from a path or a public data set's name, with one line that says what was read."""

import logging
import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import ArrayLike

from vstbench.datasets.base.errors import CutGenes, InputError, NotCounts, listing, log, unknown
from vstbench.datasets.base.parameters import check_arguments
from vstbench.datasets.checking import places
from vstbench.datasets.checking.cell_filters import sign_of_empty_droplets
from vstbench.datasets.checking.gate import Input, admit, as_counts, with_other_places
from vstbench.datasets.checking.only_genes import only_genes
from vstbench.datasets.contents.parts import FRACTIONAL_KEY, TRUSTED_KEY, Contents, is_equal
from vstbench.datasets.counts import genes
from vstbench.datasets.counts.matrix import Counts
from vstbench.datasets.formats.detection import holds_counts, read_path, without_extensions
from vstbench.datasets.formats.progress import ReadProgress
from vstbench.datasets.reading import cell_tables
from vstbench.datasets.reading.genomes import of_genome
from vstbench.datasets.reading.options import PathLike, ReadOptions, Use
from vstbench.datasets.reading.public import PUBLIC, local_copy

NAME_KEY = "dataset_name"


def read(
    source: PathLike | AnnData,
    *,
    layer: str | None = None,
    genome: str | None = None,
    genes_in: str | None = None,
    gene_names: str | None = None,
    cell_names: str | None = None,
    cell_table: PathLike | pd.DataFrame | None = None,
    trust_counts: bool = False,
    folder: PathLike | None = None,
) -> AnnData:
    """Checked counts, cells by genes, from a file, a folder, a public set's name or an AnnData.

    The options settle what a file leaves open. If one is needed and not given, the error names it.

    Parameters
    ----------
    source : str, path or AnnData
        An h5ad, h5mu, loom, 10x .h5, .rds, .rda, Matrix Market, parquet or text file; a zarr store, a pipeline's
        folder or an archive; the name of a public set; or an AnnData, which is left as it is.
    layer : str, optional
        Where the counts are: a layer, ``"raw"`` or ``"X"``. It also chooses a MuData's modality, an R file's object
        or assay, and STARsolo's way of counting. By default ``X`` or, if that is not counts, the one place that is.
        For a result of `transform` or `project` it is the layer ``"counts"``.
    genome : str, optional
        The genome to keep from a mixed reference. By default all are kept.
    genes_in : {"rows", "columns"}, optional
        Which way round the file's matrix is. By default its format or its names must say so.
    gene_names, cell_names : str, optional
        A column of the genes' or the cells' annotations by which to name them.
    cell_table : str, path or DataFrame, optional
        Annotations to add to ``obs``, joined by the cells' names.
    trust_counts : bool, default False
        Take the matrix as the raw counts of all measured genes, even if it looks normalised or cut.
    folder : str or path, optional
        The only place, with its subfolders, in which to look for a public set, which is then never downloaded.
        Any other name is looked for there as ``NAME.h5ad``.

    Returns
    -------
    AnnData of shape (n_cells, n_genes)
        In memory, with the counts in ``X``. Features that are not genes are left out.

    Raises
    ------
    InputError
        If the source cannot be read, holds no counts, or leaves a choice open.

    See Also
    --------
    read_counts : The same, for a file that may be too large for memory.

    Examples
    --------
    >>> import vstbench as vb
    >>> import pandas as pd
    >>> table = pd.DataFrame({"a": [1, 0, 4], "b": [2, 3, 0]}, index=["Xist", "Actb", "Cd4"])
    >>> table.to_csv("counts.csv")
    >>> adata = vb.read("counts.csv", genes_in="rows")
    >>> print(adata.X.toarray())
    [[1 0 4]
     [2 3 0]]
    >>> list(adata.var_names)
    ['Xist', 'Actb', 'Cd4']
    """
    options = ReadOptions(
        layer=layer,
        genome=genome,
        genes_in=genes_in,
        gene_names=gene_names,
        cell_names=cell_names,
        cell_table=cell_table,
        trust_counts=trust_counts,
        folder=folder,
    )
    check_arguments("read", ReadOptions, vars(options))
    opened = open_input(source, options, anndata_only=True)
    return named_contents(opened).to_anndata()


def read_counts(
    source: PathLike | AnnData,
    *,
    layer: str | None = None,
    genome: str | None = None,
    genes_in: str | None = None,
    gene_names: str | None = None,
    cell_names: str | None = None,
    cell_table: PathLike | pd.DataFrame | None = None,
    trust_counts: bool = False,
    folder: PathLike | None = None,
) -> Counts:
    """As `read`, but a large h5ad file stays on disk. `normalize` and `run` take the result.

    Parameters
    ----------
    source : str, path or AnnData
        Anything that `read` takes.
    layer : str, optional
        Where the counts are: a layer, ``"raw"``, ``"X"``, a modality or an assay.
    genome : str, optional
        The genome to keep from a mixed reference.
    genes_in : {"rows", "columns"}, optional
        Which way round the file's matrix is. A file with genes in rows is read into memory.
    gene_names, cell_names : str, optional
        A column of the genes' or the cells' annotations by which to name them.
    cell_table : str, path or DataFrame, optional
        Annotations of the cells, joined by their names.
    trust_counts : bool, default False
        Take the matrix as the raw counts of all measured genes, even if it looks normalised or cut.
    folder : str or path, optional
        The only place in which to look for a public set.

    Returns
    -------
    Counts of shape (n_cells, n_genes)
        The counts, with the annotations of their cells and genes.

    Raises
    ------
    InputError
        If the source cannot be read, holds no counts, or leaves a choice open.

    Examples
    --------
    >>> import vstbench as vb
    >>> vb.simulate("null", cells=100, genes=200).write_h5ad("cells.h5ad")
    >>> vb.read_counts("cells.h5ad").shape
    (100, 200)
    """
    options = ReadOptions(
        layer=layer,
        genome=genome,
        genes_in=genes_in,
        gene_names=gene_names,
        cell_names=cell_names,
        cell_table=cell_table,
        trust_counts=trust_counts,
        folder=folder,
    )
    check_arguments("read", ReadOptions, vars(options))
    return open_input(source, options).counts


def load_counts(
    data: PathLike | Counts | AnnData | pd.DataFrame | sp.spmatrix | sp.sparray | ArrayLike, use: Use = Use.FIT
) -> Counts:
    """From a path or a public set's name, or from whatever holds counts in memory."""
    if isinstance(data, str | os.PathLike):
        return open_input(data, ReadOptions(), use).counts
    return as_counts(data, use)


def open_input(
    source: PathLike | AnnData, options: ReadOptions, use: Use = Use.FIT, *, anndata_only: bool = False
) -> Input:
    """Read, check and annotate the counts, and log what was read.

    `anndata_only` is for a caller that wants the contents whole and in memory. It spares the copy that lasting
    `Counts` would need.
    """
    is_callers = isinstance(source, AnnData)
    shown = "the AnnData" if is_callers else source
    progress = ReadProgress(options)
    try:
        with warnings.catch_warnings(action="ignore"):  # anndata's, about old layouts and repeated names
            adata = _as_stored(source, progress, anndata_only)
            contents = _as_cells_by_genes(adata, progress, is_callers)
            opened = _find_counts(contents, progress, use, borrow=anndata_only)
            if options.cell_table is not None:
                opened, note = cell_tables.with_cell_table(opened, options.cell_table)
                progress.notes.append(note)
    except InputError as error:
        raise InputError(f"{shown}: {error}") from None
    _log_what_was_read(str(shown), opened, contents, progress.notes)
    if is_callers:
        return opened
    return replace(opened, name=dataset_name(source))


def named_contents(opened: Input) -> Contents:
    """With the data set's name in `uns`, where a later run finds it."""
    contents = opened.contents.copy()
    if opened.name is not None and not is_equal(contents.uns.get(NAME_KEY), opened.name):
        contents.put("uns", NAME_KEY, opened.name)
    return contents


def dataset_name(source: PathLike) -> str:
    """A file's name less its extensions. Other dots, as in `donor.1.h5ad`, are part of the name."""
    name = Path(os.path.abspath(source)).name  # noqa: PTH100  # `resolve` would follow a link
    name = os.fsencode(name).decode("utf-8", "replace")  # whatever the locale made of it
    return without_extensions(name)


def _as_stored(source: PathLike | AnnData, progress: ReadProgress, in_memory: bool) -> AnnData:
    options = progress.pending
    if isinstance(source, str) and source in PUBLIC and not holds_counts(source):
        return PUBLIC[source].load(options.folder)
    if options.folder is not None:
        source = _copy_named(source, options.folder)
    if isinstance(source, AnnData):
        return source
    may_need_turning = options.genes_in is not None and options.genes_in.lower() == "rows"
    return read_path(Path(source).expanduser(), progress, in_memory or may_need_turning)


def _copy_named(name: object, folder: PathLike) -> Path:
    """The file of a data set that has no download."""
    if not isinstance(name, str) or not name.isidentifier() or holds_counts(name):
        raise InputError("`read(folder=)` says where to find a data set by its name, and this is not the name of one")
    path = local_copy(name, folder)
    if path is None:
        raise InputError(f"it is no public data set, and neither {folder} nor its subfolders have {name}.h5ad")
    return path


def _as_cells_by_genes(adata: AnnData, progress: ReadProgress, is_callers: bool) -> Contents:
    """Turn it as asked, unless its reader has already done so."""
    if progress.take_genes_in() != "rows":
        return Contents.of(adata, is_callers)
    progress.notes.append("genes in rows")
    contents = Contents.of(adata.to_memory(copy=is_callers).T)
    if adata.raw is not None:
        contents.left_out.append("raw")
    return contents


def _find_counts(contents: Contents, progress: ReadProgress, use: Use, borrow: bool) -> Input:
    """The counts in the layer that was asked for; or else in their usual place or, failing that, the one other."""
    options = progress.pending

    def counts_in(layer: str, remarks: list[str]) -> Input:
        opened = _admit_layer(contents, layer, options, remarks, use, borrow)
        progress.notes.extend(remarks)  # only now, so that a place that is refused leaves none
        return opened

    if options.layer is not None:
        opened = counts_in(options.layer, [])
        if _doubt_about_x(opened):  # which the user has settled, also for whoever reads the output
            opened.contents.mark(TRUSTED_KEY)
        return opened

    usual = places.usual_place(contents)
    if usual != "X":
        return counts_in(usual, [])

    try:
        opened = counts_in("X", [])
    except NotCounts as error:
        others = places.places_with_counts(contents)
        if len(others) != 1 or not places.may_be_the_counts(others[0]):
            raise with_other_places(error, contents) from None
        try:
            return counts_in(others[0], [_fault_of_x(contents, error)])
        except CutGenes as cut:
            raise CutGenes(f"in the layer {others[0]!r}, {cut}") from None
        except NotCounts:
            raise with_other_places(error, contents) from None
    except InputError as error:
        raise with_other_places(error, contents) from None

    doubt = _doubt_about_x(opened)
    if doubt and use is not Use.AS_GIVEN:
        rivals = places.rivals_of_x(contents)
        if rivals:
            raise InputError(f"{doubt}, and there are other counts; choose X or {listing(rivals)} with `read(layer=)`")
    return opened


def _fault_of_x(contents: Contents, error: NotCounts) -> str:
    if contents.X is None:
        return "X is missing"
    if isinstance(error, CutGenes):
        return "X has too few genes"
    return "X is not counts"


def _doubt_about_x(opened: Input) -> str | None:
    """Why counts that were accepted might still have been made from those in another place."""
    counts = opened.counts
    contents = opened.contents
    if not places.other_places(contents) or contents.is_marked(TRUSTED_KEY) or contents.is_marked(FRACTIONAL_KEY):
        return None
    if not counts.whole:
        return "X is fractional"
    if counts.n_cells > 1 and counts.depth.std() < 0.01 * counts.depth.mean():
        return "every cell of X has about the same total"
    return None


def _admit_layer(
    contents: Contents, layer: str, options: ReadOptions, notes: list[str], use: Use, borrow: bool
) -> Input:
    """Apply the options to one layer, and check it."""
    contents = places.with_counts_in_x(contents, layer).copy()
    if options.trust_counts:
        contents.mark(TRUSTED_KEY)
    contents = of_genome(contents, options.genome, notes)
    if options.cell_names is not None:
        _rename(contents, "obs", options.cell_names)
    if options.gene_names is not None:
        contents = only_genes(contents, notes).copy()  # while their first names still show what they are
        contents.var = genes.with_names_as_column(contents.var)
        _rename(contents, "var", options.gene_names)
    if options.genome is not None or not places.may_be_the_counts(layer):
        # One genome, or one part of the molecules, falls short of the stored totals by the user's choice.
        use = Use.QUERY
    opened = _with_unique_genes(admit(contents, notes, use, borrow=borrow))
    return replace(opened, layer=None if layer == "X" else layer)


def _rename(contents: Contents, group: str, column: str) -> None:
    """Name the cells or the genes by a column. Their former names become one."""
    table = getattr(contents, group)
    if column == table.index.name:
        return
    if column not in table:
        kind = "cell" if group == "obs" else "gene"
        raise unknown(f"column of {kind} names", column, table.columns)
    names = pd.Index(table[column].astype(str).to_numpy())
    former = table.index.to_numpy()
    if not genes.is_numbered(table.index) and not any(np.array_equal(values, former) for _, values in table.items()):
        contents.put(group, "original_index", former)
    setattr(contents, group, getattr(contents, group).set_axis(names))


def _with_unique_genes(opened: Input) -> Input:
    names = opened.counts.genes
    if names.is_unique:
        return opened
    log.info("Numbered the gene names that repeat: %s", listing(names[names.duplicated()].unique(), 3))
    contents = opened.contents
    contents.put("var", genes.ORIGINAL_NAME, names)
    contents.var = contents.var.set_axis(make_index_unique(names))
    return replace(opened, counts=replace(opened.counts, stored_var=contents.var))


def _log_what_was_read(source: str, opened: Input, stored: Contents, notes: list[str]) -> None:
    """As a warning if anything was chosen or left out."""
    line = f"Read {source}: {opened.counts.n_cells:,} cells x {opened.counts.n_genes:,} genes"
    if opened.layer:
        line += f" from the layer {opened.layer!r}"
    elif places.other_places(stored):
        line += " from X"
    remarks = [remark for remark in [*notes, sign_of_empty_droplets(opened.counts.depth)] if remark]
    level = logging.WARNING if remarks else logging.INFO
    log.log(level, "%s", "; ".join([line, *remarks]))
