PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CPP_FILES = $(shell find benchmarks cpp tests -name '*.[ch]pp' -o -name '*.cuh' -o -name '*.cu')
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo build test test-cuda-offline test-gpu lint format check-compilers bench docs clean
.PHONY: test-conformance test-sanitizers test-install test-versions test-hosts rehearse-gpu fuzz

# The core for this processor alone, in an environment that holds only the package. pip shows a
# build's progress only if it is verbose, which the installing need not be.
demo:
	$(PYTHON) -m venv .venv-demo
	@rm -f build/demo/*.whl
	NINJA_STATUS='[%f of %t, %e s] ' .venv-demo/bin/python -m pip wheel --verbose --no-deps \
		--wheel-dir=build/demo -Cbuild-dir=build/demo -Ccmake.define.CELLWISE_ISAS=native .
	.venv-demo/bin/python -m pip install --quiet --no-compile --force-reinstall build/demo/*.whl
	.venv-demo/bin/python docs/examples/demo.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group dev
	touch $@

build: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable . \
		-Cbuild-dir=build/dev -Ccmake.define.CELLWISE_WERROR=ON

# There is a worker for each core, so BLAS's and OpenMP's idle threads must sleep, not spin.
NO_SPINNING = OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=PASSIVE

# JAX's tests compile thousands of tiny programs and run each once. XLA aborts on a flag that it
# does not know, so check these when the pin of JAX changes.
QUICK_XLA = XLA_FLAGS='--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false'

# Tests start many interpreters. Without bytecode on disk each would compile the package anew.
test: build
	$(NO_SPINNING) $(QUICK_XLA) PYTHONDONTWRITEBYTECODE= \
		$(BIN)/python -m pytest -q -n auto --dist worksteal

test-conformance: build
	$(NO_SPINNING) CELLWISE_CONFORMANCE=full $(BIN)/python -m pytest -q -n auto conformance

# The core under ASan, UBSan and TSan. Needs Linux and g++.
test-sanitizers: $(VENV)/installed
	$(BIN)/python -m tests.sanitize

# The sdist, a wheel and the git URL in clean environments, for each of $(PYTHONS).
test-install: $(VENV)/installed
	$(BIN)/python -m tests.install $(PYTHONS)

# The oldest and the newest versions of NumPy, torch, JAX and Dask that we support.
test-versions: $(VENV)/installed
	$(BIN)/python -m tests.versions

# NumPy's and SciPy's own tests under `python -m cellwise`. SUITES chooses among them.
test-hosts: build
	$(NO_SPINNING) $(BIN)/python -m tests.hosts $(SUITES)

fuzz: build
	$(BIN)/python -m pip install --quiet --group fuzz
	$(BIN)/python -m tests.abuse.fuzz einsum -max_len=40 -max_total_time=300
	$(BIN)/python -m tests.abuse.fuzz signature -max_len=64 -max_total_time=300

# The CUDA kernels without a GPU: compiled by NVRTC, and run in emulation. Needs Linux and g++.
test-cuda-offline: build
	$(BIN)/python -m pip install --quiet --group cuda-offline
	$(BIN)/python -m tests.cuda

# On a GPU, with the packages that $(PYTHON) already has: it installs nothing and needs no network.
# STAGES chooses among those that ARGS=--list prints, and OUT is the folder for the results.
GPU_RUN = -m tests.cuda.gpu $(if $(OUT),--out="$(OUT)") $(ARGS) $(STAGES)
test-gpu:
	$(PYTHON) $(GPU_RUN)

# The same stages on the emulator. A bare Python gets the packages by PYTHONPATH, which leaves out
# the editable install, so the stages test what they build.
rehearse-gpu: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --group cuda-offline
	$(BIN)/python -m venv --clear --without-pip build/gpu-rehearsal/venv
	PYTHONPATH="$$($(BIN)/python -c 'import sys; print(*sys.path[1:], sep=":")')" \
		build/gpu-rehearsal/venv/bin/python $(GPU_RUN) --rehearse

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: $(VENV)/installed
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CPP_FILES)

# The core's source with clang, and for aarch64. Needs clang++ and aarch64-linux-gnu-g++.
CHECK = -G Ninja -DCELLWISE_WERROR=ON -DCMAKE_CXX_FLAGS=-fsyntax-only -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_CXX_COMPILER_WORKS=ON
# So each file is also seen to include what it needs.
CHECK += -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
check-compilers: $(VENV)/installed
	$(BIN)/cmake -B build/clang $(CHECK) -DCMAKE_CXX_COMPILER=clang++
	$(BIN)/cmake --build build/clang
	clang++ -std=c++20 -fsyntax-only -Wall -Wextra -Werror -Icpp -Icpp/include -Ibuild/clang \
		$$($(BIN)/python -m pybind11 --includes) $(patsubst %,-include %,$(wildcard cpp/bindings/*.cpp)) -x c++ /dev/null
	$(BIN)/cmake -B build/aarch64 $(CHECK) -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
	$(BIN)/cmake --build build/aarch64

bench: build
	$(BIN)/python -m benchmarks

# The manual as a site, in site/. The variable hides the theme's notice about its own future.
docs: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --group docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build --strict

clean:
	rm -rf build dist site .venv .venv-demo
