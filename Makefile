# Targets: setup, all, demo, test, lint, fuzz, bench, fidelity, faults, docs, install, clean.
# Variables: FIO (the fio to build for), FIO_SRC (its source), BUILD, SANITIZE, PREFIX, DESTDIR.

ifneq ($(filter setup,$(MAKECMDGOALS)),)
# What setup installs decides how the rest is built, so a second make does the rest.
OTHER_GOALS := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: $(MAKECMDGOALS)
setup:
	@ci/setup $(OTHER_GOALS)
	$(if $(OTHER_GOALS),@$(MAKE) --no-print-directory -j$$(nproc) $(OTHER_GOALS))
$(OTHER_GOALS): setup
	@:
else

VERSION := 0.1.0
BUILD ?= build
FIO ?= fio
CFLAGS ?= -O2 -g
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

LIBRARIES := liburing libisal jansson inih zlib
has_library = $(shell pkg-config --exists $(1) && echo $(1))
PMEM2 := $(call has_library,libpmem2)
CURL := $(shell pkg-config --exists 'libcurl >= 7.88' expat && echo libcurl expat)

# Stored sizes are computed in floating point, and must not depend on fused multiplies.
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -ffp-contract=off -Iinclude -DFIO_AI_VERSION='"$(VERSION)"' \
	$(if $(PMEM2),-DHAVE_PMEM2) $(if $(CURL),-DHAVE_CURL)
SANITIZING := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(LANGUAGE) -Wall -Wextra -Werror -fPIC -fvisibility=hidden -pthread -MMD -MP \
	$(SANITIZING) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZING) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed
LDLIBS = $(shell pkg-config --libs $(LIBRARIES) $(PMEM2) $(CURL)) -lm -ldl
FIO_FLAGS := -isystem $(BUILD)/fio/source -include $(BUILD)/fio/config-host.h

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

ENGINES := $(filter-out core,$(notdir $(patsubst %/,%,$(sort $(dir $(wildcard engines/*/*.c))))))
ENTRY_SOURCE := engines/core/adapter/entry.c
ADAPTER_SOURCES := $(filter-out $(ENTRY_SOURCE),$(call sources_in,engines/core/adapter))
SUITE_SOURCES := $(filter-out engines/core/adapter/%,$(call sources_in,engines))
TOOL_SOURCES := $(call sources_in,tools)
SHIPPED := $(sort $(wildcard profiles/*.ini jobs/*/*.fio))

SUITE := $(BUILD)/obj/libsuite.a
TOOL := $(BUILD)/bin/fio-ai
ENGINE_LIBRARIES := $(ENGINES:%=$(BUILD)/lib/libfio-ai-%.so)

.PHONY: all clean always
.DELETE_ON_ERROR:
.SECONDARY:

all: $(ENGINE_LIBRARIES) $(if $(TOOL_SOURCES),$(TOOL))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(COMPILE) -c $< -o $@

# Both run every time, and touch their output only when it changes.
$(BUILD)/fio/config-host.h: always
	@ci/fio-headers '$(FIO)' $(@D) '$(FIO_SRC)'

$(BUILD)/obj/shipped.c: always
	@mkdir -p $(@D)
	@ci/embed '$(ENGINES)' $(SHIPPED) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/obj/shipped.o: $(BUILD)/obj/shipped.c
	@$(COMPILE) -DFILES -c $< -o $@

$(BUILD)/obj/registry.o: $(BUILD)/obj/shipped.c
	@$(COMPILE) -c $< -o $@

$(SUITE): $(call objects_of,$(SUITE_SOURCES)) $(BUILD)/obj/shipped.o $(BUILD)/obj/registry.o
	@rm -f $@
	@$(AR) qcs $@ $^

$(call objects_of,$(ADAPTER_SOURCES)): $(BUILD)/fio/config-host.h
$(call objects_of,$(ADAPTER_SOURCES)): CPPFLAGS += $(FIO_FLAGS)

$(ENGINES:%=$(BUILD)/obj/entry-%.o): $(BUILD)/obj/entry-%.o: $(ENTRY_SOURCE) $(BUILD)/fio/config-host.h
	@mkdir -p $(@D)
	@$(COMPILE) $(FIO_FLAGS) -DENGINE=$*_engine -c $< -o $@

# Lazy binding lets an engine load far enough into the wrong fio to say so.
$(BUILD)/lib/libfio-ai-%.so: $(BUILD)/obj/entry-%.o $(call objects_of,$(ADAPTER_SOURCES)) $(SUITE)
	@mkdir -p $(@D)
	@echo "link $@"
	@$(LINK) -shared -Wl,-z,nodelete,-z,lazy $^ $(LDLIBS) -o $@

$(TOOL): $(call objects_of,$(TOOL_SOURCES)) $(SUITE)
	@mkdir -p $(@D)
	@echo "link $@"
	@$(LINK) $^ $(LDLIBS) -o $@

clean:
	rm -rf $(BUILD)/obj $(BUILD)/bin $(BUILD)/lib $(BUILD)/tests

include $(wildcard tests/*.mk ci/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

endif
