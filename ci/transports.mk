# What the optional transports need from outside: NVIDIA's headers, and an S3 server for the tests.

CUDA_HOME ?= /usr/local/cuda
FETCHED_CUFILE := build/cufile/cufile.h
CUFILE_USERS := $(foreach stem,engines/core/transport/cufile tests/libraries/fake_gpu, \
	$(BUILD)/obj/$(stem).o $(BUILD)/obj/$(stem).tidy)
MINIO ?= $(abspath build/minio/bin/minio)
export MINIO

.PHONY: cufile

cufile: all

$(CUFILE_USERS): CPPFLAGS += -isystem $(CUDA_HOME)/include -isystem $(dir $(FETCHED_CUFILE))

# A plain `make` downloads nothing from NVIDIA.
ifneq ($(wildcard $(FETCHED_CUFILE))$(filter cufile test% lint bench fidelity faults docs,$(MAKECMDGOALS)),)
$(CUFILE_USERS): $(FETCHED_CUFILE)
endif

$(FETCHED_CUFILE):
	ci/fetch-cufile $(@D)

$(abspath build/minio/bin/minio):
	ci/fetch-minio build/minio

test-parts: $(MINIO)
