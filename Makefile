# The first Python here that is new enough. Choose another with `make PYTHON=...`.
CANDIDATES := python3 python3.12 python3.13 python3.14 $(wildcard $(HOME)/.pyenv/versions/3.1[2-9]*/bin/python)
PYTHON ?= $(shell for python in $(CANDIDATES); do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
# Each core has a process of tests, so libraries' own threads would only compete with them.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile --durations 10

.PHONY: demo test test-slow test-all lint

demo: .venv/installed
	$(BIN)/python docs/demo.py

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

test-all: .venv/installed-dev
	$(PYTEST)

# mypy cannot follow the mapping of folders in pyproject.toml, so it reads a copy laid out as installed.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -Rp api build/typed/bayesloci && cp -Rp data models samplers analysis build/typed/bayesloci
	$(BIN)/mypy build/typed/bayesloci benchmarks

.venv/installed: pyproject.toml
	@test -n "$(PYTHON)" || { echo "bayesloci needs Python 3.12 or later, and none was found."; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
