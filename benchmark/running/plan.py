"""Data sets x methods x metrics x replicates."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from vstbench.catalogue.built_in import (
    CONTROLS,
    DEFAULT_CURRENT,
    DEFAULT_METHODS,
    DEFAULT_METRICS,
    MEASURED_ONCE,
    named,
)
from vstbench.catalogue.choices import MetricChoice, choose_metrics
from vstbench.catalogue.inputs import Reading, distinct, items_of
from vstbench.catalogue.known_truth import SUITE_NAME, truth_tasks
from vstbench.catalogue.makers import is_made
from vstbench.catalogue.names import checked_names
from vstbench.catalogue.recipes import Recipe, method_label
from vstbench.datasets.base import specs
from vstbench.datasets.base.errors import InputError, log
from vstbench.datasets.base.parameters import at_least, number
from vstbench.datasets.base.specs import Spec
from vstbench.datasets.combining import SAMPLE
from vstbench.datasets.formats.detection import holds_counts
from vstbench.datasets.reading.options import PathLike
from vstbench.methods.base import Method
from vstbench.results.tables import Outcome, Results, circumstances, collect_results
from vstbench.running.executors import Executor
from vstbench.running.replicates import Observed, Source, open_source, open_task
from vstbench.running.saved_tasks import SavedTasks
from vstbench.running.tasks import Task
from vstbench.simulations.designs import SUITE

SEED = number("a whole number from 0 to 2^64 - 1", lambda seed: 0 <= seed < 2**64, Integral)


@dataclass(frozen=True)
class Plan:
    """A run whose input has all been accepted. Data sets and methods are held by their names in the tables."""

    sources: dict[str, Source]
    #: Those that are scored on all the cells of a data set. With samples, each is followed by its fit to each sample.
    methods: dict[str, Recipe]
    #: Those that are scored on each sample alone, where a pooled fit and a fit to each sample would be the same.
    methods_within_sample: dict[str, Recipe]
    metrics: list[MetricChoice]
    #: The labels of the methods and metrics that nobody named, and that are left out where no truth is known.
    only_with_truth: set[str]
    #: For every metric. With None, one that splits gets the repeats for a verdict, and any other is measured once.
    replicates: int | None
    #: The label of the method that the user runs now, if it is among them.
    current: str | None
    seed: int
    #: The labels of the metrics that get only the first of those repeats.
    measured_once: Collection[str] = ()
    #: The user's own names for methods and metrics, by label.
    names: Mapping[str, str] = field(default_factory=dict)
    #: The command line, if the run was started from one.
    command: str | None = None

    @classmethod
    def of(
        cls,
        data: object,
        methods: object,
        metrics: object,
        labels: str | None,
        controls: bool,
        replicates: int | None,
        reading: Reading,
        current: str | None = None,
        truth: str | None = None,
        names: Mapping[str, str] | None = None,
        command: str | None = None,
    ) -> Plan:
        """Check a run's input, and read its data. The first three are as `vstbench.run` takes them."""
        at_least(1).also(None).check("replicates", replicates)
        SEED.check("seed", reading.seed)
        has_default_metrics = metrics is None

        # A misspelt method or metric is refused before any data is read.
        recipes = _recipes_by_label(DEFAULT_METHODS if methods is None else methods)
        current = _find_or_add_current(recipes, current)
        requests = specs.parse_grids(_as_list(DEFAULT_METRICS if has_default_metrics else metrics, "metric"))
        metric_labels = [choice.label for choice in choose_metrics(requests, labelled=True)]
        names = checked_names(names or {}, [*recipes, *metric_labels])

        sources = _sources_by_name(SUITE if data is None else data, labels, truth, reading)
        has_labels = any(source.labels for source in sources.values())
        choices = choose_metrics(requests, labelled=has_labels or has_default_metrics)
        choices = [choice for choice in choices if has_labels or not choice.needs("labels")]
        if not any(source.known for source in sources.values()):
            choices = _without_known(choices, is_default=has_default_metrics)
        for source in sources.values():
            for recipe in recipes.values():
                source.require_columns(recipe.make_unless_broken())

        added_controls = {name: Recipe.of(name) for name in CONTROLS if controls and name not in recipes}
        only_with_truth: set[str] = set()
        if has_default_metrics:
            only_with_truth.update(choice.label for choice in choices if choice.needs("truth"))
        if "truth" in added_controls:
            only_with_truth.add("truth")
        if not any(source.has_truth for source in sources.values()):
            choices = [choice for choice in choices if choice.label not in only_with_truth]
            added_controls.pop("truth", None)

        for source in sources.values():
            source.announce()
        return cls(
            sources=sources,
            methods=_with_per_sample(recipes, reading.sample_column) | added_controls,
            methods_within_sample=recipes | added_controls,
            metrics=choices,
            only_with_truth=only_with_truth,
            replicates=replicates,
            current=current,
            seed=reading.seed,
            measured_once=MEASURED_ONCE if has_default_metrics else (),
            names=names,
            command=command,
        )

    def tasks(self) -> list[Task]:
        """In the order of the rows of the scores."""
        return [task for name, source in self.sources.items() for task in self._tasks_on(name, source)]

    def execute(self, executor: Executor, saved: SavedTasks | None = None) -> Results:
        """Run the tasks, but for those that are already `saved`."""
        tasks = self.tasks()
        outcomes = executor.outcomes(tasks, self.sources) if saved is None else self._resume(tasks, executor, saved)
        return collect_results(outcomes, self.provenance())

    def provenance(self) -> dict[str, Any]:
        made = {label: recipe.make_unless_broken() for label, recipe in self.methods.items()}
        return {
            "seed": self.seed,
            "replicates": 1 + max(task.replicate for task in self.tasks()),
            "current": self.current,
            "datasets": [source.provenance() for source in self.sources.values()],
            "methods": {label: method.settings() if method else {} for label, method in made.items()},
            "specs": {label: method.spec for label, method in made.items() if method},
            "typed": {label: recipe.text for label, recipe in self.methods.items()},
            "reductions": {label: _reduction_of(method) for label, method in made.items() if method},
            "names": dict(self.names),
            "summaries": {label: about for label, recipe in self.methods.items() if (about := recipe.about)},
            "controls": [label for label, method in made.items() if method and method.is_control],
            "residuals": [label for label, method in made.items() if method and method.residual],
            "metrics": {choice.label: choice.provenance() for choice in self.metrics},
            **circumstances(self.command),
        }

    def _tasks_on(self, name: str, source: Source) -> Iterator[Task]:
        left_out = set() if source.has_truth else self.only_with_truth
        metrics = [choice for choice in self.metrics if choice.label not in left_out]
        if source.labels is None:
            metrics = [choice for choice in metrics if not choice.needs("labels")]
        if source.known is None:
            metrics = [choice for choice in metrics if not choice.needs("known")]
        for (replicate, origin), choices in self._rounds(source, metrics).items():
            for sample in [None, *source.sample_names]:
                methods = self.methods if sample is None else self.methods_within_sample
                # A metric that splits gives each sample's score itself.
                wanted = [choice for choice in choices if sample is None or not choice.splits]
                for label, method in methods.items():
                    if label in left_out or not wanted:
                        continue
                    yield Task(
                        dataset=name,
                        sample=sample,
                        origin=origin,
                        replicate=replicate,
                        label=label,
                        method=method,
                        metrics=wanted,
                        seed=self.seed,
                    )

    def _rounds(self, source: Source, metrics: list[MetricChoice]) -> dict[tuple[int, str], list[MetricChoice]]:
        """The metrics to measure on each replicate, which is known by its number and its origin."""
        rounds = defaultdict(list)
        for choice in metrics:
            for replicate in self._replicates_of(choice, source):
                rounds[replicate, source.origin(replicate, choice.splits)].append(choice)
        return dict(sorted(rounds.items(), key=lambda item: item[0]))

    def _replicates_of(self, choice: MetricChoice, source: Source) -> set[int]:
        if self.replicates is not None:
            return set(range(self.replicates))
        if not choice.splits:
            return {0}
        if choice.label in self.measured_once:
            return {source.repeats[0]}
        if choice.needs("known"):  # whose score on the counts as they are is worth having too
            return {0, *source.repeats}
        return set(source.repeats)

    def _resume(self, tasks: list[Task], executor: Executor, saved: SavedTasks) -> list[Outcome]:
        """Each task's outcome: the saved one, or else a new one, which is saved as it comes."""
        earlier = [saved.get(task) for task in tasks]
        left = [task for task, outcome in zip(tasks, earlier, strict=True) if outcome is None]
        n_finished = len(tasks) - len(left)
        if n_finished:
            log.warning("%d of the %d tasks were finished earlier, and are not run again", n_finished, len(tasks))
        new = deque(executor.outcomes(left, self.sources, on_finish=saved.put))
        outcomes = []
        for outcome in earlier:
            outcomes.append(new.popleft() if outcome is None else outcome)
        return outcomes


