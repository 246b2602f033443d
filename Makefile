PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint benchmarks verifier

demo: .venv/demo
	$(BIN)/python examples/support_bot.py $(ARGS)

# A request waits only briefly for models, so the first tests would miss while they download.
WARM_UP := -c "from semcache_integrations import SemanticCache; SemanticCache().warm_up()"

test: .venv/dev
	$(BIN)/python $(WARM_UP)
	$(BIN)/pytest $(ARGS)

# The adapters and Redis's clients, at the lowest versions that the extras allow.
# Most of tests/adapters needs today's providers: the old Gemini client speaks only gRPC.
test-lowest: .venv/lowest/installed
	.venv/lowest/bin/python $(WARM_UP)
	.venv/lowest/bin/pytest tests/langchain tests/llamaindex \
		tests/adapters/test_conversation.py tests/adapters/test_tools.py \
		tests/stores/test_redis_failover.py $(ARGS)
	.venv/lowest/bin/pytest tests/adapters/test_replies.py -k "never_finishes and not gemini"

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

# By uv, since pip takes many minutes to find the providers' packages that fit old frameworks.
.venv/lowest/installed: pyproject.toml .venv/dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --editable . --group lowest
	touch $@

.venv/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	touch $@
