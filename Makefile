PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-full lint lint-types lint-style docs system system-full bench

define install_packages
@dpkg -s $(1) >/dev/null 2>&1 \
  || (apt-get update -qq && apt-get install -y -qq $(1)) >/dev/null 2>&1 \
  || echo "Could not install $(1); tests that need them are skipped."
endef

demo: .venv/core
	$(BIN)/glancelab demo

test: lint system
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-full: lint system-full
	$(BIN)/pytest -n 2 --dist loadfile

lint: lint-types lint-style

lint-types: .venv/dev
	$(BIN)/mypy

lint-style: .venv/dev node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict --quiet
	npm run --silent check

docs: .venv/dev
	$(BIN)/mkdocs build --strict

# Chromium runs the browser tests, nginx is a reverse proxy, and VLFeat is an oracle.
system:
	$(call install_packages,chromium libvlfeat-dev nginx-light time)

system-full: system
	$(call install_packages,firefox-esr)

# ONLY="kernels words" picks benchmarks.
bench: .venv/dev system
	@# rsatoolbox needs h5py, which has no wheel for this Python yet.
	-apt-get install -y -qq libhdf5-dev pkg-config >/dev/null 2>&1
	$(BIN)/pip install --quiet faiss-cpu psignifit remodnav rsatoolbox
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

node_modules: package.json package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev,deep,cluster]"
	touch $@ .venv/core
