import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import vstbench as vb
from vstbench.results import tables as results

METRIC = "depth.gene_correlation"


def test_the_tables_on_disk(counts, tmp_path):
    scores = vb.run({"mine": counts}, "log1p,sctransform_v2,pearson[theta=inf]", seed=7, replicates=1, out=tmp_path)
    assert pd.read_parquet(tmp_path / "scores.parquet").to_csv() == scores.to_csv()
    table = pq.read_table(tmp_path / "scores.parquet")
    assert table["value"].null_count == (scores["status"] != "ok").sum() == len(scores) - table["message"].null_count
    metadata = json.loads(table.schema.metadata[b"vstbench"])
    assert (metadata["format_version"], metadata["seed"]) == (2, 7)
    assert table.column_names[-5:] == ["by_sample", "current", "truth", "is_control", "definitions"]
    assert set(scores["definitions"]) == {4}
    assert metadata["methods"]["pearson[theta=inf]"]["theta"] == "inf"
    assert metadata["metrics"]["depth.false_de"]["parameters"]["keep"] == 0.5
    assert metadata["versions"]["numpy"] == np.__version__
    assert len(metadata["datasets"][0]["sha256"]) == 64
    written = {
        file.relative_to(tmp_path).as_posix()
        for file in tmp_path.rglob("*")
        if file.is_file() and ".vstbench" not in file.parts
    }
    assert written == set(metadata["files"])
    by_gene = pd.read_parquet(tmp_path / "stability_by_gene.parquet").query("method == 'sctransform_v2'")
    assert set(by_gene["estimate"]) == {"raw", "regularised"}


def test_a_stored_folder_of_format_1_opens_whole(command):
    shutil.copytree(Path(__file__).parents[2] / "stored/results_1", "old")
    stored = {file.stem: pd.read_parquet(file) for file in Path("old").iterdir()}
    opened, before = vb.Results.read("old"), Path("old/scores.parquet").read_bytes()
    assert {name: opened.tables[name][list(table)].to_csv() for name, table in stored.items()} == {
        name: table.to_csv() for name, table in stored.items()
    }
    assert set(opened.scores["definitions"]) == {1} and opened.scores["current"].isna().all()
    assert vb.compare("old").verdict["method"].isna().all()
    assert set(vb.compare("old").intervals["metric"]) == {"depth.variance_imbalance", "neighbours.thinning"}
    assert command("report", "old")[0] == 0
    assert Path("old/scores.parquet").read_bytes() == before
    assert "neighbours.thinning" in Path("old/report.html").read_text()


def test_the_tables_of_release_0_3_0_open_whole_and_keep_their_verdict(command):
    """That release wrote them, from a run with samples. Its verdict had other columns and other rules."""
    shutil.copytree(Path(__file__).parents[2] / "stored/results_0_3_0", "old")
    stored = {file.stem: pd.read_parquet(file) for file in Path("old").iterdir()}
    opened = vb.Results.read("old")
    assert opened.provenance["versions"]["vstbench"] == "0.3.0" and "top_share" in stored["verdict"]
    assert all(opened.tables[name][list(table)].to_csv() == table.to_csv() for name, table in stored.items())

    status, out, _ = command("report", "old")
    assert (status, "no recommendation: that needs the metrics of heldout" in out) == (0, True)
    page = Path("old/report.html").read_text()
    assert all(
        word in page
        for word in (
            "vstbench 0.3.0",
            "Depth in the first ten components",
            "planted with lowered genes",
            "donors[sample=c]",
        )
    )
    assert pd.read_parquet("old/earlier/1/verdict.parquet").equals(stored["verdict"])
    assert vb.Results.read("old").scores.equals(opened.scores)


def test_a_folder_is_only_read_and_a_newer_one_is_refused(command, counts):
    scores = vb.run(counts, "raw", METRIC, out="out")
    metadata = results.folder_metadata(Path("out"))
    Path("secret.parquet").write_text("not ours")
    results.write_table(
        scores, Path("out/scores.parquet"), metadata | {"files": ["scores.parquet", "../secret.parquet"]}
    )
    assert list(vb.Results.read("out").tables) == ["scores"]
    vb.run(counts, "raw", METRIC, out="out")
    assert Path("secret.parquet").read_text() == "not ours"
    results.write_table(scores, Path("out/scores.parquet"), metadata | {"format_version": 3})
    status, _, err = command("report", "out")
    assert (status, "format 3; this vstbench reads formats up to 2, so upgrade it" in err) == (2, True)
    assert command("report", "absent")[0] == 2 and not Path("absent").exists()


def test_the_planted_kinds_of_an_old_folder_reach_its_scores():
    opened = vb.Results.read(Path(__file__).parents[2] / "stored/results_1")
    planted = opened.tables["rare_by_kind"].query("kind != 'known'")
    expected = {key: dict(zip(rows["kind"], rows["value"], strict=True)) for key, rows in planted.groupby(results.KEY)}
    parts = opened.scores.set_index(results.KEY)["parts"].dropna()
    assert expected and parts.map(json.loads).to_dict() == expected
