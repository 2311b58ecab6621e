import anndata as ad
import numpy as np
import oracles
import pandas as pd
import pytest

import vstbench as vb
from vstbench.methods import registry

NO_NEW_CELLS = ["glmpca", "scran"]
SPECS = [
    *(name for name in registry.methods() if name not in [*oracles.EXTERNAL, *oracles.CONTROLS, *NO_NEW_CELLS]),
    "sctransform_v2[covariates=mito,batch=donor]",
    "pearson+hvg[n=200]+zscore+per_sample[column=donor]",
]

# The toy of metamoRph (McGaughey; public domain): five reference samples, three queries, and their scores.
TOY = pd.DataFrame(
    [
        [560, 42, 810, 100, 3, -2.057963, 0.232027],
        [650, 32, 903, 105, 32, -1.701178, -0.136603],
        [5, 1103, 202, 2004, 101, 1.254511, 1.146875],
        [6, 1201, 205, 1980, 202, 1.360317, 1.055204],
        [9, 2, 45, 101, 1867, 1.144313, -2.297503],
        [5, 7, 65, 122, 2567, 1.31, -1.91],
        [6, 2, 22, 101, 1755, 1.49, -2.49],
        [3, 6, 10, 57, 2218, 1.90, -2.71],
    ],
    columns=["RHO", "RPE65", "ABCA4", "PMEL", "KRT5", "PC1", "PC2"],
)


def close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("spec", SPECS)
def test_training_cells_return_their_scores_after_a_save_and_a_load(adata, tmp_path, spec):
    built = vb.reference(adata, spec, hvg=100, pcs=8, labels="type")
    z = vb.normalize(adata, spec)
    close(
        np.abs(built.scores[:, 0]),
        np.abs(oracles.pca(z[:, z.variable_genes(100)], 1)[0][:, 0]),
        1e-4 * built.scores.std(),
    )
    built.save(tmp_path / "reference")
    reference = vb.load(tmp_path / "reference")
    projection = reference.project(adata)
    close(projection.scores, built.scores)
    assert projection.predicted.tolist() == adata.obs["type"].tolist()
    for cell in 0, 151:
        close(reference.project(adata[cell]).scores, built.scores[[cell]])


@pytest.mark.parametrize("method", [*NO_NEW_CELLS, "scran+zscore", np.sqrt])
def test_methods_without_a_stored_fit_say_so(adata, method):
    with pytest.raises(vb.InputError, match=r"cannot transform others|no stored fit"):
        vb.reference(adata, method)
    assert set(vb.run(adata, method, "projection")["status"]) == {"undefined"}


def test_scran_refuses_other_cells(adata):
    with pytest.raises(vb.InputError, match="only for the cells that it was fitted on"):
        vb.normalize(adata, "scran").model.transform(adata[::-1])


def test_the_toy_gives_its_published_scores():
    counts, published = TOY.iloc[:, :5], TOY.iloc[:, 5:].to_numpy()
    reference = vb.reference(counts[:5], "log1p_raw", pcs=2, scale=True)
    signs = np.sign(reference.scores[0] * published[0])
    close(reference.scores * signs, published[:5], 1e-6)
    close(reference.project(counts[5:]).scores * signs, published[5:], 0.005)


@pytest.mark.parametrize("spec", ["log1p", "log1p_cpm", "standardised", "pflogpf"])
def test_a_deeper_query_lands_in_the_same_place(adata, spec):
    reference, deeper = vb.reference(adata[::2], spec), adata[1::2].copy()
    deeper.X *= 20
    close(reference.project(deeper).scores, reference.project(adata[1::2]).scores, 1e-9)


@pytest.mark.parametrize(
    "options", ["", "--method pearson", "--method log1p_cpm --scale --hvg 1000 --hvg-by trend --exclude ribosomal"]
)
def test_retina_lands_on_retina(command, shared, options):
    reference, query = (shared / "data" / f"eiad_{name}.h5ad" for name in ("reference", "query"))
    assert command("project", reference, query, "--labels", "tissue", *options.split(), "--out", "p.h5ad")[0] == 0
    written = ad.read_h5ad("p.h5ad")
    assert written.obs["predicted"].tolist() == ["Retina"] * 12
    assert written.obsm["confidences"].shape == (12, len(written.uns["projection"]["labels"]))
    close(written.obsm["confidences"].max(axis=1), written.obs["confidence"], 0)
    assert (written.layers["counts"] != ad.read_h5ad(query).X).nnz == 0


