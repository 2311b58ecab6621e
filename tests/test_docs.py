import re
from pathlib import Path

import pytest

from vstbench import catalogue
from vstbench.datasets.public import PUBLIC
from vstbench.methods import registry
from vstbench.testing.checking import ALL

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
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
        "data.md": [*catalogue.simulations(), *PUBLIC],
    }
    assert [name for page in names for name in names[page] if f"`{name}`" not in PAGES[page]] == []
