"""The folders that pipelines leave."""

import gzip
import json
import shutil

import anndata as ad
import numpy as np
import pytest
from pipeline_files import (
    AMBIGUOUS,
    CELLS,
    COUNTS,
    IDS,
    SOLO_PARTS,
    SPLICED,
    SYMBOLS,
    UNSPLICED,
    assert_counts,
    kallisto,
    parse,
    tenx,
    value_columns,
    write,
)

import vstbench as vb

PARTS = {"spliced": SPLICED, "unspliced": UNSPLICED, "ambiguous": AMBIGUOUS}


def within(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def alevin(counts, columns):
    return {"quants_mat.mtx": counts, "quants_mat_rows.txt": CELLS, "quants_mat_cols.txt": columns}


USA = np.hstack([SPLICED, UNSPLICED, AMBIGUOUS])
NAC = {"mature.mtx": SPLICED, "nascent.mtx": UNSPLICED, "ambiguous.mtx": AMBIGUOUS}
NAC_SUMS = {"total.mtx": COUNTS, "cell.mtx": SPLICED + AMBIGUOUS, "nucleus.mtx": UNSPLICED + AMBIGUOUS}
WHOLE = {
    "Parse": parse(),
    "older Parse": parse(matrix="DGE.mtx", genes="genes.csv"),
    "alevin": alevin(COUNTS, SYMBOLS),
    "simpleaf": alevin(COUNTS, IDS)
    | {"gene_id_to_name.tsv": list(map("{}\t{}".format, IDS, SYMBOLS, strict=True))[::-1]},
    "kallisto": kallisto({"mtx": COUNTS}),
    "kallisto's total": kallisto({"total.mtx": COUNTS}),
    "BD Rhapsody": tenx(np.hstack([COUNTS, COUNTS[:, :1]]))
    | {"features.tsv": [*(f"{name}\t{name}\tGene Expression" for name in SYMBOLS), "a|pAbO\ta|pAbO\tAntibody Capture"]},
}
SUMMED = {
    "USA by names": alevin(USA, [name + suffix for suffix in ("", "-U", "-A") for name in SYMBOLS]),
    "USA by quant.json": alevin(USA, SYMBOLS * 3) | {"quant.json": [json.dumps({"usa_mode": True})]},
    "USA with each gene once": alevin(USA, SYMBOLS) | {"quant.json": [json.dumps({"usa_mode": True})]},
    "Velocyto in one": value_columns(*PARTS.values()),
    "Velocyto with tabs": value_columns(*PARTS.values(), separator="\t"),
    "Velocyto in three": SOLO_PARTS,
    "nac": kallisto(NAC),
    "nac with sums": kallisto(NAC | NAC_SUMS),
}


def gzipped(folder):
    for file in list(folder.iterdir()):
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    return folder


def prefixed(folder):
    for file in list(folder.iterdir()):
        file.rename(file.with_name(f"GSM1_liver_{file.name}"))
    return folder


def one_of_two_samples(folder):
    for file in list(prefixed(folder).iterdir()):
        file.with_name(file.name.replace("GSM1", "GSM2")).write_text("another sample's")
    return max(folder.glob("GSM1*.mtx"))


HANDED_OVER = {
    "plain": lambda folder: folder,
    "gzipped": gzipped,
    "prefixed": prefixed,
    "zip": lambda folder: shutil.make_archive(folder, "zip", folder),
    "tar": lambda folder: shutil.make_archive(folder, "gztar", gzipped(folder).parent, folder.name),
    "matrix": one_of_two_samples,
}


@pytest.mark.parametrize("way", HANDED_OVER)
@pytest.mark.parametrize("layout", WHOLE | SUMMED)
def test_each_layout_however_it_is_handed_over(tmp_path, caplog, layout, way):
    path = HANDED_OVER[way](write(tmp_path / "run", (WHOLE | SUMMED)[layout]))
    assert_counts(vb.read(path))
    assert ("spliced, unspliced and ambiguous counts summed" in caplog.text) == (layout in SUMMED)


@pytest.mark.parametrize("layout", SUMMED)
def test_a_part_of_a_sum_can_be_chosen(tmp_path, layout):
    write(tmp_path, SUMMED[layout])
    for layer, counts in PARTS.items():
        assert_counts(vb.read(tmp_path, layer=layer), counts)


@pytest.mark.parametrize(
    "case",
    ["parse", "alevin", "alevin_usa", "solo_velocyto", "two_column_features", "cite.h5mu", "uint32", "zstd.h5ad"],
)
def test_the_shared_cases(shared, caplog, case):
    cases = shared / "data/cases"
    is_plain = case in ("uint32", "zstd.h5ad")
    expected = ad.read_h5ad(cases / ("plain.h5ad" if is_plain else "good.h5ad"))
    adata = vb.read(cases / case)
    assert adata.X.sum() == (30_297 if is_plain else 5_735)
    np.testing.assert_array_equal(adata.to_df(), expected.to_df())
    genes = [f"ENSG{number:011}" for number in range(1, 31)] if "alevin" in case else list(expected.var_names)
    assert list(adata.var_names) == genes
    assert list(adata.obs_names[:1]) == ["01_02_00" if case == "parse" else expected.obs_names[0]]
    assert ("summed" in caplog.text) == (case in ("alevin_usa", "solo_velocyto"))


def test_the_shared_multimappers(shared):
    folder = shared / "data/cases/solo_multimappers"
    entries = np.loadtxt(folder / "UniqueAndMult-Uniform.mtx", skiprows=3)
    adata = vb.read(folder)
    assert (adata.shape, adata.var_names[0]) == ((20, 30), "ACTB")
    rows, columns = entries[:, :2].astype(int).T - 1
    np.testing.assert_allclose(adata.X.toarray()[columns, rows], entries[:, 2], rtol=1e-6)


def test_parse_gives_its_annotations_and_its_filtered_cells(tmp_path, caplog):
    write(tmp_path, within("DGE_filtered", parse()) | within("DGE_unfiltered", parse(2 * COUNTS)))
    adata = vb.read(tmp_path)
    assert_counts(adata)
    assert adata.obs.to_dict("list") == {"sample": ["007"] * 5, "tscp_count": COUNTS.sum(axis=1).tolist()}
    assert list(adata.var["gene_ids"]) == IDS
    assert "not from DGE_unfiltered/count_matrix.mtx" in caplog.text
    assert_counts(vb.read(tmp_path, layer="DGE_unfiltered"), 2 * COUNTS)


@pytest.mark.parametrize("files", [parse(), alevin(COUNTS, SYMBOLS), kallisto({"mtx": COUNTS}), tenx()])
def test_a_square_matrix_is_turned_as_its_pipeline_turns_it(tmp_path, files):
    for name, content in files.items():
        if isinstance(content, np.ndarray):
            write(tmp_path, {name: content[:4, :4]})
        else:
            write(tmp_path, {name: [line for line in content if CELLS[4] not in line]})
    np.testing.assert_array_equal(vb.read(tmp_path).X.toarray(), COUNTS[:4])


def test_alevin_fry_below_its_settings_and_its_binary_matrix(tmp_path):
    write(tmp_path, within("alevin", alevin(USA, SYMBOLS * 3)) | {"quant.json": ['{"usa_mode": true}']})
    (tmp_path / "alevin/quants_mat.gz").write_bytes(gzip.compress(b"\x80\0\0"))
    assert_counts(vb.read(tmp_path))
    assert_counts(vb.read(tmp_path / "alevin"))
    (tmp_path / "alevin/quants_mat.mtx").unlink()
    for path in tmp_path, tmp_path / "alevin/quants_mat.gz":
        with pytest.raises(vb.InputError, match=r"binary matrix.*dumpMtx"):
            vb.read(path)


def test_only_a_layout_with_shared_molecules_vouches_for_fractions(tmp_path):
    for number, files in enumerate([tenx(COUNTS / 4, "UniqueAndMult-EM.mtx"), alevin(COUNTS / 4, SYMBOLS)]):
        assert_counts(vb.read(write(tmp_path / str(number), files)), COUNTS / 4)
    with pytest.raises(vb.InputError, match="normalised"):
        vb.read(write(tmp_path / "tenx", tenx(COUNTS / 4)))
    assert "fractional_counts" not in vb.read(write(tmp_path / "whole", alevin(COUNTS, SYMBOLS))).uns


def test_a_whole_solo_out(tmp_path):
    raw = tenx(2 * COUNTS) | {"UniqueAndMult-EM.mtx": 2.5 * COUNTS.T}
    folders = {"Gene/filtered": tenx(), "Gene/raw": raw, "SJ/raw": tenx(3 * COUNTS), "Velocyto/filtered": SOLO_PARTS}
    for name, files in folders.items():
        write(tmp_path / "Solo.out" / name, files)
    assert_counts(vb.read(tmp_path))
    assert_counts(vb.read(tmp_path, layer="raw"), 2 * COUNTS)
    assert_counts(vb.read(tmp_path, layer="unspliced"), UNSPLICED)
    with pytest.raises(vb.InputError, match="junctions"):
        vb.read(tmp_path / "Solo.out/SJ")
    write(tmp_path / "Solo.out/GeneFull/filtered", tenx(4 * COUNTS))
    with pytest.raises(vb.InputError, match=r"Gene, GeneFull.*layer="):
        vb.read(tmp_path)
    assert_counts(vb.read(tmp_path, layer="GeneFull"), 4 * COUNTS)


def test_parts_with_their_own_barcodes_are_summed_by_name(tmp_path):
    files = {"spliced.mtx": SPLICED[:4], "spliced.barcodes.txt": CELLS[:4], "spliced.genes.txt": SYMBOLS}
    files |= {"unspliced.mtx": UNSPLICED[:0:-1], "unspliced.barcodes.txt": CELLS[:0:-1], "unspliced.genes.txt": SYMBOLS}
    expected = SPLICED * np.c_[[1, 1, 1, 1, 0]] + UNSPLICED * np.c_[[0, 1, 1, 1, 1]]
    assert_counts(vb.read(write(tmp_path, files)), expected)


@pytest.mark.parametrize(
    "files", [tenx(SPLICED, "spliced.mtx"), kallisto({"mature.mtx": SPLICED, "nascent.mtx": UNSPLICED})]
)
def test_a_part_is_not_taken_for_the_counts(tmp_path, files):
    with pytest.raises(vb.InputError, match="layer='spliced'"):
        vb.read(write(tmp_path, files))
    assert_counts(vb.read(tmp_path, layer="spliced"), SPLICED)


def test_samples_are_not_taken_for_parts(tmp_path):
    with pytest.raises(vb.InputError, match="several samples"):
        vb.read(write(tmp_path, tenx(matrix="a.cell.mtx") | tenx(matrix="a.nucleus.mtx")))
