PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests mostly wait for other processes, so more workers than cores is quicker.
PYTEST := $(BIN)/pytest -q -n 4 --dist worksteal

.PHONY: demo lint test test-all soak bench

$(VENV)/.base: setup.cfg setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check -e .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install -q --disable-pip-version-check -e '.[dev]'
	touch $@

$(VENV)/.engines: $(VENV)/.dev
	$(BIN)/pip install -q --disable-pip-version-check -e '.[spark,dask]'
	touch $@

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m 'not slow and not soak'

test-all: $(VENV)/.engines
	$(BIN)/pytest -q -n 2 -m 'slow and not soak'

soak: $(VENV)/.dev
	$(BIN)/pytest -q -s -m soak
