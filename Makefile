PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint pins cheats

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: $(INSTALLED)
	@$(BIN)/nextleg demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto -q

# Needs node and npm. See docs/cheats.md.
cheats: $(INSTALLED)
	@$(BIN)/python -m nextleg.evals.cheats --jobs $$(getconf _NPROCESSORS_ONLN)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Writes versions only: no index address, no hashes.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.txt
