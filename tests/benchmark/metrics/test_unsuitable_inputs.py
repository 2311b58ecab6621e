"""Counts that a metric cannot judge leave it undefined, with a reason. They never make it fail."""

import numpy as np
import pandas as pd
import pytest

import vstbench as vb
from vstbench.datasets.contents.parts import FRACTIONAL_KEY

METRICS = "heldout,planted,known,depth.injected"
NEED_MOLECULES = r"heldout\.|planted\.|known\.markers"


def statuses(data, methods="scanpy,pearson", **options):
    """Of a file as given and of one further replicate."""
    scores = vb.run(data, methods, METRICS, truth="type", replicates=2, **options)
    assert scores.query("status == 'failed'")["message"].tolist() == []
    assert scores.query("status == 'undefined'")["message"].str.len().all()
    return scores.set_index("metric")["status"]


def test_three_cells_are_refused(adata):
    with pytest.raises(vb.InputError, match="too little to compare"):
        vb.run(adata[:3], metrics=METRICS, truth="type")


@pytest.mark.parametrize("cells", [5, 30, 51])
def test_few_cells(adata, cells):
    found = statuses(adata[100 - cells // 2 :][:cells])
    assert set(found.filter(regex=NEED_MOLECULES)) == set(found["depth.injected"]) == {"undefined"}


@pytest.mark.parametrize("genes", [2, 12])
def test_few_genes(adata, genes):
    abundant = np.argsort(-adata.X.sum(axis=0).A1)[:genes]
    assert set(statuses(adata[:, abundant]).filter(like="planted.")) == {"undefined"}


def test_fractional_counts(adata):
    adata.X = adata.X.astype(float)
    adata.X.data *= np.random.default_rng(0).uniform(0.8, 1.2, adata.X.nnz)
    adata.uns[FRACTIONAL_KEY] = True
    found = statuses(adata)
    assert set(found.filter(regex=NEED_MOLECULES)) == set(found["depth.injected"]) == {"undefined"}
    family = vb.run(adata, "log1p", "depth").set_index("metric")["status"]
    assert family.index[family != "ok"].tolist() == ["depth.injected", "depth.false_de", "depth.false_de_rank"]
    assert "failed" not in set(family)


def test_a_sample_of_five_cells(adata):
    """Markers are tested in half of the cells, which are too few for a fit to that sample."""
    adata.obs["donor"] = np.where(np.arange(300) % 60, "large", "small")
    found = statuses(adata, "scanpy", sample="donor")
    assert found["known.markers"].tolist() == ["ok", "undefined"] * 2


@pytest.mark.parametrize("pools", [12, 150])
def test_meta_cells(command, adata, pools, no_workers):
    adata.obs["pool"] = pd.Categorical(np.arange(300) * pools // 300)
    adata.write_h5ad("a.h5ad")
    words = "run a.h5ad --meta-cells pool --truth type --methods scanpy --replicates 2 --jobs 1 --out out --metrics"
    status, _, err = command(*words.split(), METRICS)
    assert status == 0, err
    assert set(pd.read_parquet("out/scores.parquet")["status"]) <= {"ok", "undefined"}
