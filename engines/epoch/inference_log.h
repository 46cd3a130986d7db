/*
 * The log of answers that an inference server keeps: one per clone, appended through the page
 * cache, synced when a segment is full or the run ends. The oldest of a few segments is reused.
 */
#pragma once

#include "job.h"
#include "op.h"

#include <limits.h>

struct log_files {
    uint64_t entry_bytes; /* 0 keeps no log */
    char folder[PATH_MAX];
};

struct inference_log {
    const struct job *job;
    const struct log_files *files;
    unsigned clone;
    enum { LOG_UNLINK, LOG_OPEN, LOG_APPEND, LOG_CLOSE } stage;
    bool busy;
    int handle;
    uint64_t segment, offset, backlog;
    char path[PATH_MAX + 64];
};

/* The most that one clone's log takes on storage, and its files. */
#define LOG_SEGMENT_BYTES (UINT64_C(256) << 20)
enum { LOG_SEGMENTS = 4 };

bool log_files_prepare(struct log_files *files, struct job *job, uint64_t space,
                       struct fault *fault);

void inference_log_add(struct inference_log *log, uint64_t entries);

/* While this holds, no more inferences may start: storage is not taking the log. */
bool inference_log_is_behind(const struct inference_log *log);

/* Fills in the log's next operation, if it has one. `ending` says that no entry will follow. */
bool inference_log_plan(struct inference_log *log, bool ending, struct op *op);

/* False if the operation was not the log's. */
bool inference_log_complete(struct inference_log *log, const struct op *op);

bool inference_log_is_closed(const struct inference_log *log);
