"""sctransform: Pearson residuals of a regularised negative-binomial regression on depth."""

from typing import Any

import numpy as np

from vstbench.datasets.compute import Floats, Ints
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import InputError, Undefined
from vstbench.datasets.parameters import Count, OptionalSeed, OptionalUnbounded, SampleSize
from vstbench.methods.residuals import LN10, ResidualMethod
from vstbench.methods.sctransform.bandwidth import density
from vstbench.methods.sctransform.gene_fits import GeneFits, fit_offset_model, fit_slope_model
from vstbench.methods.sctransform.regularise import find_outliers, smooth

FEWEST_GENES = 10


class SCTransform(ResidualMethod):
    """What the two versions share: choose genes and cells, fit each gene, and smooth over abundance."""

    def __init__(
        self,
        n_genes: SampleSize = 2000,
        n_cells: SampleSize = "all",
        min_cells: Count = 5,
        clip: OptionalUnbounded = None,
        seed: OptionalSeed = None,
    ) -> None:
        self.n_genes = n_genes
        self.n_cells = n_cells
        self.min_cells = min_cells
        self.clip = clip
        self.seed = seed

    def learn(self, counts: Counts) -> None:
        if not counts.whole:
            raise Undefined(f"{self.name} fits a model of whole counts, and these are fractional")
        self.modelled_ = np.flatnonzero(counts.profile.detected >= self.min_cells)
        self.gmean_ = counts.profile.gmean[self.modelled_]
        self.clip_ = float(self.clip or np.sqrt(counts.n_cells))

        cell_rng, gene_rng = np.random.default_rng(self.seed or 0).spawn(2)
        cells = counts.sample(self.n_cells, cell_rng)
        sample = counts.take(cells)
        eligible = self._eligible(counts) & (sample.profile.detected >= self.min_cells)
        genes = self._sample_genes(np.flatnonzero(eligible), counts, gene_rng)
        self.fitted_ = np.searchsorted(self.modelled_, genes)
        self.raw_ = self._fit_genes(sample, genes, counts.depth[cells], counts)
        self._regularise(counts)

    def gene_columns(self) -> dict[str, Any]:
        columns = {**super().gene_columns(), "gmean": self.gmean_}
        for name, values in self.raw_._asdict().items():
            columns[f"raw_{name}"] = np.full(len(self.modelled_), np.nan)
            columns[f"raw_{name}"][self.fitted_] = values
        columns["outlier"] = np.isin(np.arange(len(self.modelled_)), self.fitted_[self.outlier_])
        return columns

    def _eligible(self, counts: Counts) -> Any:
        """Which genes may be fitted."""
        return True

    def _fit_genes(self, sample: Counts, genes: Ints, depth: Floats, counts: Counts) -> GeneFits:
        raise NotImplementedError

    def _sample_genes(self, genes: Ints, counts: Counts, rng: np.random.Generator) -> Ints:
        """Evenly over abundance, so that the trend is known where genes are few."""
        self._require_genes(counts.profile.gmean[genes])
        if isinstance(self.n_genes, str) or len(genes) <= self.n_genes:
            return genes
        # An exponential race. Each gene keeps its own draw, so refits on resampled cells share most genes.
        arrival = rng.exponential(size=counts.n_genes)[genes] * density(np.log10(counts.profile.gmean[genes]))
        return np.sort(genes[np.argpartition(arrival, self.n_genes)[: self.n_genes]])

    def _regularise(self, counts: Counts) -> None:
        abundance, gmean = np.log10(self.gmean_), self.gmean_[self.fitted_]
        quantities = np.stack([np.log10(1 + gmean / self.raw_.theta), self.raw_.intercept, self.raw_.slope])
        self.outlier_ = find_outliers(abundance[self.fitted_], quantities) | np.isinf(self.raw_.theta)
        kept = ~self.outlier_ & ~self._is_poisson(counts)[self.fitted_]
        self._require_genes(gmean[kept])
        excess, self.intercept_, self.slope_ = smooth(abundance[self.fitted_[kept]], quantities[:, kept], abundance)
        with np.errstate(divide="ignore"):
            self.theta_ = self.gmean_ / np.expm1(LN10 * excess)

    def _is_poisson(self, counts: Counts) -> Any:
        """Which modelled genes are exempt from the trend."""
        return np.zeros(len(self.modelled_), bool)

    def _require_genes(self, gmean: Floats) -> None:
        if (distinct := len(np.unique(gmean.astype(np.float32)))) < FEWEST_GENES:
            raise InputError(
                f"too few genes for {self.name}: it smooths over at least {FEWEST_GENES} of different abundance "
                f"that are overdispersed and detected in {self.min_cells} cells, and found {distinct}"
            )


class SCTransformV1(SCTransform):
    """sctransform v1 (Hafemeister and Satija 2019): each gene has its own slope on depth."""

    name = "sctransform_v1"

    def _fit_genes(self, sample: Counts, genes: Ints, depth: Floats, counts: Counts) -> GeneFits:
        if np.ptp(depth) == 0:
            raise InputError(f"all cells have the same depth, so {self.name} cannot estimate a slope on it")
        return fit_slope_model(sample.take(genes=genes), depth)


class SCTransformV2(SCTransform):
    """sctransform v2 (Choudhary and Satija 2022): a fixed slope, Poisson genes and a variance floor."""

    name = "sctransform_v2"

    def __init__(
        self,
        n_genes: SampleSize = 2000,
        n_cells: SampleSize = 2000,
        min_cells: Count = 5,
        clip: OptionalUnbounded = None,
        seed: OptionalSeed = None,
    ) -> None:
        super().__init__(n_genes, n_cells, min_cells, clip, seed)

    def learn(self, counts: Counts) -> None:
        super().learn(counts)
        poisson, mean = self._is_poisson(counts), counts.profile.mean[self.modelled_]
        self.theta_[poisson] = np.inf
        self.intercept_[poisson] = np.log(mean[poisson] / mean.sum())
        self.slope_[:] = LN10
        self.floor_ = (_median_entry(counts, self.modelled_) / 5) ** 2

    def _eligible(self, counts: Counts) -> Any:
        return counts.profile.variance > counts.profile.mean

    def _fit_genes(self, sample: Counts, genes: Ints, depth: Floats, counts: Counts) -> GeneFits:
        fits = fit_offset_model(
            sample.take(genes=genes), depth, sample.profile.mean[genes], sample.profile.variance[genes]
        )
        mean, variance = counts.profile.mean[genes], counts.profile.variance[genes]
        fits.theta[mean**2 / (variance - mean) < fits.theta / 1000] = np.inf
        return fits

    def _is_poisson(self, counts: Counts) -> Any:
        return (~self._eligible(counts) | (counts.profile.mean < 0.001))[self.modelled_]


def _median_entry(counts: Counts, genes: Ints) -> float:
    """The median of these genes' non-zero counts."""
    profile = counts.profile
    # A count above 1 adds at least 1 to the total, so the totals often prove that most counts are 1.
    if 2 * (profile.mean[genes].sum() * counts.n_cells - profile.detected[genes].sum()) < profile.detected[genes].sum():
        return 1.0
    parts = list(counts.take(genes=genes).map(lambda block, _: np.unique(block.data, return_counts=True)))
    values, times = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(values)
    middle = np.searchsorted(np.cumsum(times[order]), [(times.sum() + 1) // 2, times.sum() // 2 + 1])
    return float(values[order][middle].mean())
