PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# The variable names a folder of real PDFs; tests that need it say so when it is unset.
export OUTLADE_PDF_CORPUS ?= $(abspath $(wildcard ../shared/corpus/pdf))

.PHONY: demo test lint bench chaos release-check tools constraints

demo: .venv/.product
	$(BIN)/outlade demo

# Tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile the source.
test: .venv/.dev tools
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	scripts/install-tools.sh bench
	$(BIN)/python -m bench $(ARGS)

chaos: .venv/.dev tools
	$(BIN)/python -m tests.chaos $(ARGS)

# CI=true turns a missing corpus or tool into a failure.
release-check: .venv/.dev tools
	CI=true $(BIN)/pytest tests/casefile/test_corpus.py
	$(BIN)/python -m bench.budgets

tools:
	scripts/install-tools.sh

# Pins what is installed now. Run it after changing a dependency.
constraints: .venv/.bench
	$(BIN)/pip freeze --exclude-editable --exclude uv > constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

EXTRAS.dev := [dev]
EXTRAS.bench := [dev,bench]
.venv/.product .venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python $(BIN)/python \
		--constraint constraints.txt --editable '.$(EXTRAS.$*)'
	touch $@
