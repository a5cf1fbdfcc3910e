PYTHON ?= python3
BIN := .venv/bin
PYTEST = $(BIN)/pytest -q --numprocesses logical --dist worksteal

.PHONY: demo test test-bounds lint bench bench-plot

demo: .venv/with-core
	@cat sample_db/demo.sql
	@$(BIN)/basketry --sample -f sample_db/demo.sql

test: .venv/with-test
	$(BIN)/python -m compileall -q service  # for the many processes that the tests start
	$(PYTEST)

# The kernels, with every index checked, and as compiled for a processor without vector extensions.
test-bounds: .venv/with-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(PYTEST) \
		$(patsubst %,tests/mining/test_%.py,kernels deep_searches large_inputs papers rules targets)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# For example: make bench ARGS="single --data ~/fimi"
bench: .venv/with-bench $(if $(filter cluster,$(ARGS)),.venv/with-spark)
	$(BIN)/python -m benchmarks $(ARGS)

bench-plot: .venv/with-bench
	$(BIN)/python -m benchmarks.plots

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q service
	@touch $@

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
