/*
 * Live mode. Documents arrive at a steady rate and are appended to documents_<n>.bin. When that
 * holds a segment's worth it is synced, and segment_<n> is written at full speed: an index of its
 * own, like the one being searched. The names come round again after ai_segments_kept segments.
 */
#pragma once

#include "vector.h"

enum { INGEST_FILE_DEPTH = 4, INGEST_DEPTH = 2 * INGEST_FILE_DEPTH };

struct ingest;

/* The most that the live folder holds. */
uint64_t ingest_space_bytes(const struct vector *vector);

/* Claims the live folder of this section on this host. */
bool ingest_claim(struct vector *vector, struct job *job, struct fault *fault);

/* When documents begin to arrive. Only for a running job. */
uint64_t ingest_start(const struct job *job);

/* For free(). */
struct ingest *ingest_create(const struct job *job, struct tally *tally);

/* Fills in the turn's operation, or brings its `wake_at` forward. */
bool ingest_plan(struct ingest *ingest, struct plan_turn *turn);
void ingest_complete(struct ingest *ingest, const struct op *op);
void ingest_restart(struct ingest *ingest, uint64_t now);
void ingest_finish(struct ingest *ingest, uint64_t now);
