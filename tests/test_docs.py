import re
from pathlib import Path

import pytest

from vstbench import catalogue, figures
from vstbench.datasets.reading.public import PUBLIC
from vstbench.methods import registry
from vstbench.paper import sources
from vstbench.paper.data import ROLES
from vstbench.reporting import page
from vstbench.testing.checking import ALL
from vstbench.verdict.purposes import DECIDING

ROOT = Path(__file__).parents[1]
PAGES = {file.name: file.read_text("utf-8") for file in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLES = [(name, code) for name, text in PAGES.items() for code in re.findall(r"```python\n(.*?)```", text, re.S)]


@pytest.mark.parametrize("code", [code for _, code in EXAMPLES], ids=[name for name, _ in EXAMPLES])
def test_the_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert "scores" not in names or "failed" not in set(names["scores"]["status"])


def test_every_name_is_documented():
    names = {
        "methods.md": [
            *(set(registry.methods()) - set(catalogue.CONTROLS)),
            *(f"+{name}" for name in registry.steps()),
        ],
        "metrics.md": [*catalogue.metrics(), *catalogue.CONTROLS],
        "checks.md": ALL,
        "verdict.md": DECIDING,
        "figures.md": [draw.__name__ for draw in (*page.OF_SCORES, *page.OF_VALUES, figures.switch)],
        "reproduction.md": [*sources.every(), *ROLES],
        "data.md": [*catalogue.simulations(), *PUBLIC],
    }
    assert [name for file in names for name in names[file] if f"`{name}`" not in PAGES[file]] == []
