"""Genes that are never chosen as variable, given by name."""

from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import vstbench as vb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def named(adata):
    """Every gene varies, so the variable genes are all those that are not excluded."""
    adata = adata[:, np.ravel(adata.X.sum(axis=0)) > 50].copy()
    adata.var_names = ["XIST", "Malat1", "MT-CO1", "dl", "Dl", "beta'COP", *adata.var_names[6:]]
    adata.var["gene_ids"] = [f"ENSG{number:011}.3" for number in range(adata.n_vars)]
    return adata


def left_out(result):
    return list(result.var_names[~result.var["highly_variable"]])


@pytest.mark.parametrize(
    ("exclude", "expected"),
    [
        (["XIST", "Mitochondrial"], ["XIST", "MT-CO1"]),
        ("xist, MALAT1,beta'COP,", ["XIST", "Malat1", "beta'COP"]),
        (np.array(["ENSG00000000000", "ensg00000000001.12"]), ["XIST", "Malat1"]),
        (iter(["Dl"]), ["Dl"]),
    ],
)
def test_genes_are_found_by_any_name_and_stay_in_the_record(named, exclude, expected):
    result = vb.transform(named, "log1p", exclude=exclude, pcs=2)
    assert left_out(result) == expected
    assert set(named.var_names) - set(vb.reference(result).genes) == set(expected)


def test_absent_genes_are_named_once(named, caplog):
    assert left_out(vb.transform(named, "log1p", exclude=["XIST", "RIBC1", "MTOR"], pcs=2)) == ["XIST"]
    assert caplog.text.count("lack 2 of the 3 genes to exclude: RIBC1, MTOR") == 1


@pytest.mark.parametrize(
    ("exclude", "cause"),
    [
        ("XIST,ribosomes", "did you mean 'ribosomal'"),
        ("XIST,mito", "unknown family of genes 'mito'"),
        ("XIST,mtiochondrial", "did you mean 'mitochondrial'"),
        ("mitochondrial,cell_cycle", "names no gene of these counts: cell_cycle"),
        (Path("genes.txt"), "takes a list of names"),
    ],
)
def test_a_misspelt_family_and_a_list_that_fits_nothing_are_refused(named, exclude, cause):
    with pytest.raises(vb.InputError, match=cause):
        vb.transform(named, "log1p", exclude=exclude)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_is_read_as_it_was_saved_and_is_not_needed_again(command, named, encoding):
    named.write_h5ad("a.h5ad")
    Path("my genes").write_bytes('xist \r\n\r\n# from a paper\r\n"ENSG00000000001"\r\n'.encode(encoding))
    options = "--method", "log1p", "--pcs", 2, "--exclude", "my genes,mitochondrial", "--exclude", "dl"
    assert command("transform", "a.h5ad", *options, "--out", "t.h5ad")[0] == 0
    assert command("reference", "a.h5ad", *options, "--out", "saved")[0] == 0
    Path("my genes").unlink()
    expected = ["XIST", "Malat1", "MT-CO1", "dl"]
    assert left_out(ad.read_h5ad("t.h5ad")) == expected
    for reference in vb.load("saved"), vb.reference("t.h5ad"):
        assert set(named.var_names) - set(reference.genes) == set(expected)


@pytest.mark.parametrize("words", ["transform a.h5ad", "reference a.h5ad", "project a.h5ad a.h5ad"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("XIST,absent.txt --out o", "absent.txt does not exist"),
        ("empty.txt --out o", "lists no genes"),
        ("table.csv --out o", "line 1 has several columns"),
        ("genes.txt --out genes.txt --force", "is the input"),
    ],
)
def test_a_file_that_will_not_do_is_refused(command, named, words, options, cause):
    named.write_h5ad("a.h5ad")
    for name, text in {"empty.txt": "\n", "table.csv": "1,XIST\n", "genes.txt": "XIST\n"}.items():
        Path(name).write_text(text, "utf-8")
    status, _, err = command(*words.split(), "--method", "log1p", "--exclude", *options.split())
    assert (status, cause in err) == (2, True)
