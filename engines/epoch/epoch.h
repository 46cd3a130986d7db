/* The epoch engine: accelerators that train on samples in a new random order every epoch. */
#pragma once

#include "samples.h"
#include "training.h"

enum { LATENCY_SAMPLE };

struct epoch {
    struct training training;
    unsigned format;
    uint64_t folders, folder_depth;

    struct dataset dataset;
    struct sample_set train, valid;
    uint64_t request_bytes;
    uint64_t kept_files; /* of each set, that a clone holds open */
};

struct planner *loader_create(const struct job *job, unsigned clone, struct tally *tally,
                              struct fault *fault);
