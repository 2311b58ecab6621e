"""Variable genes and components for further analysis, references, and what was saved of them."""

from collections.abc import Sequence

from anndata import AnnData

from vstbench.applying import saved_fits
from vstbench.applying.reduction import Reduction
from vstbench.applying.references import ReferenceOptions, new_reference
from vstbench.applying.transforming import Transformation, choose_method
from vstbench.catalogue.accepted import DataLike, MethodLike, PlugIns
from vstbench.catalogue.inputs import Reading, to_anndata
from vstbench.datasets.base.limits import require_dense
from vstbench.datasets.reading.options import PathLike
from vstbench.methods.base import Method
from vstbench.methods.projection import Reference


def transform(
    data: DataLike,
    method: MethodLike | None = None,
    *,
    model: Method | None = None,
    sample: str | None = None,
    hvg: int | None = None,
    pcs: int | None = None,
    hvg_by: str | None = None,
    exclude: str | Sequence[str] = (),
    scale: bool = False,
    values: bool = False,
    corrected: bool = False,
    across_species: bool = False,
) -> AnnData:
    """Copy the data, with log values, a method's variable genes and their principal components, ready for scanpy.

    Parameters
    ----------
    data : AnnData, DataFrame, sparse matrix, array or path, of shape (n_cells, n_genes)
        Raw counts, or an earlier result.
    method : str, Method or callable, optional
        The normalisation to fit. Give either this or `model`.
    model : Method, optional
        A fit to apply instead, such as ``z.model`` or the result of `load`.
    sample : str, optional
        A column of `obs`. Each of its samples then gets a fit of its own.
    hvg : int, optional
        The number of variable genes. By default it is the method's own, which is 2,000 for most.
    pcs : int, optional
        The number of principal components. By default it is the method's own, which is 50 for most. A method that
        ends in ``+pca[n=...]`` refuses any other.
    hvg_by : {"variance", "residual", "vst", "trend", "scanpy"}, optional
        How to rank the genes. By default the method ranks them in its own way.
    exclude : str or list of str, optional
        What is never chosen as variable: genes by symbol or identifier, and the families ``"mitochondrial"`` and
        ``"ribosomal"``. In text, commas separate them.
    scale : bool, default False
        Give each gene unit variance before the PCA.
    values : bool, default False
        Add the variable genes' values as ``obsm["X_values"]``, of shape (n_cells, hvg).
    corrected : bool, default False
        Add sctransform's corrected counts as ``layers["corrected"]``.
    across_species : bool, default False
        Let the genes of `model` be matched by symbol with those of another species.

    Returns
    -------
    AnnData
        All that `data` held, with the counts in ``layers["counts"]``, ``var["highly_variable"]``, ``obsm["X_pca"]``
        of shape (n_cells, pcs), and the fit in ``uns["vstbench"]``. ``X`` holds the method's marker values if they
        are sparse logarithms, and otherwise those of ``log1p``; ``uns["vstbench"]["X"]`` says which. Whatever had
        one of the result's names is kept as ``original_NAME``, and ``raw`` as ``obsm["original_raw"]``.

    Examples
    --------
    >>> import vstbench as vb
    >>> adata = vb.simulate("cell_types", cells=200, genes=600)
    >>> result = vb.transform(adata, "pearson", hvg=100, pcs=5)
    >>> print(result.obsm["X_pca"].shape, result.var["highly_variable"].sum())
    (200, 5) 100
    >>> print(result.X.dtype, result.layers["counts"].sum() == adata.X.sum())
    float32 True
    """
    chosen, spec = choose_method(method, model, sample)
    reduction = Reduction.for_method(chosen, hvg=hvg, pcs=pcs, hvg_by=hvg_by, exclude=exclude, scale=scale)
    transformation = Transformation(
        method=chosen,
        spec=spec,
        reduction=reduction,
        values=values,
        corrected=corrected,
        across_species=across_species,
    )
    opened = Reading().open_cells(data)
    transformation.prepare(opened)
    if values:
        require_dense((opened.counts.n_cells, min(reduction.hvg, opened.counts.n_genes)), item_bytes=4)
    _, additions = transformation.run(opened.counts)
    return to_anndata(opened, additions)


def reference(
    data: DataLike,
    method: MethodLike | None = None,
    *,
    labels: str | None = None,
    hvg: int | None = None,
    pcs: int | None = None,
    hvg_by: str | None = None,
    exclude: str | Sequence[str] | None = None,
    scale: bool | None = None,
    plug_in: PlugIns = None,
) -> Reference:
    """Build a reference, in which new cells can be placed and given labels.

    What is not given is as in `transform`; or, if `data` is a result of `transform`, as it was there.

    Parameters
    ----------
    data : AnnData, DataFrame, sparse matrix, array or path, of shape (n_cells, n_genes)
        Raw counts, or a result of `transform`.
    method : str, Method or callable, optional
        The normalisation to fit. The default is ``"log1p"``, or the fit that a result of `transform` holds.
    labels : str, optional
        The column of `obs` whose labels new cells will get.
    hvg, pcs, hvg_by, exclude, scale : optional
        How to choose the genes and the components, as in `transform`.
    plug_in : str, callable, class or a list of them, optional
        The code of the plug-in whose fit a result of `transform` holds.

    Returns
    -------
    Reference
        Its `project` places new cells, and its `save` writes it to a file.

    Examples
    --------
    >>> import vstbench as vb
    >>> adata = vb.simulate("cell_types", cells=300, genes=600)
    >>> atlas = vb.reference(adata[:200], "pearson", labels="cell_type", pcs=5)
    >>> atlas.project(adata[200:]).scores.shape
    (100, 5)
    """
    options = ReferenceOptions(
        method=method, labels=labels, hvg=hvg, pcs=pcs, hvg_by=hvg_by, exclude=exclude, scale=scale, plug_in=plug_in
    )
    return new_reference(Reading().open_cells(data), options)


def load(source: PathLike | AnnData, *, plug_in: PlugIns = None) -> Method | Reference:
    """Open a saved model or reference, or the model in a result of `transform`.

    Parameters
    ----------
    source : path or AnnData
        A file that `save` wrote, or a result of `transform` whose cells have not changed.
    plug_in : str, callable, class or a list of them, optional
        The code of a plug-in's model. No code is saved with a model.

    Returns
    -------
    Method or Reference
        A fitted method, or a reference.

    Examples
    --------
    >>> import vstbench as vb
    >>> adata = vb.simulate("null", cells=100, genes=200)
    >>> vb.normalize(adata, "pearson[theta=10]").model.save("fit.vstb")
    >>> vb.load("fit.vstb").spec
    'pearson[theta=10]'
    """
    return saved_fits.load(source, plug_in)
