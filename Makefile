PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: setup demo test test-slow lint pins

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt scripts/install_gensim.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python scripts/install_gensim.py
	touch $@

demo: setup
	$(BIN)/neurjudge demo

test: setup
	$(BIN)/pytest -m 'not slow'

test-slow: setup
	$(BIN)/pytest -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Records the versions now in .venv. The build tag of torch is left out, so that any platform's build fits.
pins:
	(echo '# Versions for development. `make pins` rewrites this file.'; \
	 $(BIN)/python -m pip freeze --exclude-editable --exclude gensim | sed 's/+.*//') > constraints.txt
