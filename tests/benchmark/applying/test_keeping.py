"""The output keeps everything that the input held, or names it."""

import re
from collections.abc import Mapping
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import vstbench as vb
from vstbench.datasets.counts import disk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

N_CELLS, N_GENES = 24, 30
GROUPS = ("obs", "var", "uns", "layers", "obsm", "varm", "obsp", "varp")
#: Those that a result takes, those that they move to, and some that are awkward.
NAMES = st.sampled_from(
    [
        "score",
        "variance",
        "highly_variable",
        "modelled",
        "X_pca",
        "PCs",
        "pca",
        "vstbench",
        "projection",
        "confidences",
        "confidence",
        "predicted",
        "X_values",
        "corrected",
        "original_X",
        "original_score",
        "original_X_pca",
        "original_var",
        "other_features",
        "dataset_name",
        "cell_filters",
        "log1p",
        "hvg",
        "means",
        "original_raw",
        "original_raw_var",
        "sample",
        "mine",
        "é",
        "a b",
    ]
)
LAYOUTS = st.sampled_from([np.asarray, sp.csr_matrix, sp.csc_matrix, sp.csr_array])
COLUMNS = {
    "integers": lambda values: values,
    "floats": lambda values: np.where(values == 0, np.nan, values / 7),
    "logicals": lambda values: values > 2,
    "missing logicals": lambda values: pd.array([None if value == 0 else value > 2 for value in values], "boolean"),
    "missing integers": lambda values: pd.array([value or None for value in values], "Int64"),
    "text": lambda values: np.array([f"text {n} {value}" for n, value in enumerate(values)], object),
    "nullable text": lambda values: pd.array([f"v{value}" if value else None for value in values], "string"),
    "categories": lambda values: pd.Categorical.from_codes(values - 1, list("edcba"), ordered=True),
}


