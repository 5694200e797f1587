PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo quick test-io test-lab test lint test-matrix test-advice test-image faults bench pins

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "stepwatch needs Python 3.11 or newer. Try: make PYTHON=python3.12 ...")'
	@echo "Setting up .venv ..."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt --editable '.[dev]'
	@touch $@

demo: setup
	@$(BIN)/python -m tests.demo

quick: setup
	$(BIN)/pytest -q -m "not io and not lab"

test-io: setup
	$(BIN)/pytest -m "io and not lab"

test-lab: setup
	$(BIN)/pytest -m lab

# One worker has the lab, and mostly waits for it. Argo CD has races of its own on a busy machine, so tests that
# failed are printed, and then run once more with the machine to themselves.
test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadgroup || { [ $$? = 1 ] && $(BIN)/pytest --last-failed; }

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-matrix: setup
	$(BIN)/pytest -m matrix

test-advice: setup
	$(BIN)/pytest -m advice

# The test installs and deletes things, so its cluster must be named on the command line, never by the environment.
test-image: KUBECONFIG =
test-image: setup
	$(BIN)/python -m tests.image --kubeconfig "$(KUBECONFIG)" --registry "$(REGISTRY)" --base "$(BASE)" $(OPTIONS)

faults: setup
	$(BIN)/python -m tests.faults

bench: setup
	$(BIN)/python -m tests.bench

# Needs uv.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate --no-header --output-file requirements.txt pyproject.toml
