PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo install test lint

demo: .venv/.base
	$(BIN)/farz train sample/train.csv --out demo/model --force
	$(BIN)/farz predict demo/model sample/test.csv --out demo/predictions.xlsx --keep-columns
	$(BIN)/farz predict demo/model --text "ضرسي يؤلمني واللثة منتفخة"
	$(BIN)/farz predict demo/model --text "ألم شديد في صدري مع عرق وضيق تنفس"
	$(BIN)/farz predict demo/model --text "How do I reset my password?"

install: .venv/.all

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.all .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
