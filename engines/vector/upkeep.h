/*
 * What goes on around a clone's reads: opening its files, and with buffered I/O, evicting and
 * probing the page cache. A range is evicted after its read, so that no query waits for that.
 */
#pragma once

#include "vector.h"

enum { INDEX_FILE, DOCUMENT_FILE, UPKEEP_FILES };

struct eviction {
    unsigned file;
    uint64_t offset, length;
};

struct upkeep {
    const struct job *job;
    struct tally *tally;
    const struct stored_file *files[UPKEEP_FILES];
    int handles[UPKEEP_FILES];
    unsigned file_count, opens_planned;
    unsigned unready; /* files not yet open and wholly evicted */
    struct eviction *evictions;
    unsigned eviction_count;
    uint64_t reads;
    enum { PROBE_NONE, PROBE_OUT, PROBE_BACK } probe;
    struct op probed; /* the read that waits for its probe */
};

bool upkeep_init(struct upkeep *upkeep, const struct job *job, struct tally *tally);
void upkeep_release(struct upkeep *upkeep);

/* Fills in an operation that comes before any new read. Its owner is the upkeep, or a read's. */
bool upkeep_plan(struct upkeep *upkeep, struct op *op);
void upkeep_complete(struct upkeep *upkeep, const struct op *op);

/* Points a read at its file. It may become a probe, and come back later from upkeep_plan. */
void upkeep_send(struct upkeep *upkeep, unsigned file, struct op *op);
void upkeep_note_read(struct upkeep *upkeep, unsigned file, const struct op *op);
