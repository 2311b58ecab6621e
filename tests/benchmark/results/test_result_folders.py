import threading
import time
from pathlib import Path

import pandas as pd
import pytest

import vstbench as vb
from vstbench.results import folders

METRIC = "depth.gene_correlation"


def test_a_second_run_loses_nothing(counts, tmp_path):
    first = vb.run(counts, "log1p", "depth.gene_correlation", out=tmp_path)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "mine.png").write_text("mine")
    vb.run(counts, "raw", "depth.pc_r2", out=tmp_path)
    assert pd.read_parquet(tmp_path / "earlier" / "1" / "scores.parquet").to_csv() == first.to_csv()
    assert not (tmp_path / "depth_by_gene.parquet").exists()
    assert (tmp_path / "figures" / "mine.png").read_text() == "mine"


def test_a_second_run_waits_for_the_folder(tmp_path, counts, caplog):
    with folders.new_files(tmp_path) as staging:
        rival = threading.Thread(target=vb.run, args=(counts, "raw", METRIC), kwargs={"out": tmp_path})
        rival.start()
        while "Waiting for another run" not in caplog.text:
            assert rival.is_alive()
            time.sleep(0.01)
        (staging / "report.html").write_text("first")
    rival.join()
    assert (tmp_path / "earlier/1/report.html").read_text() == "first"
    assert len(vb.Results.read(tmp_path).scores) == 1


def test_nothing_in_the_way_is_destroyed(tmp_path, adata):
    adata.to_df().sparse.to_dense().to_parquet(given := tmp_path / "scores.parquet")
    (tmp_path / "tables").write_text("mine")
    (tmp_path / "report.html").mkdir()
    (tmp_path / "report.html/notes").write_text("notes")
    before = given.read_bytes()
    vb.run(adata, "raw", METRIC, out=tmp_path)
    assert [
        (tmp_path / "earlier/1" / name).read_bytes() for name in ("scores.parquet", "tables", "report.html/notes")
    ] == [before, b"mine", b"notes"]


def test_a_report_keeps_edits_and_never_costs_the_tables(command, counts, monkeypatch):
    @vb.metric("mine", "lower")
    def odd(trial):
        return vb.Measurement(1, tables={"embedding": pd.DataFrame({"x": ["a" if trial.method.spec == "raw" else 1]})})

    vb.run(counts, {"metric": "raw", "b": "log1p"}, odd, out="out")
    assert pd.read_parquet("out/embedding.parquet")["x"].tolist() == ["a", "1"]
    Path("out/methods.txt").write_text("my words")
    assert command("report", "out")[0] == 0
    assert {file.name: file.read_text() for file in Path("out/earlier/1").iterdir()} == {"methods.txt": "my words"}
    monkeypatch.setattr("vstbench.reporting.page.methods_paragraph", lambda _: 1 / 0)
    with pytest.raises(RuntimeError, match="the scores are in other"):
        vb.run(counts, "raw", METRIC, out="other")
    assert len(vb.Results.read("other").scores) == 1
