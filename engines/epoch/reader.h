/* One loader worker reading one sample at a time: open, evict, probe, read to the end, close. */
#pragma once

#include "npy.h"
#include "numbers.h"
#include "op.h"
#include "samples.h"
#include "timeline.h"

/*
 * NumPy reads an npz as a page at its start, the record at its end, then steps of this size. The
 * small start keeps the kernel's readahead short, which matters on storage with high latency.
 */
#define NUMPY_STEP_BYTES (252 * KIB)

/* What a clone's readers share. */
struct reader_pool {
    const struct job *job;
    uint64_t request_bytes, probe_stride, samples_begun;
    bool reads_as_numpy;
    /* Files of many samples stay open, as many of each set as `kept_most`. */
    struct kept_files {
        const struct sample_set *set;
        int *handles;
    } kept[2];
    uint64_t kept_most;
};

enum reader_stage {
    READER_OPEN,
    READER_EVICT,
    READER_PROBE,
    READER_READ,
    READER_CLOSE,
    READER_DONE
};

struct reader {
    const struct sample_set *set;
    struct sample sample;
    const char *path;
    enum reader_stage stage;
    int handle, *kept_handle;
    bool opened, evicts, probes, seeks_directory;
    uint64_t position;
    uint64_t started; /* the sample's first operation */
    struct load load; /* added to by each sample */
    char *path_room;
    struct npz_checker *checker;
};

bool reader_pool_init(struct reader_pool *pool, const struct sample_set *const sets[2],
                      struct fault *fault);
void reader_pool_release(struct reader_pool *pool);

bool reader_init(struct reader *reader, const struct sample_set *set, struct fault *fault);
void reader_release(struct reader *reader);

bool reader_begin(struct reader *reader, struct reader_pool *pool, const struct sample_set *set,
                  uint64_t index, bool evicts, struct fault *fault);

/* One operation at a time, until the stage is READER_DONE. */
void reader_plan(struct reader *reader, const struct reader_pool *pool, struct op *op);
bool reader_complete(struct reader *reader, const struct reader_pool *pool, const struct op *op,
                     struct fault *fault);
