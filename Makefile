PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name '*.toml')

.PHONY: demo test lint docs outputs

demo: .venv/built
	$(BIN)/python docs/demo.py

test: .venv/tools .venv/built
	cargo test --release --locked --package rulemill-core
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: .venv/tools .venv/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest rulemill._core --mypy-config-file pyproject.toml
	$(BIN)/lint-imports --no-cache --no-logo
	cargo fmt --check
	PYO3_PYTHON="$(CURDIR)/$(BIN)/python" cargo clippy --release --locked --workspace --all-targets -- -D warnings

docs: .venv/tools .venv/built
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

outputs: .venv/tools .venv/built
	$(BIN)/python docs/refresh.py

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/built: .venv/pyvenv.cfg $(SOURCES)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/pyvenv.cfg pyproject.toml
	$(BIN)/pip install --quiet --editable '.[test,lint,docs]'
	touch $@ .venv/built
