"""Analysing one data set under two pipelines, wherever a run's tasks go."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass

from vstbench.analysing.analysis import Analysis
from vstbench.analysing.fates import switch_tables
from vstbench.analysing.switch import Diff
from vstbench.catalogue.choices import one_thread_each
from vstbench.catalogue.names import Names
from vstbench.catalogue.recipes import Recipe
from vstbench.datasets.base.errors import InputError, one_line
from vstbench.metrics.base import Trial
from vstbench.running.executors import Executor
from vstbench.running.replicates import Source

CELLS = 5000
#: scanpy's.
RESOLUTION = 1.0


@dataclass(frozen=True)
class AnalysisTask:
    """A `Job` for an executor. Its result is the analysis, or the error to raise in its place."""

    data_key: str
    label: str
    pipeline: Recipe
    cells: int | str
    resolution: float

    @property
    def batch(self) -> str:
        return self.label

    def run(self, source: Source) -> Analysis | Exception:
        try:
            counts = source.first if self.pipeline.is_built_in else deepcopy(source.first)
            trial = Trial(counts, self.pipeline.make().seeded(source.seed), source.seed, samples=source.samples)
            with one_thread_each():
                return Analysis.of(trial, self.cells, self.resolution)
        except InputError as error:
            return InputError(f"{self.label}: {error}")
        except (Exception, SystemExit) as error:
            return self.failed(one_line(error))

    def failed(self, message: str) -> Exception:
        return RuntimeError(f"{self.label} failed: {message}")


def diff_of(
    source: Source,
    pipelines: Mapping[str, Recipe],
    executor: Executor,
    names: Names,
    cells: int | str = CELLS,
    resolution: float = RESOLUTION,
) -> Diff:
    """From the first of two labelled pipelines to the second."""
    tasks = [AnalysisTask(source.name, label, pipeline, cells, resolution) for label, pipeline in pipelines.items()]
    analyses = []
    for outcome in executor.outcomes(tasks, {source.name: source}, activity="Clustering"):
        if isinstance(outcome, Exception):
            raise outcome
        analyses.append(outcome)
    before, after = pipelines
    return Diff(source.name, before, after, **switch_tables(*analyses), names=names)
