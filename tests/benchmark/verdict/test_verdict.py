import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import vstbench as vb

CLUSTERING = "heldout.neighbours"


def table(means, repeats=5, sd=0.001, origin="split", current="scanpy", metric=CLUSTERING):
    """Scores about `means[method]`. A dictionary there is by number of components, and text is a status."""
    rows = []
    for replicate in range(1, repeats + 1):
        shared = np.random.default_rng(replicate).normal(0, 0.02)
        for method, mean in means.items():
            rng = np.random.default_rng([replicate, *method.encode()])
            row = {"dataset": "d", "method": method, "metric": metric, "replicate": replicate, "better": "higher"}
            row |= {"origin": origin, "cells": 500, "cells_measured": 500, "status": "ok", "value": np.nan}
            row |= {"current": current if current in means else None, "definitions": 2, "parts": None}
            if isinstance(mean, str):
                rows.append(row | {"status": mean, "message": f"it is {mean}"})
            elif isinstance(mean, dict):
                parts = {f"{n} components": value + shared + rng.normal(0, sd) for n, value in mean.items()}
                rows.append(row | {"value": parts["50 components"], "parts": json.dumps(parts)})
            else:
                rows.append(row | {"value": mean + shared + rng.normal(0, sd)})
    return pd.DataFrame(rows)


def verdict_of(scores, purpose="clustering", **options):
    return vb.compare(scores, **options).verdict.query("purpose == @purpose").reset_index(drop=True)


def standings(scores, purpose="clustering", **options):
    rows = verdict_of(scores, purpose, **options)
    return dict(zip(rows["method"], rows["standing"], strict=True))


@pytest.mark.parametrize("origin", ["split", "simulated"])
def test_intervals_are_scipys_paired_t(origin):
    scores = table({"scanpy": 0.2, "a": 0.5, "b": 0.5}, sd=0.01, origin=origin)
    wide = scores.pivot(index="replicate", columns="method", values="value")
    found = vb.compare(scores)
    for row in found.intervals.itertuples():
        assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(wide[row.method], 0).confidence_interval())
    for row in found.differences.itertuples():
        assert (row.low, row.high) == pytest.approx(
            stats.ttest_rel(wide[row.first], wide[row.second]).confidence_interval()
        )
    assert found.differences["ahead"].fillna("neither").tolist() == ["a", "b", "neither"]

    rows = verdict_of(scores).set_index("method")
    best = wide.mean().idxmax()
    gain = stats.ttest_rel(wide["a"], wide["scanpy"]).confidence_interval()
    loss = stats.ttest_rel(wide[best], wide["scanpy"]).confidence_interval()
    assert tuple(rows.loc["a", ["gain_low", "gain_high"]]) == pytest.approx(gain)
    assert tuple(rows.loc["scanpy", ["loss_low", "loss_high"]]) == pytest.approx(loss)


def test_intervals_stay_inside_the_range_of_the_score():
    scores = table({"scanpy": 0, "a": 0}, repeats=2).assign(value=[0.02, 0.99, 0.9, 0.1])
    found = vb.compare(scores)
    assert (found.intervals["low"] == 0).all() and (found.intervals["high"] == 1).all()
    assert found.differences[["low", "high"]].to_numpy().tolist() == [[-1, 1]]
    assert vb.compare(scores.assign(metric="mine.score")).intervals["high"].min() > 1


def test_the_interval_of_subsamples_is_the_files_sampling_error_and_never_vanishes():
    cells = np.random.default_rng(0).normal(size=1000)
    rng = np.random.default_rng(1)
    for size in 500, 100:
        scores = table({"a": 0}, repeats=1001, origin="subsample", metric="mine.mean").assign(cells=size)
        scores["value"] = [100, *(rng.choice(cells, size, replace=False).mean() for _ in range(1000))]
        scores.loc[0, ["replicate", "origin", "cells"]] = 0, "given", 1000
        (row,) = vb.compare(scores).intervals.itertuples()
        assert row.high - row.mean == pytest.approx(1.96 * cells.std() / np.sqrt(1000), rel=0.08)
        assert abs(row.mean - cells.mean()) < 0.01  # the file as given is not pooled with its subsamples


def test_rounding_and_counts_that_agree_make_no_difference(counts):
    def copy(y):
        return np.log1p(y * y.sum() / len(y) / y.sum(axis=1, keepdims=True)).astype(np.float32)

    pairs = vb.compare(vb.run(counts, ["log1p+genes[by=variance]", copy], "depth,de", replicates=5)).differences
    assert pairs["metric"].nunique() == 10 and pairs["ahead"].isna().all()
    assert (pairs["high"] > pairs["low"]).all()


