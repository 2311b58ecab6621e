"""What a metric is, and what it is given."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import clone

from vstbench.datasets.base.compute import EVERY, Bools, Floats, Ints, Selection
from vstbench.datasets.base.errors import InputError, Undefined
from vstbench.datasets.base.seeds import generator
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import Values

Direction = Literal["higher", "lower"]
Requirement = Literal["labels", "truth", "known"]

#: The usual bounds of a score.
UNBOUNDED = (-np.inf, np.inf)
FROM_ZERO = (0.0, np.inf)
UNIT = (0.0, 1.0)

TOP_GENES = 2000
TIERS = 6
SMALLEST_LABEL = 20
FEWEST_OF_A_SAMPLE = 200


@dataclass(frozen=True)
class Measurement:
    """A score, the number of cells behind it, and finer results by the name of their table.

    A metric may return one in place of a plain number, and `measure` always does.

    Attributes
    ----------
    value : float
        The score. It must be finite; a metric that has none raises `Undefined`.
    cells : int, optional
        How many cells were measured. By default, all of the trial's.
    tables : dict of str to pandas.DataFrame
        Finer results, such as a row for each gene. A run with `out=` saves each under its name.
    resolution : float, optional
        The step of a score that counts things, such as one over the number of markers.
    parts : dict of str to float
        The same score under other conditions, such as `"10 components"`. Each gets its interval.
    by_sample : dict of str to dict
        For each sample, its share of the result: the `parts`, and the value under the name `""`.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> result = vb.measure(cells, "log1p", "monotonicity.violations")
    >>> print(result.value, result.cells, list(result.tables))
    0.0 200 ['values_in_cell']
    """

    value: float
    cells: int | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    resolution: float | None = None
    parts: dict[str, float] = field(default_factory=dict)
    by_sample: dict[str, dict[str, float]] = field(default_factory=dict)


MetricFunction = Callable[..., float | Measurement]


@dataclass(frozen=True)
class Metric:
    """A function that scores a `Trial`, with what `metric` has declared of it."""

    name: str
    better: Direction
    measure: MetricFunction
    needs: Requirement | None = None
    splits: bool = False
    bounds: tuple[float, float] = UNBOUNDED


def metric(
    family: str,
    better: Direction,
    needs: Requirement | None = None,
    *,
    splits: bool = False,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Callable[[MetricFunction], Metric]:
    """Declare a function `(trial, **parameters)` that returns a number or a `Measurement`, or raises `Undefined`.

    The function is given a `vstbench.metrics.base.Trial`. The first paragraph of its docstring describes the metric
    to users, and its parameters can be set in a spec, as in `depth.leakage[components=5]`.

    Parameters
    ----------
    family : str
        The first part of the metric's name, which is `family.function`.
    better : {"higher", "lower"}
        Which way the score improves.
    needs : {"labels", "truth", "known"}, optional
        What it needs beyond the counts: a column of cell labels, what a simulation put in, or a run's `truth`.
    splits : bool, default False
        Whether it splits or plants molecules at random. Its replicates of a file then keep every cell, and differ
        in those draws. The replicates of any other metric are subsamples of the cells.
    bounds : tuple of (float, float), optional
        The least and the most that the score can be. No interval reaches beyond them.

    Returns
    -------
    callable
        A decorator, whose result `run` and `measure` take as a metric.

    Examples
    --------
    >>> import vstbench as vb
    >>> @vb.metric("range", "lower")
    ... def largest(trial):
    ...     "The largest normalised value."
    ...     return trial.z.values.toarray().max()
    >>> largest.name
    'range.largest'
    >>> import numpy as np
    >>> vb.measure(np.array([[1, 0], [2, 7]]), "raw", largest).value
    7.0
    """
    if better not in ("higher", "lower"):
        raise InputError(f'say which way a metric is better, "higher" or "lower", not {better!r}')

    def declare(measure: MetricFunction) -> Metric:
        name = f"{family}.{measure.__name__}"
        return Metric(name=name, better=better, measure=measure, needs=needs, splits=splits, bounds=bounds)

    return declare


class Trial:
    """One method on one replicate of one data set. Its metrics share the fit, and any other work.

    `run` and `measure` make the trial, and hand it to each metric as its first argument.

    Attributes
    ----------
    counts : Counts
        The counts, cells by genes, with the cells' annotations in `counts.obs`.
    method : Method
        The method, unfitted. Use `z` or `normalise` for its values.
    seed : int
        The seed of the run.
    replicate : int
        Which replicate of the data set this is, from 0.
    labels : str or None
        The column of `counts.obs` that holds the cells' labels.
    samples : str or None
        The column of `counts.obs` that holds the cells' samples.
    known : str or None
        The name of the truth from outside the RNA counts: a column of labels, or a table of proteins.
    is_split : bool
        Whether this is a later replicate of a file that keeps every cell.

    Examples
    --------
    >>> import vstbench as vb
    >>> @vb.metric("example", "lower")
    ... def mean_value(trial, cells=50):
    ...     values, positions = trial.sampled_values(cells)
    ...     return vb.Measurement(values.toarray().mean(), cells=values.shape[0])
    >>> vb.measure(vb.simulate("null[cells=200,genes=300]"), "log1p", mean_value).cells
    50
    """

    def __init__(
        self,
        counts: Counts,
        method: Method,
        seed: int,
        replicate: int = 0,
        labels: str | None = None,
        samples: str | None = None,
        known: str | None = None,
        is_split: bool = False,
        common: dict[Hashable, Any] | None = None,
    ) -> None:
        self.counts = counts
        self.method = method
        self.seed = seed
        self.replicate = replicate
        self.labels = labels
        self.samples = samples
        self.known = known
        self.is_split = is_split
        self._shared: dict[Hashable, Any] = {}
        self._common = {} if common is None else common

    @property
    def z(self) -> Normalised:
        """The counts, normalised: cells by modelled genes. The method is fitted once, on first use."""
        return self.shared(_fit)

    @property
    def is_fitted(self) -> bool:
        """Whether `z` is at hand, with no further work."""
        return isinstance(self._shared.get((_fit,)), Normalised)

    def normalise(self, counts: Counts) -> Normalised:
        """Fit the method afresh on other counts.

        Parameters
        ----------
        counts : Counts
            Cells by genes, such as a `sample` or a thinned copy of one.

        Returns
        -------
        Normalised
            Their values, cells by modelled genes.
        """
        return clone(self.method).fit_transform(counts)

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """The same stream for every method, so that their differences are paired.

        Parameters
        ----------
        *purpose : str or int
            What the numbers are for. Each purpose has an independent stream.

        Returns
        -------
        numpy.random.Generator
            A new generator at the start of that stream, which depends on the seed and the replicate too.
        """
        return generator(self.seed, self.replicate, *purpose)

    def shared[R](self, work: Callable[..., R], *arguments: Hashable) -> R:
        """`work(trial, *arguments)`, done once even if it raises.

        Parameters
        ----------
        work : callable
            A function of the trial that several metrics need.
        *arguments : hashable
            Its further arguments. With other arguments, the work is done again.

        Returns
        -------
        object
            What `work` returned. Every caller gets the same object, so none may change it.
        """
        return self._once(self._shared, work, arguments)

    def common[R](self, work: Callable[..., R], *arguments: Hashable) -> R:
        """As `shared`, for work that does not use the method. Other methods' trials may then get the same result.

        Parameters
        ----------
        work : callable
            A function of the trial, such as one that plants cells.
        *arguments : hashable
            Its further arguments.

        Returns
        -------
        object
            What `work` returned, which no caller may change.
        """
        return self._once(self._common, work, arguments)

    def sample(self, cells: int | str) -> Counts:
        """At most this many of the cells, filtered as a run's input is, for a metric that refits.

        Parameters
        ----------
        cells : int or "all"
            How many. With `samples`, each gives its share, but at least 200 cells if it has them.

        Returns
        -------
        Counts
            In memory, and the same for every method and metric.
        """
        return self.common(_sample, cells)

    def fitted_sample(self, cells: int | str) -> tuple[Counts, Normalised]:
        """A `sample`, and the method's fit to it.

        Parameters
        ----------
        cells : int or "all"
            As for `sample`.

        Returns
        -------
        counts : Counts
            The sample, cells by genes.
        z : Normalised
            Its values: the shared ones, if the sample is all of the cells.
        """
        if self._chosen(cells) is EVERY:
            return self.counts, self.z
        counts = self.sample(cells)
        return counts, self.normalise(counts)

    def sampled_values(self, cells: int | str) -> tuple[Values, Selection]:
        """The values of at most this many cells under the shared fit, and those cells' positions.

        Parameters
        ----------
        cells : int or "all"
            As for `sample`.

        Returns
        -------
        values : Values
            Cells by modelled genes; `toarray()` makes them dense.
        positions : ndarray of int, or slice
            An index of those cells in `counts`.
        """
        chosen = self._chosen(cells)
        return self.z.values.take(chosen), chosen

    def samples_of(self, counts: Counts) -> Groups:
        """The samples within which to thin, plant and resample; one group of all cells if there are none.

        Parameters
        ----------
        counts : Counts
            The trial's counts, or a `sample` of them.

        Returns
        -------
        Groups
            An iterable of each sample's name and the positions of its cells.
        """
        return Groups.of(counts.obs, self.samples)

    def _once[R](self, done: dict[Hashable, Any], work: Callable[..., R], arguments: tuple[Hashable, ...]) -> R:
        key = (work, *arguments)
        if key not in done:
            try:
                done[key] = work(self, *arguments)
            except Exception as error:
                done[key] = error
        if isinstance(done[key], Exception):
            raise done[key].with_traceback(None)  # or it would keep every trial that it has passed through
        return done[key]

    def _chosen(self, cells: int | str) -> Selection:
        fewest = FEWEST_OF_A_SAMPLE if self.samples else 0
        return self.samples_of(self.counts).sample(cells, self.rng("sample"), fewest)


def _fit(trial: Trial) -> Normalised:
    return trial.normalise(trial.counts)


def _sample(trial: Trial, cells: int | str) -> Counts:
    chosen = trial._chosen(cells)
    if chosen is EVERY:
        return trial.counts.load()
    return trial.counts.take(chosen).load().filtered().load()


def top_genes(counts: Counts, genes: int | None) -> int:
    """How many variable genes to take: by default 2,000, but no more than a quarter, or all would be chosen."""
    return genes or max(1, min(TOP_GENES, counts.n_genes // 4))


def defined_mean(values: Floats, otherwise: str) -> float:
    """The mean of the values that are not NaN; with none, `otherwise` says why it is undefined."""
    if np.isnan(values).all():
        raise Undefined(otherwise)
    return float(np.nanmean(values))


def gene_table(trial: Trial) -> pd.DataFrame:
    """The modelled genes, in tiers of equal width in log abundance; tier 1 is the most abundant."""
    gmean = trial.counts.profile.gmean
    modelled = trial.z.model.modelled_
    tier = TIERS - pd.cut(np.log10(gmean), TIERS, labels=False)
    return pd.DataFrame({"gene": trial.z.genes.astype(str), "gmean": gmean[modelled], "tier": tier[modelled]})


def marked(table: pd.DataFrame, column: str) -> Bools:
    """A column of True and False, however a file spelled them; all False if it is absent."""
    if column not in table:
        return np.zeros(len(table), bool)
    words = table[column].astype("string").str.lower().fillna("false")
    if not words.isin(["true", "false", "1", "0", "1.0", "0.0"]).all():
        raise InputError(f"the column {column!r} must hold True or False")
    return words.isin(["true", "1", "1.0"]).to_numpy(bool)


def large_labels(obs: pd.DataFrame, column: str | None) -> list[tuple[str, Ints]]:
    """Each label that has enough cells, and their positions."""
    large = [(label, cells) for label, cells in Groups.of(obs, column) if len(cells) >= SMALLEST_LABEL]
    if not large:
        raise Undefined(f"no label in {column!r} has {SMALLEST_LABEL} cells")
    return large


def require_variation(values: Values) -> None:
    if not values.moments.squares.any():
        raise Undefined("no gene varies between the cells")
