/*
 * Standings as files in <directory>/fio-ai/meetings/, one for each section and host:
 *
 *   fio-ai meeting 1 <ai_meeting> <1 + a host that failed, or 0> <count> <value> <count> ...
 *
 * The first host reads the others' files, and keeps in its own what all have passed.
 */
#pragma once

#include "job.h"
#include "standing.h"

#include <limits.h>

struct board {
    char folder[PATH_MAX];
    const struct job *job;
    struct standing posted;
    bool present;  /* this host's file is of this run */
    bool complete; /* and so are all that it reads */
    unsigned misses;
    uint64_t absent; /* a host that has not been seen yet */
    uint64_t failed; /* 1 + a host, or 0 */
    struct standing hosts[];
};

size_t board_bytes(const struct job *job);

/* `board` is zeroed. */
bool board_open(struct board *board, const struct job *job, struct fault *fault);

/* Posts `own`, and brings `agreed` up to date. */
bool board_exchange(struct board *board, const struct standing *own, struct standing *agreed,
                    struct fault *fault);

/* Whether a host whose file this one reads has never been seen. */
static inline bool board_is_waiting_for_contact(const struct board *board)
{
    return board->job->options.host ? !board->present : !board->complete;
}

void board_abandon(struct board *board);
