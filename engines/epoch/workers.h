/* A clone's share of the workers that load samples. They are dealt to the clones in turn. */
#pragma once

#include "epoch.h"
#include "reader.h"

struct worker {
    struct reader reader;
    uint64_t stream, index; /* its data stream among all hosts', and its place in that */
    uint64_t turn;          /* the step it loads for; in a server, the queries it has taken */
    uint64_t due;           /* in a server, of the query in hand */
    /* Of the batch in hand. */
    const struct sample_set *set;
    uint64_t order, samples, position, end;
    bool evicts;
    struct worker *next;
};

struct worker_queue {
    struct worker *first, *last;
};

struct workers {
    struct reader_pool pool;
    struct inference_log log;
    struct tally *tally;
    struct worker_queue ready; /* for their next operation */
    uint64_t count;
    struct worker *all;
};

bool workers_hire(struct workers *workers, const struct job *job, unsigned clone,
                  struct tally *tally, struct fault *fault);
void workers_release(struct workers *workers);

/* Gives a worker the samples at `count` positions of an epoch's order, and makes it ready. */
void workers_assign(struct workers *workers, struct worker *worker, struct step_place place,
                    uint64_t position, uint64_t count);

/* The next operation of the log or of a ready worker. PLAN_DONE once `ending` and all is logged. */
enum plan_answer workers_plan(struct workers *workers, bool ending, struct plan_turn *turn);

/* Sets `finished` to the worker whose batch this completes, or to NULL. */
bool workers_complete(struct workers *workers, const struct op *op, struct worker **finished,
                      struct fault *fault);
