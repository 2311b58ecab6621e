"""The methods that specs and objects stand for."""

import inspect
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sklearn.base import clone

from vstbench.catalogue import plug_ins
from vstbench.catalogue.built_in import named, summary
from vstbench.catalogue.plug_ins import Broken, PlugIn, existing_file
from vstbench.datasets.base import specs
from vstbench.datasets.base.errors import InputError, one_line
from vstbench.datasets.base.parameters import check_arguments
from vstbench.datasets.base.specs import Spec
from vstbench.methods.adapters import Function, Transformer
from vstbench.methods.base import Method
from vstbench.methods.external.command import External
from vstbench.methods.external.r import r_command
from vstbench.methods.genes.scores import FLAVOURS
from vstbench.methods.registry import methods, steps
from vstbench.methods.steps.base import Step
from vstbench.methods.steps.components import Components
from vstbench.methods.steps.samples import PerSample, per_sample

#: Those of every external method. An R script gets all other parameters.
EXTERNAL_PARAMETERS = ("timeout", "seed")


@dataclass(frozen=True)
class RecipeStep:
    """A step that has been looked up, with arguments that have been checked."""

    kind: type[Step]
    arguments: dict[str, Any]
    #: The method by which it ranks genes, if its argument `by` names one.
    ranker: Recipe | None = None

    def follow(self, method: Method) -> Method:
        """+pca stays last, since its filter of genes comes before all else; a second one replaces it."""
        if isinstance(method, Components):
            followed = self.follow(method.base)
            return followed if self.kind is Components else method.with_base(followed)
        arguments = dict(self.arguments)
        if self.ranker is not None:
            arguments["by"] = self.ranker.make()
        composed = self.kind(method, **arguments)
        if isinstance(composed, PerSample):
            return per_sample(method, composed.column)
        return composed


@dataclass(frozen=True)
class Recipe:
    """A method as it can be sent to a worker: what it starts from, its parameters, and the steps that follow."""

    #: A class, a plug-in, a `Method`, a function, or an object with `fit` and `transform`.
    start: object
    arguments: dict[str, Any] = field(default_factory=dict)
    steps: tuple[RecipeStep, ...] = ()
    #: What a user would type for it; None if it starts from an object.
    text: str | None = None

    @classmethod
    def of(cls, method: object) -> Recipe:
        """From a spec, as text or parsed, or from anything that a recipe can start from."""
        if isinstance(method, str):
            method = specs.parse(method)
        if isinstance(method, Recipe):
            return method
        if not isinstance(method, Spec):
            return cls(start=method)
        if method.name.lower().endswith(".r"):
            recipe = cls(start=_r_script(method))
        else:
            recipe = cls(start=_find_method(method.name), arguments=method.arguments)
        return replace(recipe, steps=tuple(map(_find_step, method.steps)), text=method.label)

    def then(self, *following: str) -> Recipe:
        """With further steps, each given as its spec."""
        added = [_find_step(specs.parse_step(text)) for text in following]
        text = None if self.text is None else "+".join([self.text, *following])
        return replace(self, steps=(*self.steps, *added), text=text)

    @property
    def is_built_in(self) -> bool:
        """Whether it runs none of a user's code, even to rank genes."""
        starts_built_in = any(self.start is kind for kind in methods().values())
        return starts_built_in and all(step.ranker.is_built_in for step in self.steps if step.ranker is not None)

    @property
    def about(self) -> str:
        """The first paragraph of a plug-in's docstring. A built-in method has its words elsewhere."""
        code = None if self.is_built_in or self.make_unless_broken() is None else plug_ins.loaded(self.start)
        return summary(code) if inspect.isfunction(code) or inspect.isclass(code) else ""

    def make(self) -> Method:
        """A new, unfitted method."""
        method = _as_method(plug_ins.loaded(self.start), self.arguments, _name_for_messages(self.start))
        if isinstance(method, External):
            method.words()  # refuses a missing program before any work
        for step in self.steps:
            method = step.follow(method)
        return method

    def make_unless_broken(self) -> Method | None:
        try:
            return self.make()
        except Broken:
            return None


def make_method(method: object) -> Method:
    """A new, unfitted method from a spec, a `Method`, a function, or an object with `fit` and `transform`."""
    return Recipe.of(method).make()


def method_label(method: object) -> str:
    """A method's name in the tables: its spec, or for an object the spec that it stands for."""
    if isinstance(method, str):
        return method.strip()
    if isinstance(method, Spec):
        return method.label
    made = Recipe.of(method).make_unless_broken()
    if made is not None and made.spec:
        return made.spec
    return getattr(method, "__name__", type(method).__name__)


def _name_for_messages(start: object) -> str:
    return getattr(start, "name", "") or getattr(start, "__name__", type(start).__name__)


def _find_method(name: str) -> type[Method] | PlugIn:
    """A built-in name comes first, so installing a package never changes what it means."""
    aliases = {alias: kind for kind in methods().values() for alias in kind.aliases}
    built_in = methods().get(name.lower()) or aliases.get(name.lower())
    if built_in is not None:
        return built_in
    in_file = plug_ins.in_file(name)
    if in_file is not None:
        return in_file
    known: dict[str, type[Method] | PlugIn] = {**methods(), **plug_ins.installed("methods")}
    return named("method", name, known)


def _find_step(spec: Spec) -> RecipeStep:
    kind = named("step", spec.name, steps())
    check_arguments(f"+{kind.step}", kind, spec.arguments, skip=1)
    if spec.arguments.get("by") is None:
        return RecipeStep(kind, spec.arguments)
    by = str(spec.arguments["by"])
    if by.lower() in FLAVOURS:
        return RecipeStep(kind, spec.arguments | {"by": by.lower()})
    return RecipeStep(kind, spec.arguments, ranker=Recipe.of(by))


def _r_script(spec: Spec) -> Method:
    for_external = {key: value for key, value in spec.arguments.items() if key in EXTERNAL_PARAMETERS}
    for_script = {key: value for key, value in spec.arguments.items() if key not in EXTERNAL_PARAMETERS}
    command = r_command(existing_file(spec.name), for_script)
    return _as_method(External, {"command": command, **for_external}, spec.name)


def _as_method(code: object, arguments: dict[str, Any], name: str) -> Method:
    if inspect.isclass(code):
        code = _instantiate(code, arguments, name)
        arguments = {}
    if isinstance(code, Method):
        check_arguments(name, type(code), code.get_params(deep=False) | arguments)
        return clone(code).set_params(**arguments)
    if hasattr(code, "fit") and hasattr(code, "transform"):
        check_arguments(name, lambda: None, arguments)  # an object that is already made takes none
        return Transformer(code)
    if not callable(code):
        raise InputError(f"a method is a spec, a function or an object with fit and transform, not {code!r}")
    if not arguments:
        return Function(code)
    check_arguments(name, code, arguments, skip=1)
    return Function(partial(code, **arguments))


def _instantiate(kind: type, arguments: dict[str, Any], name: str) -> object:
    check_arguments(name, kind, arguments)
    try:
        return kind(**arguments)
    except Exception as error:
        raise Broken(f"{name} cannot be made ({one_line(error)})") from error
