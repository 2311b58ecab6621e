"""The pipelines that people run, each with its tool's way to rank genes and its numbers of genes and components."""

from copy import copy

import numpy as np
import pandas as pd
from sklearn.base import clone

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.parameters import OptionalSeed, SampleSize, Target
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.claims import ORDER, ZEROS
from vstbench.methods.genes.scores import biological_variance, normalised_dispersion
from vstbench.methods.matrix.formula import FormulaValues
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.scaling.formulas import ShiftedLog
from vstbench.methods.scaling.log1p import Log1p
from vstbench.methods.scaling.scran import pooled_size_factors
from vstbench.methods.sctransform.versions import SCTransformV2
from vstbench.methods.steps.by_gene import Standardised
from vstbench.methods.steps.corrected import LogCorrected


class Scanpy(Log1p):
    """scanpy's pipeline: log1p at the median depth, 2,000 genes by normalised dispersion, and 50 components.

    Parameters
    ----------
    target : float, "median" or None, default "median"
        The `target_sum` of `normalize_total`; None for the mean depth of the fit.
    """

    name = "scanpy"
    ranks_genes_by = "scanpy"
    chooses_genes = True

    def __init__(self, target: Target = "median") -> None:
        super().__init__(target)

    def default_scores(self, z: Normalised) -> Floats:
        return normalised_dispersion(z.counts, self.target_)


class Seurat(Standardised):
    """Seurat's pipeline: log1p at 10,000, 2,000 genes by vst, z-scores clipped at 10, and 30 components."""

    name = "seurat"
    aliases = ()
    pipeline_components = 30

    def __init__(self) -> None:
        super().__init__(target=1e4, clip=10)


class SeuratSCT(SCTransformV2):
    """Seurat's SCTransform: sctransform v2 clipped at sqrt(cells / 30), 3,000 genes, and 30 components.

    Genes are ranked before that clip, by the variance of residuals that are clipped at sqrt(cells).

    Parameters
    ----------
    n_cells : int or "all", default 5000
        How many cells the genes are fitted on.
    seed : int, optional
        It fixes the sample of genes and cells. By default it is the run's seed, or 0.
    """

    name = "seurat_sct"
    pipeline_genes = 3000
    pipeline_components = 30
    chooses_genes = True
    gives_marker_values = False
    has_log_markers = True

    def __init__(self, n_cells: SampleSize = 5000, seed: OptionalSeed = None) -> None:
        super().__init__(n_cells=n_cells, seed=seed)

    def learn(self, counts: Counts) -> None:
        super().learn(counts)
        self.ranking_clip_ = self.clip_
        self.clip_ = float(np.sqrt(counts.n_cells / 30))

    def default_scores(self, z: Normalised) -> Floats:
        loosely_clipped = copy(self)
        loosely_clipped.clip_ = self.ranking_clip_
        return loosely_clipped.apply(z.counts).moments.variance

    def marker_values_of(self, z: Normalised, depth: float | None) -> Normalised:
        return LogCorrected(clone(self), depth).fit_after(z)


class OSCA(Method):
    """Bioconductor's pipeline: the log with scran's size factors, 2,000 genes by their trend, and 50 components.

    A cell of the fit is known by its counts, and keeps its pooled size factor. Any other cell has no pools, and
    gets its depth times the median ratio of size factor to depth in the fit.
    """

    name = "osca"
    claims = (ORDER, ZEROS)
    ranks_genes_by = "trend"
    has_log_markers = True
    chooses_genes = True

    def learn(self, counts: Counts) -> None:
        factors = pooled_size_factors(counts)
        self.size_factors_ = pd.Series(factors).groupby(counts.fingerprints).mean()
        self.factor_per_count_ = float(np.median(factors / counts.depth))

    def apply(self, counts: Counts) -> FormulaValues:
        pooled = self.size_factors_.reindex(counts.fingerprints).to_numpy()
        factors = np.where(np.isnan(pooled), self.factor_per_count_ * counts.depth, pooled)
        return FormulaValues(counts, ShiftedLog(1 / factors))

    def default_scores(self, z: Normalised) -> Floats:
        return biological_variance(z.values.moments)
