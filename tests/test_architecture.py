"""Imports go one way: between the folders, between the stages of a run, and between any two files."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import vstbench as vb

ROOT = Path(__file__).parents[1]
FOLDERS = ("datasets", "methods", "simulations", "benchmark", "paper")
#: Each part of the package may import those before it, and none after it.
ORDER = [
    "datasets",
    "methods",
    "simulations",
    "metrics",
    "catalogue",
    "testing",
    "results",
    "analysing",
    "running",
    "verdict",
    "figures",
    "reporting",
    "applying",
    "api",
    "validation",
    "speed",
    "paper",
    "cli",
    "__main__",
]
#: Besides, these may not import each other's kind at all.
FORBIDDEN = {("simulations", "methods")}


def module_of(file):
    parts = ["vstbench", *file.relative_to(ROOT).with_suffix("").parts]
    return ".".join(part for part in parts if part not in ("benchmark", "__init__"))


FILES = {module_of(file): file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")}


def imported_names(file):
    """At any depth: also inside functions, and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_modules(file):
    for name in imported_names(file):
        assert name.partition(".")[0] not in FOLDERS, f"{file} imports a bare folder, {name}"
        if name.partition(".")[0] == "vstbench":
            yield name if name in FILES else name.rpartition(".")[0]


IMPORTS = {module: set(imported_modules(file)) for module, file in FILES.items()}


def part_of(module):
    return module.split(".")[1] if "." in module else None


def test_no_file_imports_a_file_that_imports_it():
    assert len(IMPORTS) > 200
    try:
        TopologicalSorter(IMPORTS).prepare()
    except CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def test_no_stage_imports_a_later_one():
    backwards = []
    for module, imports in IMPORTS.items():
        for imported in imports:
            importer, target = part_of(module), part_of(imported)
            if importer and target and (ORDER.index(target) > ORDER.index(importer) or (importer, target) in FORBIDDEN):
                backwards.append(f"{module} imports {imported}")
    assert backwards == []


def test_the_paper_uses_only_the_public_api():
    imported = set().union(*(imports for module, imports in IMPORTS.items() if part_of(module) == "paper"))
    assert {module for module in imported if part_of(module) != "paper"} == {"vstbench", "vstbench.figures"}


def test_the_layers_below_the_api_do_not_reach_up_to_it():
    users = {part_of(module) for module, imports in IMPORTS.items() if "vstbench" in imports}
    assert users <= {"validation", "speed", "paper"}  # the calibration and the benchmark act as users


def test_importing_loads_nothing_heavy():
    script = "import sys, vstbench.cli.main; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_no_module_shadows_a_public_name():
    names = set(vb.__all__) - {"figures"}
    assert not {path.stem for path in (ROOT / "benchmark").iterdir()} & names
    assert all(callable(getattr(vb, name)) for name in names)