def test_one_is_recommended_and_the_others_stand_by_the_margin():
    scores = table({"scanpy": 0.2, "best": 0.5, "close": 0.497, "unsure": 0.49, "far": 0.47})
    assert standings(scores) == {
        "best": "recommended",
        "close": "equivalent",
        "unsure": "unresolved",
        "far": "behind",
        "scanpy": "behind",
    }
    first = verdict_of(scores).iloc[0]
    assert first["gain"] == pytest.approx(0.3, abs=0.002)
    assert first["summary"].startswith("Switch to best. Neighbour agreement goes from 20.5% to 50.5%.")
    assert "As good, to within 1 point: close. Too close to call: unsure." in first["summary"]


def test_the_advice_quotes_its_own_numbers_and_costs():
    scores = table({"scanpy": {10: 0.45, 50: 0.4}, "pearson": {10: 0.5, 50: 0.3}, "raw": {10: 0.2, 50: 0.1}})
    leaks = table({"scanpy": {10: 0.1, 50: 0.1}, "pearson": {10: 0.3, 50: 0.0}, "raw": {10: 0.9, 50: 0.9}}, 1, sd=0)
    comparison = vb.compare(pd.concat([scores, leaks.assign(metric="depth.injected", better="lower")]))
    advice, row = comparison.advice[0], comparison.verdict.iloc[0]
    assert (advice.headline, advice.pipeline) == ("Switch to Pearson residuals, 10 PCs.", "pearson+pca[n=10]")
    assert f"from {row['score'] - row['gain']:.1%} to {row['score']:.1%}" in advice.details["How much"]
    assert f"between {100 * row['gain_low']:.1f} and {100 * row['gain_high']:.1f} " in advice.details["How sure"]
    assert advice.details["What it costs"] == "It lets sequencing depth shape its components more (31% against 11%)."
    assert "Just using 10 PCs gains" in advice.details["Least effort"]
    assert "more with 10 PCs" in advice.shortfalls["scanpy+pca[n=50]"] and not advice.shortfalls["scanpy+pca[n=10]"]
    assert "(91% against 31%)" in advice.shortfalls["raw+pca[n=10]"]


def test_the_least_change_is_preferred():
    rival = {10: 0.5, 50: 0.3}
    assert standings(table({"scanpy": {10: 0.498, 50: 0.496}, "a": rival})) == {
        "scanpy+pca[n=50]": "recommended",
        "a+pca[n=10]": "equivalent",
        "scanpy+pca[n=10]": "equivalent",
    }
    assert standings(table({"scanpy": {10: 0.496, 50: 0.4}, "a": rival})) == {
        "scanpy+pca[n=10]": "recommended",
        "a+pca[n=10]": "equivalent",
        "scanpy+pca[n=50]": "behind",
    }
    scores = table({"scanpy": {10: 0.45, 50: 0.4}, "a": rival, "b+pca[n=7]": 0.497})
    assert next(iter(standings(scores))) == "a+pca[n=10]"
    assert next(iter(standings(scores, current="b+pca[n=7]"))) == "b+pca[n=7]"
    assert verdict_of(scores, current="b+pca[n=7]")["summary"][0].startswith("Keep what you run: b, 7 PCs.")
    with pytest.raises(vb.InputError, match="seurat"):
        vb.compare(scores, current="seurat")


def test_very_few_components_must_win_clearly():
    close = standings(table({"scanpy": 0.2, "a": 0.5, "b+pca[n=2]": 0.51}))
    assert (close["a"], close["b+pca[n=2]"]) == ("recommended", "equivalent")
    assert standings(table({"scanpy": 0.2, "a": 0.5, "b+pca[n=2]": 0.55}))["b+pca[n=2]"] == "recommended"
    assert standings(table({"scanpy": 0.2, "a": 0.5, "b+pca[n=5]": 0.51}))["b+pca[n=5]"] == "recommended"


def test_without_a_current_pipeline_there_is_a_pick_and_no_gain():
    rows = verdict_of(table({"a": 0.5, "b": 0.3}))
    assert rows["standing"].tolist() == ["recommended", "behind"]
    assert rows["gain"].isna().all() and "--current" in rows["summary"][0]


def test_other_purposes_name_whole_pipelines_too():
    clustering = table({"scanpy": {10: 0.5, 50: 0.3}, "a": {20: 0.4, 50: 0.3}})
    markers = table({"scanpy": 0.3, "a": 0.6}, metric="heldout.markers")
    found = standings(pd.concat([clustering, markers]), "reading markers")
    assert found == {"a+pca[n=20]": "recommended", "scanpy+pca[n=50]": "behind"}


