# Each target sets up .venv first. uv links packages from its cache, so torch downloads only once.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test check

demo: .venv/core.done
	$(BIN)/synapse demo

quick: .venv/quick.done
	$(BIN)/pytest --quick --numprocesses auto -rfE

# Only two processes, as each has a Neo4j and a torch of its own.
test: .venv/dev.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 2 --dist loadfile

check: .venv/dev.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/core.done: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --editable .
	@touch $@

.venv/quick.done .venv/dev.done: .venv/%.done: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --editable ".[$*]"
	@touch $@
