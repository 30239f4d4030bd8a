PYTHON ?= python3
BIN := .venv/bin
ARGS ?= demo

.PHONY: run test lint bench torture

run: .venv/run-ready
	@$(BIN)/playfilo $(ARGS)

test: .venv/dev-ready
	$(BIN)/pytest -q -n auto

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run-ready: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e . >&2
	@touch $@

.venv/dev-ready: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ .venv/run-ready