@st.composite
def inputs(draw):
    """An AnnData, its counts and their genes. No two of its elements are equal, so none can stand in for another."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))

    def names():
        return draw(st.lists(NAMES, max_size=3, unique=True))

    def table(index):
        kinds = st.sampled_from(list(COLUMNS.values()))
        return pd.DataFrame({name: draw(kinds)(rng.integers(6, size=len(index))) for name in names()}, index)

    def matrix(*shape):
        dtype = draw(st.sampled_from([np.float32, np.float64, np.int16, np.int64]))
        return draw(LAYOUTS)((10 * rng.normal(size=shape) * (rng.random(shape) < 0.5)).astype(dtype))

    def annotation(index):
        return table(index).assign(n=rng.random(len(index))) if draw(st.booleans()) else matrix(len(index), 3)

    y = rng.poisson(np.outer(rng.uniform(0.5, 2, N_CELLS), rng.uniform(1, 6, N_GENES)))
    counts = draw(LAYOUTS)(y.astype(draw(st.sampled_from([np.int32, np.int64, np.uint8, np.float32, np.float64]))))
    cells, genes = pd.Index([f"c{n}" for n in range(N_CELLS)]), pd.Index([f"g{n}" for n in range(N_GENES)])
    place = draw(st.sampled_from(["X", "layer", "raw", "wider raw"]))
    var = table(genes[::2] if place == "wider raw" else genes)
    shape = N_CELLS, len(var)
    adata = ad.AnnData(
        counts if place == "X" else matrix(*shape),
        table(cells),
        var,
        {name: draw(st.sampled_from([rng.random(), {"deep": {"er": rng.random(2)}}])) for name in names()},
        layers={name: matrix(*shape) for name in names()} | ({"counts": counts} if place == "layer" else {}),
        obsm={name: annotation(cells) for name in names()},
        varm={name: annotation(var.index) for name in names()},
        obsp={name: matrix(N_CELLS, N_CELLS) for name in names()},
        varp={name: matrix(len(var), len(var)) for name in names()},
    )
    if "raw" in place or draw(st.booleans()):
        raw_x = counts if "raw" in place else matrix(N_CELLS, N_GENES)
        adata.raw = ad.AnnData(raw_x, adata.obs[[]], table(genes), varm={name: annotation(genes) for name in names()})
    return adata, y, place


def elements(adata):
    """By the name that a message would give each."""
    found = {"X": adata.X}
    for group in GROUPS:
        found |= {f"{group}[{name!r}]": part for name, part in getattr(adata, group).items() if name is not None}
    if adata.raw is not None:
        found["raw"] = adata.raw.X
        found |= {f"raw.var[{name!r}]": column for name, column in adata.raw.var.items()}
        found |= {f"raw.varm[{name!r}]": matrix for name, matrix in adata.raw.varm.items()}
    return found


def plain(element):
    """The values alone, whatever holds them."""
    if isinstance(element, pd.DataFrame | Mapping):
        return {name: plain(part) for name, part in element.items()}
    if isinstance(element, pd.Series):
        return element.astype(object).where(element.notna(), None).tolist()
    return (element.toarray() if sp.issparse(element) else np.asarray(element)).tolist()


def assert_kept(before, after, said):
    """Each element is in its place, or in one that carries its name and that the notices give."""
    written = {key: plain(element) for key, element in elements(after).items()}
    written |= {f"var[{name!r}] in uns": plain(part) for name, part in original_var(after, before).items()}
    for group in "var", "varm":
        of_raw = after.uns.get(f"original_raw_{group}", {}) if f"raw.{group} is now" in said else getattr(after, group)
        written |= {f"raw.{group}[{name!r}]": plain(part) for name, part in of_raw.items()}
    for key, element in elements(before).items():
        values, name = plain(element), re.sub(r".*\['|'\]", "", key)
        is_the_counts = key in ("X", "raw") and values == written["layers['counts']"]
        if not is_the_counts and written.get(key) != values:
            homes = [
                home
                for home in written
                if written[home] == values and re.search(f"'(original_)*(var[mp]_)?{name}'", home)
            ]
            assert homes, f"{key} is lost"
            assert any(home in said or home.endswith(" in uns") for home in homes), f"{key} moved without a word"


def original_var(after, before):
    return after.uns["original_var"] if after.n_vars != before.n_vars else {}


def saved(adata, path):
    Path(path).unlink(missing_ok=True)  # an earlier example may still hold it open
    adata.copy().write_h5ad(path, convert_strings_to_categoricals=False)
    return path


@settings(max_examples=60)
@given(inputs(), st.sampled_from(["transform", "project"]), st.booleans())
def test_every_element_of_a_file_is_in_the_output(command, caplog, monkeypatch, tmp_path, drawn, verb, is_large):
    adata, counts, _ = drawn
    saved(adata, "in.h5ad")
    caplog.clear()
    with monkeypatch.context() as patch:
        patch.setattr(disk, "MEMORY_ENTRIES", 100 if is_large else 10**9)
        patch.setattr(disk, "REWRITE_ENTRIES", 100)
        words = ["in.h5ad", "--values"] if verb == "transform" else ["in.h5ad", "in.h5ad"]
        status, _, err = command(verb, *words, "--method", "log1p", "--pcs", 2, "--out", "out.h5ad")
    assert status == 0, err
    written = ad.read_h5ad("out.h5ad")
    assert plain(written.layers["counts"]) == counts.tolist()
    np.testing.assert_allclose(written.obsm["X_pca"], vb.transform(counts, "log1p", pcs=2).obsm["X_pca"], atol=1e-4)
    assert_kept(adata, written, caplog.text)


@settings(max_examples=40)
@given(inputs())
def test_every_element_of_an_anndata_is_in_the_result_and_is_a_copy(caplog, drawn):
    adata, counts, place = drawn
    before = {key: plain(element) for key, element in elements(adata).items()}
    caplog.clear()
    result = vb.transform(adata if place == "X" else vb.read(adata), "log1p", pcs=2, values=True)
    assert plain(result.layers["counts"]) == counts.tolist()
    assert_kept(adata, result, caplog.text)
    for element in elements(result).values():
        values = element.data if sp.issparse(element) else element
        if isinstance(values, np.ndarray):
            values[...] = 0
    assert {key: plain(element) for key, element in elements(adata).items()} == before


@pytest.fixture
def rich(adata):
    rng = np.random.default_rng(0)
    adata.layers["spliced"] = sp.csc_matrix(adata.X.toarray() // 2)
    adata.layers["scaled"] = rng.normal(size=adata.shape)
    adata.obsm["X_umap"], adata.varm["loadings"] = rng.random((300, 2)), rng.random((500, 2))
    adata.obsp["distances"] = sp.random(300, 300, 0.1, "csr", random_state=0)
    adata.uns["colours"] = ["red", "blue"]
    adata.raw = ad.AnnData(adata.X.log1p(), adata.obs[[]], adata.var)
    return adata


@pytest.fixture(params=[False, True], ids=["small", "large"])
def any_size(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(disk, "MEMORY_ENTRIES", 1000)
        monkeypatch.setattr(disk, "REWRITE_ENTRIES", 5000)


def test_filtered_cells_and_antibodies_leave_the_rest_in_step(command, rich, caplog, any_size):
    rich.var["feature_types"] = ["Antibody Capture"] * 10 + ["Gene Expression"] * 490
    rich.write_h5ad("a.h5ad")
    assert command("transform", "a.h5ad", "--method", "log1p", "--min-counts", 700, "--out", "o.h5ad")[0] == 0
    kept = np.ravel(rich.X[:, 10:].sum(axis=1)) >= 700
    assert 50 < kept.sum() < 250
    written = ad.read_h5ad("o.h5ad")
    assert_kept(rich[kept, 10:].copy(), written, caplog.text)
    assert plain(written.obsm["other_features"]) == plain(rich.X[kept][:, :10])
    assert list(written.uns["other_features"].index) == list(rich.var_names[:10])
    assert re.search(r"Not kept.*Gene0.*layers\['spliced'\]", caplog.text)


def test_merging_keeps_what_all_inputs_have_and_names_the_rest(command, rich, caplog, any_size):
    first, second = rich[:100].copy(), rich[100:, ::-1].copy()
    first.layers["only_here"], first.var["mean"], second.var["mean"] = first.X, 1, 2
    first.obs["sample"], first.obs["original_sample"] = "mine", "older"
    first.write_h5ad("a.h5ad")
    second.write_h5ad("b.h5ad")
    assert command("transform", "a.h5ad", "b.h5ad", "--merge", "--method", "log1p", "--out", "o.h5ad")[0] == 0
    written = ad.read_h5ad("o.h5ad")
    del rich.raw, rich.obsp["distances"]
    assert_kept(rich, written, caplog.text)
    assert written.obs[["sample", "original_sample", "original_original_sample"]].iloc[0].tolist() == [
        "a",
        "mine",
        "older",
    ]
    named = caplog.text.partition("Not kept")[2]
    assert all(name in named for name in ("layers['only_here']", "var['mean']", "obsp['distances']", "raw"))


def test_merging_rounds_no_identifier_and_stacks_no_different_genes(adata, caplog):
    adata.raw = adata
    cut = [
        ad.AnnData(adata.X.log1p(), adata.obs, adata.var, raw=adata.raw)[:, part]
        for part in (slice(99), slice(-99, None))
    ]
    first, second = map(vb.read, cut)
    first.obs["id"] = np.arange(300) + 720575940600000001
    second.var_names = second.var_names.str.upper()
    merged = vb.merge([first, second])
    assert merged.obs["id"][:300].tolist() == first.obs["id"].tolist()
    assert "original_X" not in merged.obsm
    assert all(name in caplog.text.partition("Not kept")[2] for name in ("obsm['original_X']", "names of the genes"))


def test_a_loom_files_embeddings_are_kept_and_its_graphs_named(adata, tmp_path, caplog):
    positions = np.random.default_rng(0).random((300, 2))
    with h5py.File(tmp_path / "a.loom", "w") as file:
        file["matrix"], file["col_attrs/umap"], file["col_graphs/knn/a"] = adata.X.T.toarray(), positions, [0]
        file["col_attrs/Embedding"] = np.rec.fromarrays(positions.T, names="_X,_Y")
    read = vb.read(tmp_path / "a.loom")
    assert plain(read.obsm["umap"]) == plain(read.obsm["Embedding"]) == positions.tolist()
    assert "col_graphs/knn" in caplog.text


def test_a_result_opens_although_its_column_of_samples_lost_a_slash(command, adata):
    adata.write_h5ad("a.h5ad")
    adata.obs[["type"]].set_axis(["CD4/CD8"], axis=1).to_csv("cells.csv")
    words = "transform a.h5ad --cell-table cells.csv --sample CD4/CD8 --method log1p --pcs 2 --out o.h5ad"
    assert command(*words.split())[0] == 0
    np.testing.assert_allclose(vb.reference("o.h5ad").scores, ad.read_h5ad("o.h5ad").obsm["X_pca"], atol=1e-5)


def test_meta_cells_name_what_belongs_to_single_cells(rich, caplog):
    meta = vb.meta_cells(rich, "type")
    assert plain(meta.varm["loadings"]) == plain(rich.varm["loadings"])
    assert all(name in caplog.text for name in ("obs['mito']", "layers['scaled']", "obsm['X_umap']", "raw"))


def test_new_names_and_a_cell_table_keep_the_old_ones(adata):
    adata.obs["well"] = [f"well{n}" for n in range(300)]
    read = vb.read(adata, cell_names="well", cell_table=pd.DataFrame({"type": "new"}, adata.obs["well"].to_numpy()))
    assert read.obs[["type", "original_type", "original_index"]].iloc[0].tolist() == ["new", "x", "cell0"]


def test_the_counts_in_x_are_not_the_layer_itself(adata, tmp_path):
    ad.AnnData(adata.X.log1p(), layers={"counts": adata.X}).write_h5ad(tmp_path / "a.h5ad")
    read = vb.read(tmp_path / "a.h5ad")
    read.X.data[:] = 0
    assert (read.layers["counts"] != adata.X).nnz == 0


AWKWARD = """
import datetime, decimal, numpy as np, pandas as pd, anndata as ad

