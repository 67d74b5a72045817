PYTHON ?= python3
VENV ?= .venv
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
# More than two cores' worth, since the tests of servers and the operator mostly wait.
WORKERS ?= 3

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-cluster lint generate bench

# Train a simulated fleet and serve it.
demo: $(VENV)/.run
	$(BIN)/tagwatch demo

# Everything but real pods. It needs no root.
test: $(VENV)/.dev
	$(BIN)/python -m pytest --ignore=tests/cluster --numprocesses=$(WORKERS) --dist=loadfile $(PYTEST_ARGS)

# Real pods: on a one-node cluster of its own (as root), or on KUBE_CONTEXT with IMAGE. See docs/testing.md.
test-cluster: $(VENV)/.dev
	PYTHON=$(abspath $(BIN))/python KUBE_CONTEXT="$(KUBE_CONTEXT)" IMAGE="$(IMAGE)" \
	    tests/cluster/run.sh -m pytest tests/cluster $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The CRDs, the chart's copy of them and docs/fields.md.
generate: $(VENV)/.run
	$(BIN)/python -m tagwatch_operator.generate

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

# On Linux, PyPI's torch is a CUDA build of several GB. A wheel on pip's own find-links comes first.
$(VENV)/.torch: constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tagwatch needs Python 3.11 or newer; try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) --no-deps --no-index torch 2>/dev/null || $(PIP) --no-deps --index-url $(TORCH_INDEX) torch
	@touch $@

$(VENV)/.run: $(VENV)/.torch pyproject.toml
	$(PIP) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.torch pyproject.toml
	$(PIP) --editable '.[dev]'
	@touch $@ $(VENV)/.run

$(VENV)/.bench: $(VENV)/.dev
	$(PIP) --editable '.[dev,bench]'
	@touch $@