def _reduction_of(method: Method) -> dict[str, object]:
    return {"genes": method.pipeline_genes, "by": method.ranks_genes_by, "components": method.pipeline_components}


def _as_list(given: object, kind: str) -> list[object]:
    """From text with commas, a list, or a single object."""
    items: list[object]
    if isinstance(given, str):
        items = list(specs.split(given))
    elif isinstance(given, list | tuple):
        items = list(given)
    else:
        items = [given]
    if not items:
        raise InputError(f"give at least one {kind}")
    return items


def _recipes_by_label(methods: object) -> dict[str, Recipe]:
    by_label = methods if isinstance(methods, Mapping) else _labelled(_distinct_methods(methods))
    if not by_label:
        raise InputError("give at least one method")
    recipes = {str(label): Recipe.of(method) for label, method in by_label.items()}
    for recipe in recipes.values():
        recipe.make_unless_broken()  # refuses bad parameters; a broken plug-in's tasks will fail, and the others go on
    return recipes


def _find_or_add_current(recipes: dict[str, Recipe], current: str | None) -> str | None:
    """Its label. A current pipeline that was named joins the methods; the default one counts only if it is there."""
    if current is not None:
        if not isinstance(current, str) or not current.strip():
            raise InputError(f"`current=` takes a spec, or the name of one of the methods, not {current!r}")
        current = current.strip()
    if current in recipes:
        return current
    wanted = Recipe.of(current or DEFAULT_CURRENT)
    for label, recipe in recipes.items():
        if recipe.is_built_in and wanted.is_built_in and recipe.make().spec == wanted.make().spec:
            return label
    if current is None:
        return None
    wanted.make_unless_broken()  # refuses bad parameters
    recipes[current] = wanted
    return current


