# Each target installs what it needs, and says so. See docs/building.md.

BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

export RED_BUILD_DIR := $(abspath $(BUILD))
export PYTHONPATH := $(CURDIR)/python$(if $(PYTHONPATH),:$(PYTHONPATH))

PROVIDE := scripts/provide.sh
# Runs a command with the tools that $(PROVIDE) found on its path.
RUN := . $(BUILD)/environment.sh &&

.PHONY: build demo test lint format bench gpu-bundle docs clean

build:
	@$(PROVIDE) compiler
	@$(RUN) test -f $(BUILD)/toolchain.json || cmake -S . -B $(BUILD) -G Ninja $(CMAKE_FLAGS)
	@$(RUN) cmake --build $(BUILD) --parallel $(JOBS)

demo: build
	@$(RUN) scripts/demo.sh

test: build
	@$(PROVIDE) python test cuda
	@$(RUN) python scripts/run_tests.py --jobs $(JOBS) $(TEST_FLAGS)

lint: build
	@$(PROVIDE) linters python test python lint
	@$(RUN) python scripts/lint.py --jobs $(JOBS)

format:
	@$(PROVIDE) linters python lint
	@$(RUN) python scripts/lint.py --fix-format

bench: build
	@$(PROVIDE) python bench
	@$(RUN) python -m bench $(BENCH_FLAGS)

gpu-bundle: build
	@$(PROVIDE) python test cuda
	@$(RUN) PYTHONPATH=$$PYTHONPATH:test/Integration python -m bench.gpu.build $(BUILD)/gpu-bundle

docs: build
	cp $(BUILD)/docs/ops.md $(BUILD)/docs/passes.md docs

clean:
	rm -rf $(BUILD)
