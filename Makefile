PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: run ui test lint quality bench lock

run: .venv/product
	$(BIN)/designgap run

ui: .venv/product
	$(BIN)/designgap ui

# The tests' studies are too small to gain from threads, so whole files run side by side instead.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quality: .venv/product
	$(BIN)/python -m benchmarks.quality

bench: .venv/product
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.training --peers
	$(BIN)/python -m benchmarks.totals
	$(BIN)/python -m benchmarks.tasks
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.orchestration

# After upgrading packages in .venv. torch loses its build tag and its CUDA libraries, so that each platform gets its own.
lock:
	$(BIN)/python -m pip freeze --exclude-editable | sed -E 's/\+.*//; /^(cuda-|nvidia-|triton=)/d' > requirements.lock

.venv/product: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/development: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[celery,dev]'
	touch $@ .venv/product