def _without_known(choices: list[MetricChoice], is_default: bool) -> list[MetricChoice]:
    needing = [choice.label for choice in choices if choice.needs("known")]
    if needing and not is_default:
        raise InputError(f"{needing[0]} needs truth from outside the RNA counts: name its column with `truth=`")
    return [choice for choice in choices if choice.label not in needing]


def _distinct_methods(given: object) -> list[object]:
    """Specs and objects, with grids and the word `default` expanded, and each only once."""
    methods = []
    for item in _as_list(given, "method"):
        for method in specs.parse_grids(DEFAULT_METHODS if item == "default" else [item]):
            if method not in methods:
                methods.append(method)
    return methods


def _labelled(methods: list[object]) -> dict[str, object]:
    """Specs get their labels first, so that a function called log1p cannot take the built-in method's."""
    of_specs = [position for position, method in enumerate(methods) if isinstance(method, Spec)]
    of_objects = [position for position in range(len(methods)) if position not in of_specs]
    specs_first = of_specs + of_objects
    labels = distinct(method_label(methods[position]) for position in specs_first)
    label_at = dict(zip(specs_first, labels, strict=True))
    return {label_at[position]: method for position, method in enumerate(methods)}


def _with_per_sample(recipes: dict[str, Recipe], column: str | None) -> dict[str, Recipe]:
    """Each method, followed by itself fitted to each sample."""
    if column is None:
        return recipes
    arguments = {} if column == SAMPLE else {"column": specs.quoted(str(column))}
    step = specs.spell("per_sample", arguments)
    methods = {}
    for label, recipe in recipes.items():
        methods[label] = recipe
        with suppress(InputError):  # it is broken, or already takes account of samples
            per_sample = recipe.then(step)
            if per_sample.make().spec != recipe.make().spec:
                methods.setdefault(f"{label}+{step}", per_sample)
    return methods


def _sources_by_name(data: object, labels: str | None, truth: str | None, reading: Reading) -> dict[str, Source]:
    if isinstance(data, Mapping) and not reading.merge:
        sources = [open_source(item, labels, truth, reading) for item in items_of(data)]
        names = distinct(map(str, data))
    else:
        sources = []
        for item in _with_grids_expanded([data] if reading.merge else items_of(data)):
            if _is_truth_suite(item):
                if labels or truth or reading != Reading(seed=reading.seed):
                    raise InputError(f"the tasks of {SUITE_NAME} are fixed, so no option on data or labels applies")
                sources += available_tasks(reading.seed).values()
            else:
                sources.append(open_source(item, labels, truth, reading))
        names = distinct(source.name for source in sources)
    for source, name in zip(sources, names, strict=True):
        source.name = name
    return dict(zip(names, sources, strict=True))


def available_tasks(seed: int, folder: PathLike | None = None, names: Sequence[str] = ()) -> dict[str, Observed]:
    """Of the suite `known_truth`, by default all. One that was not named is left out if its data cannot be had."""
    if names:
        return {name.lower(): open_task(named("task", name, truth_tasks()), seed, folder) for name in names}
    sources = {}
    reasons: dict[str, str] = {}
    for name, task in truth_tasks().items():
        if task.data in reasons:
            continue
        try:
            sources[name] = open_task(task, seed, folder)
        except InputError as error:
            reasons[task.data] = str(error)
            log.warning("Leaving out the tasks on %s: %s", task.data, error)
    if all(truth_tasks()[name].is_simulated for name in sources):
        raise InputError(f"none of the real data of {SUITE_NAME} can be had: {next(iter(reasons.values()))}")
    return sources


def _is_truth_suite(item: object) -> bool:
    return isinstance(item, str) and item.lower() == SUITE_NAME and not holds_counts(item)


def _with_grids_expanded(items: list[object]) -> list[object]:
    """Only text that names code is a spec: any other is a path, or the name of a public data set."""
    expanded: list[object] = []
    for item in items:
        if isinstance(item, str) and not _is_truth_suite(item) and is_made(item):
            expanded.extend(specs.grid(item))
        else:
            expanded.append(item)
    return expanded
