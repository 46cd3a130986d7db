# The plugin through which fio-ai runs under mpirun and srun. It is built if MPI is installed.

MPI_PACKAGE ?= $(firstword $(foreach name,mpi-c ompi-c mpich,$(call has_library,$(name))))
MPI_SOURCE := plugins/mpi/link.c
MPI_PLUGIN := $(if $(MPI_PACKAGE),$(BUILD)/lib/fio-ai/mpi.so)

ifneq ($(MPI_PLUGIN),)
all: $(MPI_PLUGIN)
lint: $(BUILD)/obj/plugins/mpi/link.tidy
C_FILES += $(MPI_SOURCE)

$(BUILD)/obj/plugins/%: CPPFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MPI_PACKAGE)))

$(MPI_PLUGIN): $(call objects_of,$(MPI_SOURCE))
	@mkdir -p $(@D)
	@echo "link $@"
	@$(LINK) -shared $^ $(shell pkg-config --libs $(MPI_PACKAGE)) -o $@
endif

# It is preloaded into the shell that starts fio, before any sanitizer's runtime.
$(BUILD)/tests/libraries/half_memory.so $(BUILD)/obj/tests/libraries/half_memory.o: SANITIZING :=
