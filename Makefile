# Each command first sets up what it needs in a virtual environment, .venv.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
FLOORS := .venv-floors
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --editable

# The tests start many processes, which would each compile every library anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-floors lint docs

demo: .venv/base
	$(BIN)/python -m gsjax.main --config=configs/digits.py

test: .venv/dev
	$(BIN)/python -m pytest -q -n 2 --dist=worksteal

# The same, with the lowest version that pyproject.toml allows of each of gsjax's own dependencies.
test-floors: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python $(FLOORS) --editable '.[dev]'
	$(FLOORS)/bin/python -m pytest -q -n 2 --dist=worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck -x launch/* .ci/run

docs: .venv/dev
	$(BIN)/mkdocs build --strict --quiet

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/base: pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) '.[dev,download]'
	touch $@