def test_adding_a_method_changes_no_others_score():
    means = {"scanpy": {10: 0.4, 50: 0.3}, "a": {10: 0.5, 50: 0.3}}
    columns = ["score", "score_low", "score_high", "gain", "gain_low", "gain_high"]
    before = verdict_of(table(means)).set_index("method")[columns]
    longer = table({"mine": 0.9}, repeats=8)
    patchy = table({"mine": 0.9})
    patchy.loc[0, ["status", "value", "message"]] = "undefined", np.nan, "no fit"
    for added in table({"mine": 0.9}), longer, table({"mine": 0.9}, repeats=3), patchy:
        after = verdict_of([table(means), added]).set_index("method")
        pd.testing.assert_frame_equal(after.loc[before.index, columns], before)
    assert set(after["left_out"]) == {"mine (no fit)"}


def test_labels_controls_and_diagnoses_never_decide():
    means = {"scanpy": 0.2, "a": 0.5, "b": 0.4}
    others = [table({"scanpy": 1, "a": 0, "b": 1}, metric=name) for name in ("neighbours.label_f1", "depth.leakage")]
    scores = pd.concat([table(means | {"truth": 1, "constant": "undefined"}), *others])
    assert standings(scores) == standings(table(means))


def test_truth_from_outside_decides_in_place_of_held_out_molecules():
    blind = table({"scanpy": 0.2, "a": 0.5, "b": 0.4})
    rows = verdict_of(pd.concat([blind, table({"scanpy": 0.2, "a": 0.6, "b": 0.8}, metric="known.purity")]))
    assert rows.loc[0, ["method", "standing", "metric"]].tolist() == ["b", "recommended", "known.purity"]
    no_labels = table(dict.fromkeys(["scanpy", "a", "b"], "undefined"), metric="known.purity")
    assert standings(pd.concat([blind, no_labels])) == standings(blind)
    assert "Your truth does not decide this: it is undefined." in verdict_of([blind, no_labels])["summary"][0]


@pytest.mark.parametrize(
    ("purpose", "blind", "known"),
    [("finding rare types", "planted.rare", "known.rare"), ("choosing genes", "planted.genes", "known.genes")],
)
def test_a_score_that_failed_its_validation_only_measures(purpose, blind, known):
    means = {"scanpy": 0.2, "a": 0.9}
    rows = verdict_of(table(means, metric=blind), purpose)
    assert set(rows["standing"]) == {"measured"} and rows["summary"][0].startswith("No recommendation")
    assert rows["gain"][0] == pytest.approx(0.7, abs=0.01)
    assert standings(table(means, metric=known), purpose)["a"] == "recommended"


def test_a_failure_ranks_last_wherever_it_was():
    scores = table({"scanpy": 0.2, "broken": 0.9, "a": 0.5})
    scores.loc[(scores["method"] == "broken") & (scores["replicate"] == 2), ["status", "value"]] = "failed", np.nan
    assert list(standings(scores).items()) == [("a", "recommended"), ("scanpy", "behind"), ("broken", "failed")]


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        (table({"scanpy": 0.2, "a": 0.5}, repeats=1), "intervals need more replicates"),
        (table({"scanpy": "undefined", "a": "undefined"}), "it is undefined"),
        (table({"scanpy": 0.2, "a": "undefined"}), "only the scanpy pipeline has a score"),
        (table({"scanpy": 0.2, "a": 0.2}, sd=0), "every pipeline has the same score"),
        (table({"scanpy": 0.2, "a": 0.5}, metric="depth.leakage"), "it needs the metric heldout.neighbours"),
    ],
)
def test_without_grounds_nothing_is_recommended(scores, reason):
    rows = verdict_of(scores)
    assert "recommended" not in set(rows["standing"])
    assert rows["summary"][0].startswith(f"No recommendation: {reason}")


def test_a_verdict_does_not_depend_on_the_other_data_sets():
    first = table({"scanpy": 0.1, "a": 0.9})
    other = table({"scanpy": {10: 0.5, 50: 0.2}, "a": 0.5, "b": "failed"}, repeats=4).assign(dataset="other")
    together = vb.compare(pd.concat([first, other]))
    alone = vb.compare(first)
    assert alone.advice == together.advice[:4]
    for name in "verdict", "intervals", "differences":
        own = getattr(together, name).query("dataset == 'd'")
        pd.testing.assert_frame_equal(getattr(alone, name), own, check_dtype=False)


