# Every target sets up what it needs, in .venv, .venv-docs and build/.
PYTHON ?= python3
VENV ?= .venv
DOCS_VENV ?= .venv-docs
# pytest's arguments, in place of all the tests.
TESTS ?=
# The demo's arguments, such as --device cpu.
DEMO ?=

BIN := $(abspath $(VENV))/bin
HEADERS := $(abspath $(VENV))/headers
CXX_FILES = $(shell git ls-files -co --exclude-standard '*.h' '*.cpp' '*.cu' '*.cuh')
export PATH := $(BIN):$(PATH)
export CTCX_DLPACK_INCLUDE := $(HEADERS)/tvm_ffi/include
export CTCX_XLA_INCLUDE := $(HEADERS)/jaxlib/include
# One architecture compiles fastest: that of this machine's GPU, or else one whose PTX runs on all
# later ones.
GPU := $(shell nvidia-smi --list-gpus 2>/dev/null | grep '^GPU')
export CUDAARCHS ?= $(if $(GPU),native,75)

.PHONY: demo test sanitize benchmark docs lint format build

demo: build
	$(BIN)/python examples/digits.py $(DEMO)

test: build $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist worksteal $(TESTS)

sanitize: $(VENV)/.test
	ci/sanitize $(TESTS)

benchmark: build $(VENV)/.test
	$(BIN)/python benchmarks/run.py

docs: $(DOCS_VENV)/.docs
	PATH="$(abspath $(DOCS_VENV))/bin:$$PATH" mkdocs build

lint: build $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

format: $(VENV)/.test
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CXX_FILES)

build: $(VENV)/.base
	$(BIN)/python -m pip install --quiet --no-build-isolation --no-deps --editable . -Cbuild-dir=build/dev

$(VENV)/.base: ci/requirements.txt ci/requirements-headers.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=23.1' -r ci/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(HEADERS) \
	  -r ci/requirements-headers.txt
	touch $@

$(VENV)/.test: ci/requirements-test.txt $(VENV)/.base
	$(BIN)/python -m pip install --quiet -r ci/requirements.txt -r ci/requirements-test.txt
	touch $@

$(DOCS_VENV)/.docs: ci/requirements-docs.txt
	$(PYTHON) -m venv $(DOCS_VENV)
	$(DOCS_VENV)/bin/python -m pip install --quiet -r ci/requirements-docs.txt
	touch $@
