PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
DATA ?= ../shared/data

.PHONY: run test suite validation paper

run: $(VENV)/.installed
	$(VENV)/bin/vstbench run

test: $(VENV)/.installed-dev
	$(VENV)/bin/pytest -n 2 --dist worksteal

suite: $(VENV)/.installed
	$(VENV)/bin/vstbench run --out results/suite

validation: $(VENV)/.installed
	$(VENV)/bin/vstbench validate --data "$(DATA)" --seed 4 --out results/validation
	$(VENV)/bin/python -m vstbench.validation.track_record results/validation >benchmark/verdict/track_record.json
	$(VENV)/bin/python -m vstbench.validation.calibration

paper: $(VENV)/.installed
	$(VENV)/bin/vstbench reproduce --data "$(DATA)" --out results/reproduction
	mkdir -p paper/manuscript/figures
	cp results/reproduction/manuscript.md paper/manuscript
	cp results/reproduction/figures/*.png paper/manuscript/figures

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(VENV)/bin/pip install --quiet --editable '.[dev]'
	touch $@
