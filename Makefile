PYTHON ?= python3
BIN := .venv/bin
PACKAGES := --quiet --editable '.[dev]'
# Bytecode is kept even where the environment says not to, or each subprocess of a test would compile newleaf again.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo quick test lint docs reference install

demo: install
	$(BIN)/newleaf demo

# With no encoder cache and no hub, a test that needs a download fails here on every machine.
quick: lint
	HF_HUB_OFFLINE=1 HF_HUB_CACHE=.venv/no-encoders $(PYTEST) -m 'not slow'

test: lint
	$(BIN)/lint-imports
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: reference
	$(BIN)/mkdocs build --strict

reference: install
	$(BIN)/python scripts/write_reference.py

install: .venv/installed

# pip fetches PyTorch, since its settings may name a CPU build. uv is much quicker with the rest, but does not read them.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --no-deps torch==2.13.0 uv
	$(BIN)/uv pip install --python $(BIN)/python $(PACKAGES) || $(BIN)/pip install --no-compile $(PACKAGES)
	touch $@
