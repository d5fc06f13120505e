# Every target first installs what it needs. docs/internals/building.md describes them.

JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
# The files that `lint` and `format` look at.
FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))

TOOLCHAIN := scripts/with-toolchain.sh
VENV := .venv/installed
# PyTorch takes 4 GB, and only the tests need it.
TEST_VENV := .venv/installed-for-tests
PYTEST = PATH="$$PWD/build/bin:$$PATH" $(TOOLCHAIN) .venv/bin/pytest --numprocesses $(JOBS) --dist worksteal
PYTHON := .venv/bin/python
CPP_FILES = $(filter %.cpp %.cu %.h,$(FILES))
PYTHON_FILES = $(filter %.py %.pyi,$(FILES))
# To mypy, the annotations of a kernel are not types.
TYPED_FILES = $(filter-out test/% examples/%,$(PYTHON_FILES)) examples/demo.py

.PHONY: build test test-quick build-sanitize sanitize fuzz lint lint-python lint-format lint-tidy format
.PHONY: reference wheel demo clean
.DELETE_ON_ERROR:

build: $(VENV) build/build.ninja
	$(TOOLCHAIN) cmake --build build --parallel $(JOBS)

$(VENV): requirements-dev.txt scripts/make-venv.sh
	$(TOOLCHAIN) scripts/make-venv.sh
	touch $@

$(TEST_VENV): requirements-test.txt $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r requirements-test.txt
	touch $@

# A tree that is already configured keeps its settings.
build/build.ninja: | $(VENV)
	$(TOOLCHAIN) scripts/configure.sh $(CMAKE_ARGS)

test: build $(TEST_VENV)
	$(TOOLCHAIN) .venv/bin/lit --succinct --verbose --workers $(JOBS) build/test
	$(TOOLCHAIN) ctest --test-dir build --output-on-failure --parallel $(JOBS)
	$(PYTEST)

test-quick: build $(TEST_VENV)
	$(TOOLCHAIN) .venv/bin/lit --succinct --verbose --workers $(JOBS) build/test
	$(PYTEST) --quick

build-sanitize sanitize fuzz: export TILEFOLD_SANITIZERS = 1
# MLIR is not instrumented, and so does not unpoison what its inline functions poison in our code.
# A report aborts, or `not` would take it for the error that a test expects.
sanitize fuzz: export ASAN_OPTIONS = allow_user_poisoning=0:allocator_may_return_null=1:abort_on_error=1
sanitize fuzz: export UBSAN_OPTIONS = print_stacktrace=1:abort_on_error=1

build-sanitize: $(VENV)
	test -f build-sanitize/build.ninja || $(TOOLCHAIN) scripts/configure-sanitize.sh $(CMAKE_ARGS)
	$(TOOLCHAIN) cmake --build build-sanitize --parallel $(JOBS) --target all tile-fuzz

sanitize: build-sanitize
	$(TOOLCHAIN) .venv/bin/lit --succinct --verbose --workers $(JOBS) build-sanitize/test
	$(TOOLCHAIN) ctest --test-dir build-sanitize --output-on-failure --parallel $(JOBS)
	$(TOOLCHAIN) scripts/sanitized-pytest.sh --numprocesses $(JOBS) --dist worksteal

fuzz: build build-sanitize
	$(PYTHON) test/fuzz/seeds.py build-sanitize/corpus
	$(TOOLCHAIN) build-sanitize/bin/tile-fuzz build-sanitize/corpus -max_total_time=$(FUZZ_SECONDS) \
	  -max_len=8192 -timeout=120 -rss_limit_mb=4096 -artifact_prefix=build-sanitize/

wheel: build
	$(TOOLCHAIN) scripts/make-wheel.sh dist

demo: build
	$(PYTHON) examples/demo.py build/demo

lint: lint-python lint-format lint-tidy

lint-python: $(VENV)
	@$(if $(PYTHON_FILES),.venv/bin/ruff format --check $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),.venv/bin/ruff check $(PYTHON_FILES))
	@$(if $(TYPED_FILES),.venv/bin/mypy --strict $(TYPED_FILES))

lint-format:
	@echo $(CPP_FILES) | $(TOOLCHAIN) xargs -r clang-format --dry-run --Werror

# clang-tidy sees a header through the sources that include it.
lint-tidy: $(VENV) build/build.ninja
	$(TOOLCHAIN) cmake --build build --target TileGenerated TilePrecompiled
	@$(TOOLCHAIN) $(PYTHON) scripts/run-clang-tidy.py --jobs $(JOBS) $(filter %.cpp,$(FILES))

format: $(VENV)
	@echo $(CPP_FILES) | $(TOOLCHAIN) xargs -r clang-format -i
	@$(if $(PYTHON_FILES),.venv/bin/ruff check --fix-only $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),.venv/bin/ruff format $(PYTHON_FILES))

reference:
	$(TOOLCHAIN) scripts/make-reference.sh docs/reference

clean:
	rm -rf build build-sanitize dist
