PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-versions lint constraints

setup: .venv/.ready

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[all]" --group dev
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.torch: .venv/.ready
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --group torch
	touch $@

# The broken program must exit with 1, which is how `run` says that it found a fault.
demo: export TF_CPP_MIN_LOG_LEVEL = 3
demo: setup
	$(BIN)/tapewright run examples/cartpole_dqn/broken.py; test $$? -eq 1
	$(BIN)/tapewright run examples/cartpole_dqn/repaired.py
	$(BIN)/tapewright train ppo CartPole-v1

# Hundreds of processes import the source, and may be forbidden to write its bytecode.
# The order of the files is that of tests/conftest.py.
test: .venv/.torch
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Needs uv, and the Pythons that it names.
test-versions:
	.ci/versions

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. One file serves every supported Python, through markers.
constraints:
	uv pip compile pyproject.toml --all-extras --group dev --group torch --universal --python-version 3.10 \
		--no-header --no-annotate --quiet --output-file constraints.txt
