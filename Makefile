# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-floors test-gpu-benchmark lint

demo: .venv/.base
	$(BIN)/deltarule train examples/penguins.csv --target species --preset fast -o penguins.safetensors
	$(BIN)/deltarule predict penguins.safetensors examples/new-penguins.csv --keep name --proba
	@echo "These rows were trained on, so this score flatters the model; the held-out one does not."
	$(BIN)/deltarule evaluate penguins.safetensors examples/penguins.csv

test: .venv/.dev
	$(BIN)/pytest -n 2

# The main tests, on the oldest libraries that are supported.
test-floors: .venv/floors/.dev
	.venv/floors/bin/pytest -n 2 -m "not latest_sklearn" -k "not jax" --ignore tests/engines/test_jax.py \
		tests/cli tests/data tests/engines tests/estimators tests/fitting tests/model tests/tables tests/workflow \
		tests/test_one_answer.py

# So that it works on the day that there is a GPU to run it on.
test-gpu-benchmark: .venv/.dev
	$(BIN)/python benchmarks/gpu.py --small

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ .venv/.base

.venv/floors/.dev: pyproject.toml .ci/floors.txt
	$(PYTHON) -m venv .venv/floors
	.venv/floors/bin/pip install --quiet --disable-pip-version-check --constraint .ci/floors.txt \
		--editable ".[plot,onnx,parquet,tune,dask,test]"
	touch $@
