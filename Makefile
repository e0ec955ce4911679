PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Tests also wait for their servers, so it takes three workers to keep two cores busy.
WORKERS := 3
OPTIONS :=
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: demo demo-triage test acceptance validators check schemas constraints

demo: .venv/.base
	$(BIN)/hummingbird-cve-agent sweep --workspace examples/demo --output examples/demo/out/report.json
	@echo "The report, with the prepared changes, is in examples/demo/out/report.json."

demo-triage: .venv/.base
	$(BIN)/hummingbird-cve-agent ingest examples/triage/*.json examples/triage/advisory.txt --no-embed \
		--data-dir examples/triage/out --output examples/triage/out/ingest.json
	$(BIN)/hummingbird-cve-agent triage --offline "What should we fix first in Quillgate?" \
		--dependencies examples/triage/requirements.txt \
		--data-dir examples/triage/out --output examples/triage/out/report.json

# The tests start the command hundreds of times, which is slow where Python may not save its bytecode.
test: .venv/.dev
	$(BIN)/python -m compileall -q blocks cli cve_agent deployments flows tasks
	$(PYTEST) $(OPTIONS)

acceptance: .venv/.dev
	$(PYTEST) -m acceptance $(OPTIONS)

# The official VEX rules, without which their tests skip. Needs npm.
validators: .venv/.validators

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: .venv/.base
	$(BIN)/python -m cve_agent.reporting.schemas schemas

# Pins what .venv holds now.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a minute or two."
	@$(PIP) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the test tools into .venv."
	@$(PIP) --editable '.[dev,triage]'
	@touch $@ .venv/.base

.venv/.validators: $(wildcard tests/support/validators/*) | $(BIN)/python
	@echo "Installing the VEX validators into .venv/validators."
	@rm -rf .venv/validators && cp -R tests/support/validators .venv/validators
	@cd .venv/validators && npm ci --loglevel=error --ignore-scripts --no-audit --no-fund
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: --no-compile \
		--ignore-requires-python --target .venv/validators/python --requirement .venv/validators/requirements.txt
	@touch $@
