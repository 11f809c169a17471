PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
RUNNABLE := .venv/runnable
INSTALLED := .venv/installed
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

.PHONY: install demo test test-all test-install crashes bench lint docs pins cheats cheats-old-pytest

install: $(INSTALLED)

# nextleg alone. The demo imports a small part of its dependencies, so they are compiled as they are used.
$(RUNNABLE): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP) --no-compile --constraint requirements.txt --editable .
	touch $@

# With every extra and development tool.
$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP) --requirement requirements.txt
	$(PIP) --no-deps --editable .
	touch $(RUNNABLE) $@

demo: $(RUNNABLE)
	@$(BIN)/nextleg demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto -q -m "not (slow or programs or cluster)"

test-all: test
	$(BIN)/pytest -n auto -q -m "slow and not (programs or cluster)"

RUNNERS := jest@30.5.2 mocha@12.0.3 pnpm@10.34.10 vitest@3.2.7 yarn@1.22.22
test-all cheats: export PATH := $(CURDIR)/.tools/runners/node_modules/.bin:$(PATH)

.tools/runners/installed: Makefile
	npm install --prefix .tools/runners --no-save --no-package-lock --no-audit --no-fund $(RUNNERS)
	touch $@

# Needs npm, go, cargo, Maven and Gradle. See docs/cheats.md.
cheats: $(INSTALLED) .tools/runners/installed
	@$(BIN)/python -m nextleg.evals.cheats --jobs $$(getconf _NPROCESSORS_ONLN)

# Users' projects pin runners of their own, and the hooks that report on them must work there too.
cheats-old-pytest: $(INSTALLED)
	$(PYTHON) -m venv .tools/old-pytest
	.tools/old-pytest/bin/python -m pip install --quiet pytest==8.3.5 pluggy==1.5.0
	CHEATS_PYTHON=.tools/old-pytest/bin/python $(BIN)/python -m nextleg.evals.cheats --only pytest --jobs 2

test-install:
	.ci/test-install

crashes: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -c "import sys, support.crashes as c; sys.exit(c.main())"

bench: $(INSTALLED)
	$(BIN)/python -m nextleg.evals.bench.overhead $(PARTS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

# Needs uv. Writes versions only: no index address, no hashes.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.txt

PROGRAMS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0

.tools/programs: Makefile
	npm install --prefix .tools --no-save --no-package-lock --no-audit --no-fund $(PROGRAMS)
	touch $@

# Needs Linux, npm and bubblewrap. The programs get no network, none of your variables and an empty home.
.PHONY: test-programs
test-programs: $(INSTALLED) .tools/programs
	mkdir -p .tools/home
	bwrap --bind / / --dev /dev --unshare-net env -i HOME="$(CURDIR)/.tools/home" CI=1 \
		PATH="$(CURDIR)/.tools/node_modules/.bin:$(PATH)" $(BIN)/pytest -q -m programs tests/agents/programs

# Need Temporal and PostgreSQL, on PATH or from .ci/install-cluster. See docs/cluster.md.
.PHONY: cluster test-cluster bench-cluster
cluster test-cluster bench-cluster: export PATH := $(PATH):$(CURDIR)/.tools/cluster/bin

cluster: $(INSTALLED)
	@$(BIN)/python -m nextleg.orchestrator.cluster.servers

test-cluster: $(INSTALLED)
	$(BIN)/pytest -q -m cluster tests/orchestrator/cluster

bench-cluster: $(INSTALLED)
	@$(BIN)/python -m nextleg.orchestrator.cluster.bench
