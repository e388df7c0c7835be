# Every target sets up what it needs. Pass options with ARGS, as in: make bench ARGS="--events 200000"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
PIP := $(BIN)/pip install -q --disable-pip-version-check

.PHONY: demo test lint live chaos bench servers constraints

demo: $(INSTALLED)
	@$(BIN)/python -m deploy.demo $(ARGS)

test: servers
	-$(BIN)/python -m deploy.local chromium
	$(BIN)/python -m pytest $(ARGS)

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

constraints: $(INSTALLED)
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP) -c constraints.txt -e ".[dev]"
	@touch $@
