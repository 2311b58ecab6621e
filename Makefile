PYTHON ?= python3
VENV ?= .venv

.PHONY: run test

run: $(VENV)/.installed
	$(VENV)/bin/vstbench run

test: $(VENV)/.installed-dev
	$(VENV)/bin/pytest -n 2

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(VENV)/bin/pip install --quiet --editable '.[dev]'
	touch $@
