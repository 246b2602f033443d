PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks verifier

demo: .venv/demo
	$(BIN)/python examples/support_bot.py $(ARGS)

test: .venv/dev
	$(BIN)/pytest $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the peers. The docs give each benchmark's command beside its figures.
benchmarks: .venv/dev .venv/benchmarks

# Rebuilds the weights that ship in the wheel.
verifier: .venv/training
	$(BIN)/python -m training $(ARGS)

# Each of these files records that its dependency group is installed.
.venv/dev: EXTRAS := all
.venv/demo .venv/benchmarks: EXTRAS := langchain
.venv/training: EXTRAS := sentence-transformers
.venv/dev .venv/demo .venv/benchmarks .venv/training: pyproject.toml | .venv/pip
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]" --group $(@F)
	touch $@

.venv/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	touch $@
