PYTHON ?= python3
BIN = .venv/bin
PIP = $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/base
	$(BIN)/nbstream demo

test: .venv/test
	$(BIN)/python -c "from nbstream.engine.warm_up import warm_up; warm_up()"
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: .venv/bench
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.streams
	$(BIN)/python -m benchmarks.moderation
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.sharing

.venv/base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/test .venv/lint .venv/bench: .venv/base
	$(PIP) --editable '.[$(@F)]'
	touch $@
