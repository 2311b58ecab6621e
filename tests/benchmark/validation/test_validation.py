import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import vstbench as vb
from vstbench.catalogue.known_truth import truth_tasks
from vstbench.validation import experiment
from vstbench.validation.calibration import shown_intervals, summarised
from vstbench.validation.outcomes import _with_each_study_left_out, mean_over_studies
from vstbench.validation.panel import PANEL
from vstbench.validation.track_record import records
from vstbench.verdict.purposes import PURPOSES

COMMITTED = Path(__file__).parents[3] / "results" / "validation"


def test_the_tasks_span_enough_studies():
    real = [task for task in truth_tasks().values() if not task.is_simulated and task.rare is None]
    assert len(real) >= 20 and len({task.study for task in real}) >= 7
    assert len(set(PANEL)) * 5 >= 80


@pytest.mark.parametrize("name", ["rare_gated_nk_cells", "hashed_lines_thinned", "tumour_proteins", "pancreas_thinned"])
def test_a_task_is_cut_as_it_is_declared(shared, name):
    task = truth_tasks()[name]
    counts = task.counts(0, shared / "data")
    assert counts.n_cells <= 1500
    assert counts.checksum == task.counts(0, shared / "data").checksum
    if task.depth:
        assert np.median(counts.depth) == pytest.approx(task.depth, rel=0.05)
    if task.rare:
        assert (counts.obs[task.truth] == "rare").mean() == pytest.approx(0.02, abs=0.001)


def test_validate_measures_the_pick_of_a_verdict_that_saw_no_labels(command, shared, monkeypatch):
    methods = ("scanpy", "raw", "pearson")
    for module in "experiment", "outcomes":
        monkeypatch.setattr(f"vstbench.validation.{module}.PANEL", methods)
        monkeypatch.setattr(f"vstbench.validation.{module}.CHEATS", ("noise",))
    name = "dropseq_lines_thinned"
    status, printed, _ = command("validate", name, "--data", shared / "data", "--out", "v", "--jobs", 1)
    assert status == 0 and "the pick loses" in printed and Path("v/validation_figure.png").is_file()
    tables = vb.Results.read("v").tables
    (row,) = tables["validation"].query("purpose == 'clustering'").itertuples()

    labelled = truth_tasks()[name].counts(0, shared / "data").filtered().load()
    blind = vb.run(labelled.tocsr(), methods, "heldout.neighbours")
    assert row.pick == vb.compare(blind).verdict["method"][0]
    purity = {method: vb.measure(labelled, method, "known.purity", truth="cell_type").parts for method in methods}
    best = max(max(parts.values()) for parts in purity.values())
    assert row.loss == pytest.approx(
        best - vb.measure(labelled, row.pick, "known.purity", truth="cell_type").value, abs=2e-3
    )
    assert row.current_loss == pytest.approx(best - purity["scanpy"]["50 components"])
    candidates = tables["validation_candidates"].query("purpose == 'clustering'")
    assert len(candidates) == 15
    assert row.correlation == pytest.approx(spearmanr(candidates["score"], candidates["truth"]).statistic)


def test_an_unknown_task_is_refused_and_missing_data_is_named(command, tmp_path):
    assert command("validate", "nonsense")[0] == 2
    status, _, errors = command("validate", "--data", tmp_path)
    assert status == 2 and "none of the real data" in errors


def test_an_author_runs_the_suite_by_name(shared, monkeypatch):
    tasks = {name: truth_tasks()[name] for name in ("dropseq_lines_thinned", "celseq_lines_thinned")}
    monkeypatch.setattr("vstbench.running.plan.truth_tasks", lambda: tasks)
    monkeypatch.setenv("VSTBENCH_DATA", str(shared / "data"))
    scores = vb.run("known_truth", {"scanpy": "scanpy", "root": np.sqrt}, "known.purity", replicates=3)
    verdict = vb.compare(scores).verdict.query("standing == 'recommended'")
    assert verdict["dataset"].tolist() == list(tasks) and set(verdict["metric"]) == {"known.purity"}


def test_studies_count_once_and_never_choose_their_own_variant():
    rows = pd.DataFrame({"study": ["a", "a", "a", "b"], "loss": [0, 0, 0, 1]})
    assert mean_over_studies(rows, ["loss"])["loss"] == 0.5
    variants = pd.DataFrame(
        {"study": [*"aabb"], "variant": [*"xyxy"], "correlation": [0.9, 0.1, 0.2, 0.8], "loss": [0, 1, 3, 0]}
    )
    assert _with_each_study_left_out(variants).to_dict() == pytest.approx({"loss": 2, "correlation": 0.15})


def test_only_a_score_that_passed_its_validation_recommends():
    summary = pd.read_parquet(COMMITTED / "validation_summary.parquet").query("data == 'real'").set_index("purpose")
    for purpose in PURPOSES:
        row = summary.loc[purpose.name]
        has_passed = row["correlation"] >= 0.5 and row["loss"] <= row["current_loss"]
        assert purpose.judge.predicts_truth == has_passed
        assert experiment.VARIANTS[purpose.name][0] == purpose.judge.metric


def test_the_track_record_is_that_of_the_committed_validation():
    by_task = pd.read_parquet(COMMITTED / "validation.parquet")
    shipped = json.loads(files("vstbench.verdict").joinpath("track_record.json").read_text("utf-8"))
    assert shipped == records(by_task)
    summary = pd.read_parquet(COMMITTED / "validation_summary.parquet").query("data == 'real'").set_index("purpose")
    for purpose, row in summary.iterrows():
        assert shipped[purpose]["mean_gain"] == pytest.approx(row["current_loss"] - row["loss"], abs=1e-4)


def test_intervals_cover_on_a_small_file():
    shown = shown_intervals("cell_types[cells=200,genes=300,markers=10]", 1, 6, 0, ["heldout.markers"])
    assert summarised(shown)["coverage"].iloc[-1] >= 0.8
