PYTHON ?= python3
WORKERS ?= 3
BIN := .venv/bin
QUICK := base crediting metrics mixing/test_mix.py mixing/test_vectors.py render results stats analysis/test_verdict.py

.PHONY: demo opensearch test quick lint docs wheel-check node-packages

demo: .venv/installed
	$(BIN)/interleave demo

# The film search on a real OpenSearch. MOVIELENS may name a folder with movies.csv and ratings.csv.
opensearch: .venv/installed
	$(BIN)/pip install --quiet opensearch-py
	$(BIN)/python -m examples.opensearch $(if $(MOVIELENS),--movielens "$(MOVIELENS)") $(if $(PORT),--port $(PORT))

# Tests start many processes, and each would compile the source again where Python may not cache it. They also wait for
# servers and clocks, so three workers keep two cores busy.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q interleave service
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

# The library's own tests. They need no service, browser or other program.
quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(addprefix tests/,$(QUICK))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

# Installs the built wheel in an empty environment outside the checkout, and runs the demo there.
wheel-check: .venv/installed-dev
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir "$$scratch" .; \
	$(PYTHON) -m venv "$$scratch/env"; cd "$$scratch"; \
	env/bin/pip install --quiet --no-compile ./*.whl; \
	env/bin/interleave demo --exit | grep "dense is preferred"

# For the TypeScript example and the accessibility tests, which skip without them.
node-packages: examples/typescript/node_modules tests/dashboard/node_modules

%/node_modules: %/package.json
	cd $* && npm install --silent --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "interleave needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
