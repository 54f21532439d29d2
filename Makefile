PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint gpu

demo: .venv/.installed
	$(BIN)/lrframe fit --config ladder/demo

test: .venv/.installed-dev
	$(BIN)/pytest

gpu: .venv/.installed-dev
	$(BIN)/pytest -m gpu
	if $(BIN)/python -c 'import torch; exit(not torch.cuda.is_available())'; \
	then $(BIN)/python -m benchmarks full core.steps; else echo 'skipped: no GPU'; fi

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[all]'
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/.installed