def renamed(adata, names):
    return ad.AnnData(adata.X, adata.obs, pd.DataFrame(index=list(names)))


@pytest.mark.parametrize(
    "names",
    [
        lambda var: var.index,
        lambda var: var.index.str.upper(),
        lambda var: var["gene_ids"],
        lambda var: var["gene_ids"] + ".12",
        lambda var: "other (" + var["gene_ids"] + ")",
    ],
)
def test_genes_match_by_name_or_identifier_in_any_order(adata, names):
    reference, shuffled = vb.reference(adata, "pearson", hvg=100), adata[:, np.random.default_rng(0).permutation(500)]
    close(reference.project(renamed(shuffled, names(shuffled.var))).scores, reference.scores)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_an_identifier_settles_a_repeated_symbol_and_nothing_else_does(adata, tmp_path, caplog):
    adata.var_names = ["Gene1", *adata.var_names[1:]]
    reference, turned = vb.reference(adata), adata[:, ::-1]
    close(reference.project(turned).scores, reference.scores)
    renamed(turned, turned.var_names).write_h5ad(tmp_path / "query.h5ad")
    assert list(reference.project(tmp_path / "query.h5ad").missing) == ["Gene1", "Gene1"]
    assert "no identifier settles them: Gene1" in caplog.text
    with pytest.raises(vb.InputError, match="names repeat: Gene1"):
        reference.model.transform(vb.read(tmp_path / "query.h5ad"))

    adata.var_names_make_unique()
    swapped = adata[:, [1, 0, *range(2, 500)]].copy()
    swapped.var_names = adata.var_names
    close((reference := vb.reference(adata)).project(swapped).scores, reference.scores)


def test_missing_genes_sit_at_the_centre_and_do_not_pass_for_lower_depth(adata, counts, caplog):
    reference, kept = vb.reference(adata, "log1p[target=1e3]", hvg=100, pcs=5), np.arange(500) % 5 > 0
    projection = reference.project(adata[:, kept])
    assert projection.missing.equals(reference.genes.difference(adata.var_names[kept], sort=False))
    assert f"{100 - len(projection.missing)} of the reference's 100 genes" in caplog.text
    depth = counts[:, kept].sum(axis=1) * counts.sum() / counts[:, kept].sum()
    columns = adata.var_names.get_indexer(reference.genes)
    values = np.log1p(1e3 * counts / depth[:, None])[:, columns]
    close(projection.scores, (values - reference.centre) * kept[columns] @ reference.loadings, 1e-9)


@pytest.mark.parametrize("spec", ["pflog1ppf", "pflogpf"])
def test_missing_genes_do_not_pass_for_a_smaller_cell(adata, spec):
    reference = vb.reference(adata, spec, hvg=50, pcs=3)
    moved = reference.project(adata[:, adata.var_names.isin(reference.genes) | (np.arange(500) % 2 == 0)]).scores
    assert np.linalg.norm(moved - reference.scores) < 0.15 * np.linalg.norm(reference.scores)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("spec", ["pflog1ppf", "pflogpf"])
def test_a_repeated_name_does_not_change_how_missing_genes_count(adata, spec):
    kept = np.arange(500) % 5 < 4
    expected = vb.reference(adata, spec, pcs=3).project(adata[:, kept]).scores
    adata.var_names = ["Gene1", *adata.var_names[1:]]
    for known in adata, vb.read(adata):
        close(vb.reference(known, spec, pcs=3).project(known[:, kept]).scores, expected)


def test_a_projection_sets_an_earlier_result_aside(command, adata):
    vb.transform(adata, "sctransform_v2", pcs=3, values=True, corrected=True).write_h5ad("t.h5ad")
    assert command("project", "t.h5ad", "t.h5ad", "--labels", "type", "--out", "p.h5ad")[0] == 0
    assert command("project", "t.h5ad", "p.h5ad", "--out", "q.h5ad")[0] == 0
    written = ad.read_h5ad("q.h5ad")
    present = [name for name in (*written.obsm, *written.layers, *written.uns) if not str(name).startswith("original_")]
    assert set(present) - {None} == {"X_pca", "projection", "counts", "log1p", "vstbench"}
    assert "model" not in written.uns["vstbench"]
    assert {"original_X_values", "original_confidences"} < set(written.obsm)
    assert list(written.obs)[-2:] == ["original_predicted", "original_confidence"]


