# Tests, linters, fuzzers and benchmarks. PYTEST_FLAGS and BENCH pick among them.

VENV ?= build/venv
PYTHON := $(VENV)/bin/python
FUZZ_SECONDS ?= 60
# The tests mostly wait, so more workers than cores help.
TEST_WORKERS ?= 4

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(call sources_in,tests/unit))
UNIT_SUPPORT := $(call objects_of,$(wildcard tests/support/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))
TEST_LIBRARIES := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/libraries/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
TEST_FLAGS = -Itests/support -Iengines -I. $(shell pkg-config --cflags fuse3)
TEST_ENVIRONMENT = FIO_AI_BUILD='$(abspath $(BUILD))' SANITIZE='$(SANITIZE)' PYTHONPATH=tests \
	PATH='$(abspath $(BUILD))/tests/path':"$$PATH"

.PHONY: test test-unit test-e2e test-parts lint lint-format lint-scripts fuzz run-fuzzers bench fidelity

$(BUILD)/obj/tests/%.o: CPPFLAGS += $(TEST_FLAGS)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(UNIT_SUPPORT) $(SUITE)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LDLIBS) -lcmocka -o $@

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUITE)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LDLIBS) $(shell pkg-config --libs fuse3) -o $@

$(TEST_LIBRARIES): $(BUILD)/%.so: $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	@$(LINK) -shared $^ -ldl -o $@

$(FUZZERS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUITE)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

# The tests' `fio`: the one built for, with a sanitizer's runtime loaded first if one is in use.
OUTSIDE_PATH = $(shell echo "$$PATH" | sed 's|[^:]*/tests/path:||g')
RUNTIME := $(if $(findstring address,$(SANITIZE)),asan,$(if $(findstring thread,$(SANITIZE)),tsan))
$(BUILD)/tests/path/fio: always
	@mkdir -p $(@D)
	@printf '#!/bin/sh\n%s exec "%s" "$$@"\n' \
		'$(if $(RUNTIME),LD_PRELOAD="$(shell $(CC) -print-file-name=lib$(RUNTIME).so) $$LD_PRELOAD" ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=suppressions=$(abspath tests/support/tsan.supp))' \
		"$$(realpath "$$(PATH='$(OUTSIDE_PATH)' command -v '$(FIO)')")" >$@.new
	@chmod +x $@.new
	@mv $@.new $@

ifeq ($(VENV),build/venv)
$(VENV)/installed: tests/requirements.txt
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@

test-parts lint-scripts: $(VENV)/installed
endif

test-parts: all $(TEST_PROGRAMS) $(TEST_LIBRARIES) $(BUILD)/tests/path/fio

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test >$$test.log 2>&1 || { cat $$test.log; exit 1; }; \
		echo "$${test##*/}: $$(tail -n 1 $$test.log)"; done

test-e2e: test-parts
	@$(TEST_ENVIRONMENT) $(PYTHON) -m pytest $(or $(TESTS),tests/e2e -n $(TEST_WORKERS) --dist loadfile) \
		$(PYTEST_FLAGS)

test: test-unit test-parts
	@$(MAKE) --no-print-directory test-e2e

C_FILES := $(sort $(shell find engines include tools tests -name '*.[ch]' 2>/dev/null))
SCRIPTS = $(shell grep -rlE '^.!/bin/(ba)?sh' ci .ci tests)

lint: lint-format lint-scripts $(patsubst %.c,$(BUILD)/obj/%.tidy,$(filter %.c,$(C_FILES)))

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	@shellcheck $(SCRIPTS)
	@$(PYTHON) -m ruff check --quiet tests
	@$(PYTHON) -m ruff format --quiet --diff tests

$(BUILD)/obj/%.tidy: %.c .clang-tidy | $(BUILD)/fio/config-host.h
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LANGUAGE) $(CPPFLAGS) $(if $(filter tests/%,$<),$(TEST_FLAGS)) \
		$(if $(findstring /adapter/,$<),$(FIO_FLAGS) -DENGINE=epoch_engine) >$@.log 2>&1 \
		|| { cat $@.log; exit 1; }
	@touch $@

fuzz:
	@$(MAKE) --no-print-directory run-fuzzers BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=address,undefined,fuzzer-no-link

run-fuzzers: $(FUZZERS)
	@set -e; for fuzzer in $^; do mkdir -p $$fuzzer.corpus; \
		$$fuzzer -max_total_time=$(FUZZ_SECONDS) -seed=1 -artifact_prefix=$$fuzzer. $$fuzzer.corpus \
			>$$fuzzer.log 2>&1 || { tail -n 60 $$fuzzer.log; exit 1; }; \
		echo "$${fuzzer##*/}: $$(tail -n 1 $$fuzzer.log)"; done

bench: test-parts
	@$(TEST_ENVIRONMENT) $(PYTHON) -m bench $(BENCH)

fidelity: test-parts
	@$(TEST_ENVIRONMENT) $(PYTHON) -m pytest -s $(or $(TESTS),tests/fidelity) $(PYTEST_FLAGS)

.PHONY: docs
docs: test-parts
	@$(TEST_ENVIRONMENT) $(PYTHON) -m support.manual

# Too long for CI: every fault at every operation, many clones, ThreadSanitizer, and a soak.
.PHONY: faults
faults: test-parts
	@ALL_FAULTS=1 $(MAKE) --no-print-directory test-e2e PYTEST_FLAGS='-n $(TEST_WORKERS)' \
		TESTS='tests/e2e/test_faults.py tests/stress/test_transport_faults.py' \
		BUILD=$(BUILD)/asan SANITIZE=address,undefined FIO_SRC=$(realpath $(BUILD)/fio/source)
	@$(MAKE) --no-print-directory test-e2e TESTS=tests/stress/test_stress.py \
		PYTEST_FLAGS='-n $(TEST_WORKERS) -k threads' \
		BUILD=$(BUILD)/tsan SANITIZE=thread FIO_SRC=$(realpath $(BUILD)/fio/source)
	@$(MAKE) --no-print-directory test-e2e TESTS=tests/stress/test_stress.py \
		PYTEST_FLAGS='-n $(TEST_WORKERS) -k "not soaks"'
	@$(MAKE) --no-print-directory test-e2e TESTS=tests/stress/test_stress.py PYTEST_FLAGS='-s -k soaks'
