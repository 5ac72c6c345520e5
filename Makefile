# Needs only Python 3.11 or later and make. Each target installs what it needs into .venv.
PYTHON := .venv/bin/python
INSTALL := $(PYTHON) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
BASE := .venv/base.installed
FULL := .venv/test.installed
LINT := .venv/lint.installed

.PHONY: demo test lint

demo: $(BASE)
	$(PYTHON) -m stationcast forecast --example

test: $(FULL)
	$(PYTHON) -m pytest --numprocesses 2 --dist loadgroup

lint: $(FULL) $(LINT)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

$(PYTHON):
	python3 -m venv .venv

$(BASE): pyproject.toml constraints.txt | $(PYTHON)
	$(INSTALL) .
	touch $@

$(FULL) $(LINT): .venv/%.installed: pyproject.toml constraints.txt | $(PYTHON)
	$(INSTALL) '.[$*]'
	touch $@

include stack/stack.mk
