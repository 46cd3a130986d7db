/* The pipeline engine: the stages before training. A job is one of them. */
#pragma once

#include "arrivals.h"
#include "engine.h"
#include "output.h"
#include "raw_data.h"
#include "tfrecord.h"

enum stage { STAGE_INGEST, STAGE_PREPROCESS };

enum {
    COUNTER_FILES_WRITTEN,
    COUNTER_FILE_OPERATIONS,
    COUNTER_SYNCED_BYTES,
    /* The record gets those above by name. */
    COUNTER_OVERDUE,
    COUNTER_PADDING_BYTES, /* that direct writes add to the end of a file */
    /* Of finished shards only, so that their ratios hold however the run ends. */
    COUNTER_RAW_SAMPLES,
    COUNTER_RAW_BYTES,
    COUNTER_RECORDS,
    COUNTER_RECORD_BYTES,
    COUNTER_SHARD_BYTES,
    COUNTER_PROBED_BYTES,
    COUNTER_CACHED_BYTES,
};

enum { LATENCY_COMMIT, LATENCY_APPEND, LATENCY_OBJECT, LATENCY_SHARD };

enum writer_kind { WRITES_LOGS, WRITES_OBJECTS, WRITER_KINDS };

struct ingest {
    uint64_t streams, stream_size, segment_size, commit_size, sync_every;
    uint64_t object_writers, object_size, objects;
    bool preallocate;
    struct arrival_options arrivals;

    /* Writer w of a kind writes the files w, w + writers, ... and then starts again. */
    struct writer_group {
        uint64_t writers, commit_bytes;
        struct raw_family family;
    } groups[WRITER_KINDS];
};

struct preprocess {
    uint64_t workers, files, samples_per_file, sample_size, keep_percent, records_per_shard;
    const char *input;

    struct raw_data raw;
    uint64_t samples, records, shards; /* of all hosts */
    uint64_t own_shards, estimated_bytes;
};

struct pipeline {
    unsigned stage;
    const char *output_name;
    uint64_t bandwidth_target;
    struct packing packing;
    struct ingest ingest;
    struct preprocess preprocess;

    uint64_t request_bytes;
    uint64_t laps; /* times that everything is written; NEVER if time decides */
    struct output output;
};

/* What each stage does of the engine's hooks. */
struct stage_hooks {
    bool (*resolve)(struct job *job, struct fault *fault);
    void (*describe)(const struct job *job, struct report *plan);
    bool (*prepare)(struct job *job, struct fault *fault);
    struct planner *(*start)(const struct job *job, unsigned clone, struct tally *tally,
                             struct fault *fault);
    void (*report)(const struct job *job, const struct tally *tally, struct report *report);
};

extern const struct option_spec ingest_option_specs[], preprocess_option_specs[];
extern const struct stage_hooks ingest_stage, preprocess_stage;

struct planner *ingester_create(const struct job *job, unsigned clone, struct tally *tally,
                                struct fault *fault);
struct planner *preprocessor_create(const struct job *job, unsigned clone, struct tally *tally,
                                    struct fault *fault);

/* The content stream of a family's first file, in one lap. */
uint64_t ingest_first_stream(enum writer_kind kind, uint64_t lap);

/* The number, among all hosts' shards, of one of this host's. */
uint64_t preprocess_shard_number(const struct job *job, uint64_t own_shard);

/* Against ai_bandwidth_target and ai_rate, for the direction that the stage is judged by. */
void pipeline_judge_bandwidth(const struct job *job, uint64_t bytes, struct report *report);
