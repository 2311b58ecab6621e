"""The unit of work: one method on one replicate, scored by every metric."""

import json
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from vstbench.catalogue.choices import MetricChoice
from vstbench.catalogue.recipes import Recipe
from vstbench.datasets.base.errors import InputError, Undefined, one_line
from vstbench.methods.base import SEEDS, Method
from vstbench.metrics.base import Trial
from vstbench.results.tables import DIFF_PREFIX, RESERVED_TABLES, SETTINGS_USED, SPLIT, Outcome, Row
from vstbench.running.replicates import Source

#: Parameters of other methods, which a tool's pipeline sets and does not offer.
FIXED_BY_PIPELINES = ("target", "clip")


@dataclass(frozen=True)
class Task:
    """A `Job` for an executor. Whatever goes wrong in it becomes rows of its outcome."""

    dataset: str
    #: The one sample to score, or None for all cells.
    sample: str | None
    origin: str
    replicate: int
    #: The method's name in the tables.
    label: str
    method: Recipe
    metrics: list[MetricChoice]
    seed: int

    @property
    def data_key(self) -> str:
        return self.dataset

    @property
    def batch(self) -> tuple[str, int, str, str | None]:
        return self.dataset, self.replicate, self.origin, self.sample

    def run(self, source: Source) -> Outcome:
        try:
            trial = self._trial(source)
        except Exception as error:
            return self.failed(one_line(error))

        size = {"cells": trial.counts.n_cells, "genes": trial.counts.n_genes}
        rows = []
        tables: list[tuple[str, pd.DataFrame]] = []
        for choice in self.metrics:
            row, finer_tables = self._measure(choice, trial)
            rows.append(size | row)
            tables.extend(finer_tables.items())

        # Some metrics fit the method to thinned or planted counts. If it cannot be fitted to the counts themselves,
        # their scores would recommend a method that cannot be used.
        if self.method.is_built_in and any(row["status"] == "undefined" for row in rows):
            reason = _why_unfitted(trial)
            if reason is not None:
                return Outcome([size | self._row(choice, "undefined", message=reason) for choice in self.metrics], [])
        return Outcome(rows, tables + self._settings_used(trial))

    def failed(self, message: str) -> Outcome:
        return Outcome([self._row(choice, "failed", message=message) for choice in self.metrics], [])

    def _trial(self, source: Source) -> Trial:
        method = self.method.make().seeded(self.seed)
        if self.sample is None:
            counts = source.replicate(self.replicate, self.origin)
            samples = source.samples
        else:
            counts = source.of_sample(self.replicate, self.origin, self.sample)
            samples = None
        common = source.common_work(self.batch)
        is_built_in = self.method.is_built_in and all(choice.is_built_in for choice in self.metrics)
        if not is_built_in:  # so that what a plug-in changes reaches no other method
            counts = deepcopy(counts)
            common = {}
        return Trial(
            counts,
            method,
            seed=self.seed,
            replicate=self.replicate,
            labels=source.labels,
            samples=samples,
            known=source.known,
            is_split=self.origin == SPLIT,
            common=common,
        )

    def _measure(self, choice: MetricChoice, trial: Trial) -> tuple[Row, dict[str, pd.DataFrame]]:
        """One metric's row of the scores, and its finer tables."""
        try:
            result = choice.measure(trial)
            tables = {name: self._with_key(name, table, choice) for name, table in result.tables.items()}
            details = {name: _as_json(getattr(result, name)) for name in ("parts", "by_sample")}
        except Undefined as reason:
            return self._row(choice, "undefined", message=str(reason)), {}
        except (Exception, SystemExit) as error:
            return self._row(choice, "failed", message=one_line(error)), {}
        resolution = None if result.resolution is None else float(result.resolution)
        row = self._row(choice, "ok", value=result.value, cells_measured=result.cells, resolution=resolution, **details)
        return row, tables

    def _settings_used(self, trial: Trial) -> list[tuple[str, pd.DataFrame]]:
        """As a finer table, if some metric has had the method fitted to the whole data set."""
        if self.replicate or self.sample is not None or not trial.is_fitted:
            return []
        table = pd.DataFrame(_numbers_used(trial.z.model).items(), columns=["parameter", "value"])
        return [(SETTINGS_USED, self._with_key(SETTINGS_USED, table, self.metrics[0]))] if len(table) else []

    def _key(self, choice: MetricChoice) -> Row:
        """The columns with which every table starts."""
        return {
            "dataset": self.dataset if self.sample is None else f"{self.dataset}[sample={self.sample}]",
            "method": self.label,
            "metric": choice.label,
            "replicate": self.replicate,
            "origin": self.origin,
        }

    def _row(self, choice: MetricChoice, status: str, **columns: Any) -> Row:
        metric = choice.load_unless_broken()
        better = None if metric is None else metric.better
        return {**self._key(choice), "status": status, "better": better, "sample": self.sample, **columns}

    def _with_key(self, name: str, table: pd.DataFrame, choice: MetricChoice) -> pd.DataFrame:
        key = self._key(choice)
        is_taken = name.lower() in RESERVED_TABLES or name.lower().startswith(DIFF_PREFIX)
        if not name.isidentifier() or is_taken or key.keys() & set(table):
            raise InputError(f"the table {name!r} needs a plain name of its own, and none of the columns of the key")
        table = table.rename(columns=str).reset_index(drop=True)
        pa.Table.from_pandas(table)  # one that cannot be stored fails here, and not when the whole run is written
        return pd.concat([pd.DataFrame(key, table.index), table], axis=1)


def _as_json(scores: dict[str, Any]) -> str | None:
    return json.dumps(scores, default=float, allow_nan=False) if scores else None


def _numbers_used(model: object) -> dict[str, float]:
    """A fit holds a parameter that it has worked out under the parameter's name and an underscore."""
    if not isinstance(model, Method):
        return {}
    numbers = _numbers_used(getattr(model, "base_", None))
    for name in (*model.get_params(deep=False), *FIXED_BY_PIPELINES):
        used = getattr(model, f"{name}_", getattr(model, name, None))
        if isinstance(used, float | int) and not isinstance(used, bool) and name not in SEEDS:
            numbers[name] = float(used)
    return numbers


def _why_unfitted(trial: Trial) -> str | None:
    """The reason, if the method has no meaning for the trial's own counts."""
    try:
        trial.z  # noqa: B018
    except Undefined as reason:
        return str(reason)
    except Exception:  # the metrics that need the fit report that themselves
        return None
    return None
