PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TEST_WORKERS ?= 2
PYTEST = $(BIN)/pytest -n $(TEST_WORKERS)
AXE := tests/browser/node_modules/axe-core

OLDEST_PYTHON := 3.15
CHECK_VERSION := import sys; sys.exit(sys.version_info < tuple(map(int, "$(OLDEST_PYTHON)".split("."))))
# Empty if the environment is missing, or its Python is too old or is gone.
VENV_WORKS := $(shell $(BIN)/python -c '$(CHECK_VERSION)' 2>/dev/null && echo yes)
# An environment that uv made has no pip.
PIP_INSTALL := { $(BIN)/python -c 'import pip' 2>/dev/null || $(BIN)/python -m ensurepip --default-pip; } \
	&& $(BIN)/python -m pip install --quiet

.PHONY: run test test-all test-browser test-scripts check bench bench-class new-venv

run: $(VENV)/.app
	$(BIN)/python -m pages.entry.command

test: $(VENV)/.dev
	$(PYTEST) --ignore=tests/browser

# A third process fills the time in which the others wait for a page.
test-browser: TEST_WORKERS = 3
test-browser: $(VENV)/.dev $(AXE)
	$(PYTEST) tests/browser

check: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# These three install PyTorch.
test-all: $(VENV)/.torch $(AXE)
	EXHAUSTIVE_TESTS=1 $(PYTEST) -m 'not install'

test-scripts: $(VENV)/.torch
	$(PYTEST) --dist=worksteal -m peers

bench: $(VENV)/.jax
	$(BIN)/python -m benchmarks.engine_speed
	$(BIN)/python -m benchmarks.server_speed
	$(BIN)/python -m benchmarks.reading_memory
	$(BIN)/python -m benchmarks.browser_speed
	$(BIN)/python -m benchmarks.sweep_speed
	$(BIN)/python -m benchmarks.export_speed

bench-class: $(VENV)/.dev
	$(BIN)/python -m benchmarks.guided_load
	$(BIN)/python -m benchmarks.guided_load --cores 1
	$(BIN)/python -m benchmarks.class_load
	$(BIN)/python -m benchmarks.crowds

$(AXE): tests/browser/package.json
	npm install --prefix $(<D) --no-package-lock --no-audit --no-fund
	touch $@

# Only a folder that is marked as an environment is emptied, in case VENV names something else.
new-venv:
	$(if $(wildcard $(VENV)/Scripts),$(error $(VENV) is a Windows environment. Name another, as in: make run VENV=.venv-make))
	@$(PYTHON) -c '$(CHECK_VERSION)' 2>/dev/null || { \
		echo "Descent Lab needs Python $(OLDEST_PYTHON) or later. $(PYTHON) --version says: $$($(PYTHON) --version 2>&1)"; \
		echo "Install a newer Python, and name it, as in: make run PYTHON=python$(OLDEST_PYTHON)"; \
		exit 1; } >&2
	$(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)

$(VENV)/.app: requirements.txt $(if $(VENV_WORKS),,new-venv)
	$(PIP_INSTALL) -r requirements.txt
	touch $@

$(VENV)/.dev $(VENV)/.torch $(VENV)/.jax: $(VENV)/.%: $(VENV)/.app pyproject.toml
	$(PIP_INSTALL) --group $*
	touch $@
