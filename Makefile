# Needs only Python 3.14+ and make. Choose an interpreter with `make PYTHON=python3.15 ...`.
VENV ?= .venv
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := $(VENV)/Scripts
else
PINNED := python$(shell cat .python-version)
# Run it, because pyenv puts a shim on PATH even for a version that it cannot start.
HAS_PINNED := $(filter started,$(shell $(PINNED) -c "print('started')" 2>/dev/null))
PYTHON ?= $(if $(HAS_PINNED),$(PINNED),python3)
BIN := $(VENV)/bin
endif
PY := "$(BIN)/python"

# An environment is made afresh if its Python is gone, too old, without pip, or not the one chosen.
# PYTHON chooses one, and so does .python-version once that version is installed.
VERSION := -c "import sys; print(sys.version_info >= (3, 14) and 'python-%d.%d' % sys.version_info[:2])"
ifneq ($(wildcard $(VENV)/pyvenv.cfg),)
FOUND := $(filter python-%,$(shell $(PY) -c "import pip" 2>&1 && $(PY) $(VERSION)))
endif
IS_CHOSEN := $(or $(HAS_PINNED),$(filter-out file,$(origin PYTHON)))
CHOSEN := $(if $(IS_CHOSEN),$(shell $(PYTHON) $(VERSION)),$(FOUND))

.PHONY: run test lint bench ablation afresh

# Train an agent and watch it play. Pass options to `train` with ARGS="--seconds 30".
run: $(VENV)/run.ready
	$(PY) -m pacnet train $(ARGS)
	$(PY) -m pacnet play --or-save runs/play.gif --force

test: $(VENV)/dev.ready
	$(PY) -m pytest $(ARGS)

lint: $(VENV)/dev.ready
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy --strict pacnet
	"$(BIN)/lint-imports" --no-cache

bench: $(VENV)/dev.ready
	$(PY) benchmarks/peers.py
	$(subst $(VENV),.venv-peers,$(PY)) -m benchmarks.grow
	$(PY) -m benchmarks.features
	$(PY) benchmarks/frame.py
	$(PY) benchmarks/cluster.py

ablation: $(VENV)/run.ready
	$(PY) -m benchmarks.ablation

$(VENV)/pyvenv.cfg: $(if $(filter $(CHOSEN),$(FOUND)),,afresh)
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 14) and 'pacnet needs Python 3.14 or later, and this is %d.%d: try make PYTHON=python3.14 $(MAKECMDGOALS)' % sys.version_info[:2] or 0)"
	$(PYTHON) -m venv $(if $(wildcard $@),--clear) "$(VENV)"

$(VENV)/run.ready: pyproject.toml $(VENV)/pyvenv.cfg
	$(PY) -m pip install --quiet -e .
	$(PY) -c "open('$@', 'w')"

$(VENV)/dev.ready: pyproject.toml $(VENV)/pyvenv.cfg
	$(PY) -m pip install --quiet -e ".[dev]"
	$(PY) -c "open('$@', 'w')"
