"""The h5ad files that `transform` and `simulate` write."""

from pathlib import Path

import numpy as np

from vstbench import api, catalogue, sources
from vstbench.datasets import h5ad
from vstbench.datasets.checks import as_counts
from vstbench.datasets.errors import InputError, log
from vstbench.datasets.readers import NAME_KEY, Input, open_input
from vstbench.output import new_file


def write_transformed(
    data: str, spec: str, hvg: int, pcs: int, out: Path, layer: str | None, genome: str | None
) -> None:
    method = catalogue.make_method(spec)
    if out.exists() and Path(data).exists() and out.samefile(data):
        raise InputError(f"{out} is the input; write to another file")
    if sources.is_simulation(data):
        adata, counts, large_file = Input(drawn := api.simulate(data), as_counts(drawn))
    else:
        adata, counts, large_file = open_input(data, layer=layer, genome=genome)
    with new_file(out) as path:
        z = method.fit_transform(counts)
        columns = np.sort(z.variable_columns(hvg))
        pca, genes = z.pca(pcs, z.genes[columns]), z.model.modelled_[columns]
        loadings = np.zeros((counts.n_genes, pca.loadings.shape[1]))
        loadings[genes] = pca.loadings
        adata.var["variance"] = z.gene_variance().to_numpy()
        adata.var["highly_variable"] = np.isin(np.arange(counts.n_genes), genes)
        adata.obsm["X_pca"], adata.varm["PCs"] = pca.scores, loadings
        ratio = pca.variances / z.values.moments.variance[columns].sum()
        adata.uns["pca"] = {"variance": pca.variances, "variance_ratio": ratio}
        adata.uns["vstbench"] = {"method": spec, "hvg": len(columns), "pcs": len(ratio)}
        del adata.uns[NAME_KEY]
        if layer is not None:
            log.warning("X in %s is the counts of %r; the input's own X is not copied", out, layer)
        if large_file is None:
            adata.write_h5ad(path)
        else:
            h5ad.write_beside(large_file, layer, adata, counts, path)


def write_simulation(spec: str, seed: int, out: Path) -> None:
    truth, blocks = sources.simulated(spec, seed)
    with new_file(out) as path:
        h5ad.write_in_blocks(truth, blocks, np.int32, path)
