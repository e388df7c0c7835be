# Every target sets up what it needs. Pass options with ARGS, as in: make bench ARGS="--events 200000"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
PIP := $(BIN)/pip install -q --disable-pip-version-check

# Tests with servers spend most of their time waiting, so more of them run at once than there are cores.
JOBS ?= 3
PYTEST := $(BIN)/python -m pytest --dist worksteal

.PHONY: demo check test lint live chaos bench servers kernels constraints

demo: $(INSTALLED)
	@$(BIN)/python -m deploy.demo $(ARGS)

check: lint kernels
	$(PYTEST) -n auto tests/unit tests/acceptance $(ARGS)

test: servers kernels
	-$(BIN)/python -m deploy.local chromium
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -q tests/unit/engine tests/unit/likes
	$(PYTEST) -n $(JOBS) --one-broker $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

live: servers
	@exec $(BIN)/python -m deploy.live $(ARGS)

chaos: servers
	STREAMPROC_TEST_FAULTS=200 $(BIN)/python -m pytest -m chaos $(ARGS)

bench: servers
	$(BIN)/python -m benchmarks $(ARGS)

servers: $(INSTALLED)
	@$(BIN)/python -m deploy.local

# Compiles once what every process of the tests would otherwise compile for itself.
kernels: $(INSTALLED)
	@$(BIN)/python -c 'from streamproc.engine import compile_kernels; compile_kernels(); compile_kernels(likes=True)'

constraints: $(INSTALLED)
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP) -c constraints.txt -e ".[dev]"
	@touch $@