def data():
    obs = pd.DataFrame({
        "a/b": [1, 2, 3], "a_b": [4, 5, 6], 7: list("xyz"), "": [7, 8, 9], "_index": [0, 1, 0],
        "logical": [True, None, False], "mixed": [1, "two", None], "nothing": [None] * 3,
        "day": [datetime.date(2020, 1, 2)] * 3, "time": pd.to_datetime(["2020-01-02", None, None]),
        "money": [decimal.Decimal("1.5")] * 3, "fraction": pd.array([0.5, None, 1], "Float64"),
        "arrow": pd.array(["p", None, "q"], "string[pyarrow]"), "bins": pd.cut([1, 2, 3], 2),
    }, pd.Index(list("abc"), name="logical"))
    var = pd.DataFrame(index=pd.Index(["g1", "g2", "g3"], name="score"))
    return ad.AnnData(np.array([[1, 2, 0], [4, 1, 1], [0, 3, 7]]), obs, var, {"x/y": 1, "code": print})
"""


def test_any_type_and_any_name_is_written(command, caplog):
    Path("mine.py").write_text(AWKWARD)
    status, _, err = command("transform", "mine.py:data", "--method", "log1p", "--out", "o.h5ad")
    assert status == 0, err
    written = ad.read_h5ad("o.h5ad")
    assert plain(written.obs.drop(columns=["time", "bins"])) == {
        "a_b_": [1, 2, 3],
        "a_b": [4, 5, 6],
        "7": list("xyz"),
        "_": [7, 8, 9],
        "_index_": [0, 1, 0],
        "logical": [True, None, False],
        "mixed": ["1", "two", None],
        "nothing": [None] * 3,
        "day": ["2020-01-02"] * 3,
        "money": [1.5] * 3,
        "fraction": [0.5, None, 1],
        "arrow": ["p", None, "q"],
    }
    assert (list(written.obs_names), list(written.var_names), written.uns["x_y"]) == (
        list("abc"),
        ["g1", "g2", "g3"],
        1,
    )
    assert "'a/b' is now 'a_b_'" in caplog.text
    assert "uns['code']" in caplog.text.partition("Not kept")[2]


@pytest.mark.parametrize("largest", [2**31 - 1, 1000])
def test_indices_and_offsets_have_one_type(command, adata, monkeypatch, largest):
    """With the limit of 32 bits lowered, so that a small matrix passes it."""
    monkeypatch.setattr(disk, "LARGEST_INT32", largest)
    monkeypatch.setattr(disk, "MEMORY_ENTRIES", 1000)
    monkeypatch.setattr(disk, "REWRITE_ENTRIES", 5000)
    adata = ad.concat([adata] * 4, index_unique="-")
    adata.layers["copy"] = adata.X
    adata.write_h5ad("a.h5ad")
    assert command("transform", "a.h5ad", "--method", "log1p", "--pcs", 2, "--out", "o.h5ad")[0] == 0
    with h5py.File("o.h5ad") as file:
        types = {
            file[f"{key}/{part}"].dtype
            for key in ("X", "layers/counts", "layers/copy")
            for part in ("indices", "indptr")
        }
    assert types == {np.dtype(np.int64 if largest == 1000 else np.int32)}
    written = sc.read_h5ad("o.h5ad", backed="r")
    np.testing.assert_allclose(written.X[:].toarray(), vb.normalize(adata)[:], rtol=1e-6)
    assert (written.layers["counts"] != adata.X).nnz == (written.layers["copy"] != adata.X).nnz == 0
