/* The epoch engine: accelerators that train or infer on samples, in a new order every epoch. */
#pragma once

#include "arrivals.h"
#include "inference_log.h"
#include "samples.h"
#include "training.h"

enum { LATENCY_SAMPLE, LATENCY_QUERY };

struct epoch {
    struct training training;
    unsigned format;
    uint64_t folders, folder_depth;
    struct arrival_options arrivals;
    struct log_files log;

    struct dataset dataset;
    struct sample_set train, valid;
    uint64_t request_bytes;
    bool reads_as_numpy;
    uint64_t kept_files; /* of each set, that a clone holds open */
};

struct planner *loader_create(const struct job *job, unsigned clone, struct tally *tally,
                              struct fault *fault);

/* With a latency target, single queries take the place of batches. */
static inline bool epoch_serves(const struct epoch *epoch)
{
    return epoch->arrivals.latency_target;
}

/* Before the dataset is sized, and after. */
bool server_check(struct epoch *epoch, const struct job *job, struct fault *fault);
bool server_resolve(struct epoch *epoch, const struct job *job, struct fault *fault);
struct planner *server_create(const struct job *job, unsigned clone, struct tally *tally,
                              struct fault *fault);
void server_report(const struct job *job, const struct tally *tally, struct report *report);
