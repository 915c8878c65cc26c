PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Passed on to pytest, as in: make test ARGS="tests/jobs -k retry"
ARGS ?=
VERSION_TESTS := tests/autocontrol tests/backup/test_upgrades.py tests/end_to_end/test_main_job.py
# The tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve test test-fast test-python test-windows lint messages screenshots lock windows-zip

demo: $(VENV)/base.installed
	$(BIN)/python manage.py demo

serve: $(VENV)/base.installed
	$(BIN)/python manage.py serve

# More workers than a small machine has cores: the whole-site tests mostly wait.
test: $(VENV)/test.installed
	$(BIN)/python -m pytest -n 5 --dist worksteal $(ARGS)

test-fast: $(VENV)/test.installed
	$(BIN)/python -m pytest -n auto --dist worksteal -m "not slow" $(ARGS)

# A fresh install from the lock on another Python, and the tests that depend most on its version.
# As in: make test-python PYTHON=python3.14
test-python:
	rm -rf build/test-python
	$(MAKE) test VENV=build/test-python ARGS="$(or $(ARGS),$(VERSION_TESTS))"

# The zip under Wine. One check alone: make test-windows ARGS=zip (or demo, panel, backup, killed_worker, autostart).
test-windows: windows-zip $(VENV)/test.installed
	$(BIN)/python -m tests.windows $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.support.settings

messages: $(VENV)/test.installed
	$(BIN)/python -m django makemessages --all --settings tests.support.settings
	cd autocontrol && $(abspath $(BIN))/python -m django compilemessages

# Retakes the guide's pictures from the demo, in both languages. A part: make screenshots ARGS="--language zh --story first-day"
screenshots: $(VENV)/test.installed
	$(BIN)/python -m tests.guide.screenshots $(ARGS)

windows-zip: $(VENV)/build.installed
	$(BIN)/python -m windows.build

# Keeps the versions that still fit. To move on: make lock ARGS=--upgrade, or ARGS="--upgrade-package django".
lock: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements/build.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command "make lock" \
		--annotation-style line requirements/dev.txt requirements/build.txt -o requirements/lock.txt $(ARGS)

$(VENV)/%.installed: $(wildcard requirements/*.txt) | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements/$*.txt -c requirements/lock.txt
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("AutoControl needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
