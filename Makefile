PYTHON ?= python3
BIN := .venv/bin
ARGS ?= demo

.PHONY: run quick test test-openclaw lint bench eval torture

run: .venv/run-ready
	@$(BIN)/playfilo $(ARGS)

quick: .venv/dev-ready
	$(BIN)/pytest -q -n 2 --dist loadfile --quick

test: .venv/dev-ready
	$(BIN)/pytest -q -n 3 --dist worksteal

test-openclaw: .venv/dev-ready
	bash .ci/install-openclaw
	PLAYFILO_TEST_OPENCLAW=1 $(BIN)/pytest -q --timeout 900 -k openclaw tests/hosts/openclaw/test_real.py tests/guarantees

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

bench: .venv/dev-ready .tools/baselines/bin/tau
	bash .ci/install-pi
	$(BIN)/python -m bench $(ONLY)

eval: .venv/run-ready
	@$(BIN)/python -m evaluation --model "$(MODEL)" $(EVAL)

torture: .venv/dev-ready
	$(BIN)/python -m tests.torture

# What the benchmarks compare with. tau needs Python 3.12.
.tools/baselines/bin/tau:
	micromamba create -y -q -p "$(CURDIR)/.tools/baselines" -c conda-forge python=3.12 pip ripgrep
	.tools/baselines/bin/python -m pip install -q tau-ai langgraph langgraph-checkpoint-sqlite
