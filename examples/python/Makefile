VENV := ../../build/python

.PHONY: lint
lint: $(VENV)/installed
	$(VENV)/bin/ruff check --no-cache .
	$(VENV)/bin/ruff format --no-cache --check .
	$(VENV)/bin/mypy --strict --python-version 3.9 --cache-dir $(VENV)/mypy-cache *.py

$(VENV)/installed: Makefile
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet ruff==0.17.8 mypy==1.19.1
	touch $@