def test_samples_that_disagree_are_named_and_pooling_gets_a_verdict():
    scores = table({"scanpy": 0.3, "a": 0.5, "a+per_sample": 0.4})

    def with_samples(gap_of_a):
        gaps = scores["method"].map({"a": gap_of_a}).fillna(0)
        by_sample = [
            {"x": {"": value + gap}, "y": {"": value - gap}} for value, gap in zip(scores["value"], gaps, strict=True)
        ]
        return verdict_of(scores.assign(by_sample=list(map(json.dumps, by_sample)))).iloc[0]

    assert with_samples(0.05)["samples_agree"]
    first = with_samples(0.15)
    assert not first["samples_agree"] and "it is behind a, per sample in y" in first["summary"]
    assert "Fit all samples together" in first["summary"]
    assert "Fit each sample by itself" in verdict_of(table({"a": 0.4, "a+per_sample": 0.5}))["summary"][0]
    assert "fit" not in verdict_of(table({"a": 0.4, "b+per_sample": 0.5}))["summary"][0].lower()
    assert pd.isna(verdict_of(scores)["samples_agree"][0])


def test_a_function_competes_whatever_its_name_and_so_does_a_current_control(adata):
    def noise(counts):
        return np.sqrt(counts)

    scores = vb.run(adata, [noise, "shuffled", "leaky"], "heldout.neighbours", current="leaky", replicates=3)
    rows = verdict_of(scores)
    assert set(rows["base"]) == {"noise", "leaky"} and rows["gain"].notna().all()


def test_every_pipeline_is_applied_to_unfiltered_merged_files_as_it_was_judged(command):
    cells = vb.simulate("samples", cells=300, genes=4000, depth=1000)
    for name in "deep", "shallow":
        cells[cells.obs["sample"] == name].write_h5ad(f"{name}.h5ad")
    merged = vb.merge(["deep.h5ad", "shallow.h5ad"])
    filtered = merged[:, np.asarray((merged.X > 0).sum(axis=0)).ravel() >= 5]
    assert filtered.n_vars < 0.95 * merged.n_vars
    scores = vb.run(merged, "scanpy", "heldout.neighbours", sample="sample", replicates=3)
    for row in verdict_of(scores).itertuples():
        arguments = "deep.h5ad", "shallow.h5ad", "--merge", "--method", row.method, "--out", "out.h5ad"
        assert command("transform", *arguments)[0] == 0
        applied = anndata.read_h5ad("out.h5ad")
        judged = vb.normalize(filtered, row.base).variable_genes(2000)
        assert set(applied.var_names[applied.var["highly_variable"]]) == set(judged)


def test_no_interval_rests_on_subsamples_that_are_the_whole_file(adata):
    found = vb.compare(vb.run(vb.meta_cells(adata, "donor"), "raw,log1p", "depth.gene_correlation", replicates=4))
    assert found.intervals.empty


def test_an_added_method_merges_into_the_run_of_all(command, adata):
    def run(methods, out, data=adata, seed=0):
        metrics = "heldout.neighbours,rare.marker_recall"
        return vb.run({"d": data}, methods, metrics, replicates=3, seed=seed, out=out)

    together = run("raw,log1p,pearson", None)
    first = run("raw,log1p", "first")
    second = run("raw,pearson", "second")
    assert "recommended" in set(vb.compare(together).verdict["standing"])
    assert command("report", "first", "second", "--out", "both")[0] == 0
    for merged in vb.compare([first, second]), vb.compare("both"), vb.compare(pd.concat([first, second])):
        for name in "verdict", "intervals", "differences":
            pd.testing.assert_frame_equal(getattr(merged, name), getattr(vb.compare(together), name))
    assert len(vb.Results.read("both").tables["rare_by_kind"]) == 27
    assert pd.read_parquet("both/verdict.parquet").to_csv() == vb.compare(together).verdict.to_csv()

    adata.X.data[0] += 1
    run("pearson", "other data")
    for others, cause in [
        (["first", "other data"], "differ in their counts"),
        ([first, run("pearson", None, seed=1)], "different seeds"),
        ([first, run("pearson", None)], "differ in their counts"),
        ([first, second.assign(cells=second["cells"] - 1)], "cells or genes"),
        (first.drop(columns="parts"), "lacks parts"),
        ([first, second.replace({"method": {"pearson": "log1p"}})], "name them apart"),
    ]:
        with pytest.raises(vb.InputError, match=cause):
            vb.compare(others)