def test_poor_overlap_is_refused(adata):
    reference = vb.reference(adata)
    with pytest.raises(vb.InputError, match="only 200 of the reference's 500 genes, under the 50%"):
        reference.project(adata[:, :200])
    assert len(reference.project(adata[:, :200], min_overlap=0.3).missing) == 300


def test_a_missing_covariate_sits_at_its_median(adata):
    reference = vb.reference(adata, "sctransform_v2[covariates=mito]")
    adata.obs["mito"] = adata.obs["mito"].median()
    expected = reference.project(adata).scores
    del adata.obs["mito"]
    close(reference.project(adata).scores, expected, 0)


def test_families_of_genes_can_be_left_out(adata):
    names = ["MT-CO1", "mt-Nd1", "RPS4X", "Rpl13a", "RPLP0", "RPS6KA1", "MTOR", "RPL22L1"]
    adata.var_names = [*names, *adata.var_names[8:]]
    genes = vb.reference(adata, exclude=["mitochondrial", "ribosomal"]).genes
    assert [name for name in names if name in genes] == ["RPS6KA1", "MTOR"]


def test_labels_transfer_with_a_confidence_and_unlabelled_cells_do_not_vote(adata):
    known = adata[::2].copy()
    known.obs.loc[known.obs_names[::3], "type"] = None
    projection = vb.reference(known, labels="type", pcs=3).project(adata[1::2])
    assert (projection.predicted == adata.obs["type"][1::2]).mean() > 0.95
    assert list(projection.confidences) == ["x", "y"]
    close(projection.confidences.sum(axis=1), 1)
    assert vb.reference(adata[::2], labels="donor").project(adata[1::2]).confidence.mean() < 0.6


def test_every_kind_of_reference_on_the_command_line(command, adata):
    adata.write_h5ad("a.h5ad")
    settings = ["--method", "pearson", "--hvg", 60, "--pcs", 4]
    assert command("transform", "a.h5ad", *settings, "--out", "t.h5ad", "--save-model", "model")[0] == 0
    assert command("reference", "a.h5ad", *settings, "--labels", "type", "--out", "saved")[0] == 0
    for source in ["saved"], ["t.h5ad"], ["a.h5ad", *settings]:
        assert command("project", source[0], "a.h5ad", *source[1:], "--labels", "type", "--out", "p.h5ad")[0] == 0
        close(ad.read_h5ad("p.h5ad").obsm["X_pca"], ad.read_h5ad("t.h5ad").obsm["X_pca"])
    for words, cause in (
        ("saved a.h5ad --hvg 5 --out p.h5ad", "already settled"),
        ("saved a.h5ad --labels donor --out p.h5ad", "saved with the labels 'type'"),
        ("model a.h5ad --out p.h5ad", "a model without components"),
        ("saved a.h5ad --out saved", "is the input"),
        ("saved a.h5ad --out model", "is a saved model, so it is not overwritten"),
    ):
        status, _, err = command("project", *words.split())
        assert (status, cause in err) == (2, True)


class CentredOnTheQuery(vb.Method):
    def apply(self, counts):
        return (logged := oracles.log1p(counts.toarray(), 1e3)) - logged.mean(axis=0)


def test_the_metrics_find_each_pitfall(adata):
    metrics = (
        "projection.depth_shift[factor=20],projection.one_type_shift,projection.missing_genes_shift[missing=0.1|0.5]"
    )
    scores = vb.run(adata, ["log1p", "log1p_raw", CentredOnTheQuery()], metrics)
    sound, unscaled, centred = scores["value"].to_numpy().reshape(3, 4)
    assert sound[0] == sound[1] == unscaled[1] == centred[0] == 0
    assert min(unscaled[0], centred[1]) > 0.3
    assert 0 < sound[2] < sound[3]
    light, heavy = vb.run(adata, "log1p", "projection.depth_shift[factor=0.8|0.2]")["value"]
    assert 0 < light < heavy
