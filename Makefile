PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-real lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python -m everlearn.demo

# Tiny backbones, real servers. Files stay together so that they can share one.
test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The real backbones, on the datasets in $EVERLEARN_TEST_DATA.
test-real: install
	$(BIN)/pytest -m real

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what is installed. torch's GPU packages differ by platform, so they float.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | grep -Ev '^(nvidia-|cuda-|triton=)' > constraints.txt
