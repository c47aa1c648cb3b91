# `make demo`, `make test` and `make lint` each make the environment that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint floors

demo: .venv/.base
	$(BIN)/fsconstraints demo

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests, on the oldest release of each dependency that pyproject.toml allows.
# `make floors TESTS=tests/io` runs only some.
FLOORS := .venv/floors
floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	sed -n '/^dependencies/,/^rl /s/^[^"]*"\([a-z0-9.-]*\)[][a-z,]*>=\([0-9a-z.]*\).*/\1==\2/p' pyproject.toml > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet -c $(FLOORS)/floors.txt -e '.[test,rl]'
	$(FLOORS)/bin/python -m pytest $(TESTS)

.venv/.made:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.base: pyproject.toml constraints.txt | .venv/.made
	@echo "Installing into .venv. The first time, this takes a minute or two."
	$(INSTALL) -e .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.base
	$(INSTALL) -e '.[$*,rl]'
	@touch $@
