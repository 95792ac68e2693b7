# Each target installs what it needs, and says so. See docs/building.md.

BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
FRAMEWORKS ?= dask jax torch xarray
GPU_RESULTS ?= gpu-results

export RED_BUILD_DIR := $(abspath $(BUILD))


PROVIDE := scripts/provide.sh
# Runs a command with the tools that $(PROVIDE) found on its path.
RUN := . $(BUILD)/environment.sh &&

.PHONY: configure build compiler test-packages demo check test test-oldest sanitize lint format \
	bench performance models gpu-bundle gpu-page wheel docs clean

configure:
	@$(PROVIDE) compiler python harness
	@$(RUN) test -f $(BUILD)/python/cmake_install.cmake || cmake -S . -B $(BUILD) -G Ninja \
		-DRED_PYTHON=ON -DPython_EXECUTABLE="$$RED_BUILD_DIR/venv/bin/python" $(CMAKE_FLAGS)

build: configure
	@$(RUN) cmake --build $(BUILD) --parallel $(JOBS)

demo: build
	@$(RUN) scripts/demo.sh

check: build
	@$(PROVIDE) linters python test python lint
	@$(RUN) python scripts/lint.py --jobs $(JOBS) --changed
	@$(RUN) python scripts/run_tests.py --jobs $(JOBS) --suite quick $(TEST_FLAGS)

# pip mostly waits for the network and the disk, so it runs while the compiler builds. Nothing may
# change headers that a build is reading: so apt comes before, and the Python module after.
compiler:
	@$(RUN) cmake --build $(BUILD) --parallel $(JOBS) --target RedCompiler RedTools

test-packages:
	@$(PROVIDE) python test python wheel cuda

test: configure
	@$(PROVIDE) opencl aarch64
	@$(MAKE) --no-print-directory -j2 compiler test-packages
	@$(MAKE) --no-print-directory wheel
	@$(RUN) python scripts/run_tests.py --jobs $(JOBS) $(TEST_FLAGS)

test-oldest: build
	@$(RUN) scripts/test_oldest.sh $(FRAMEWORKS) -- $(TEST_FLAGS)

sanitize:
	@$(PROVIDE) compiler sanitizers python test
	@$(RUN) scripts/sanitize.sh $(JOBS) $(TEST_FLAGS)

lint: build
	@$(PROVIDE) linters python test python lint
	@$(RUN) python scripts/lint.py --jobs $(JOBS)

format:
	@$(PROVIDE) linters python lint
	@$(RUN) python scripts/lint.py --fix-format

bench: build
	@$(PROVIDE) python bench python peers opencl cuda
	@$(RUN) python -m bench $(BENCH_FLAGS)

performance: build
	@$(PROVIDE) python models
	@$(MAKE) bench BENCH_FLAGS="--page $(BENCH_FLAGS)"

gpu-bundle: build
	@$(PROVIDE) bundle_python
	@$(RUN) python -m bench.gpu.bundle $(BUILD)/gpu-bundle --python $(BUILD)/bundle-venv/bin/python

gpu-page: build
	@$(PROVIDE) python bench
	@$(RUN) python -m bench.gpu.page "$(GPU_RESULTS)"

models: build
	@$(PROVIDE) python models
	@$(RUN) python -m bench.models $(MODELS_FLAGS)

wheel: build
	@$(PROVIDE) python wheel
	@$(RUN) scripts/wheel.sh

docs: build
	cp $(BUILD)/docs/ops.md $(BUILD)/docs/passes.md docs

clean:
	rm -rf $(BUILD)
