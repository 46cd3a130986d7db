/*
 * The clones of one job section on one host, whether processes or threads. A crew lives in shared
 * memory made before fio forks. When one member fails or dies, all stop.
 */
#pragma once

#include "fault.h"

#include <stddef.h>
#include <stdint.h>

struct crew;

struct crew *crew_create(unsigned members, struct fault *fault);
void crew_destroy(struct crew *crew);

/* Gives a lone member a doorbell too, for news from another thread. */
bool crew_listen(struct crew *crew, struct fault *fault);

/* Zeroed memory that children forked later will share. */
void *shared_memory_create(size_t bytes, struct fault *fault);
void shared_memory_destroy(void *memory, size_t bytes);

/* Guards everything the members share. Survives a holder's death. Not recursive. */
void crew_lock(struct crew *crew);
void crew_unlock(struct crew *crew);

/* Tells the members that shared state changed, so that their planners are asked again. */
void crew_announce(struct crew *crew);
uint64_t crew_news(const struct crew *crew);

/* The eventfd that wakes a member, or -1 in a crew of one. */
int crew_doorbell(const struct crew *crew, unsigned member);

/* Asks for the doorbell. False if there has been news since `seen`, so that it must not sleep. */
bool crew_may_sleep(struct crew *crew, unsigned member, uint64_t seen);
void crew_woke(struct crew *crew, unsigned member);

/* The timed window opens when the last member joins; until then its start is 0. */
void crew_join(struct crew *crew, uint64_t now);
uint64_t crew_started_at(const struct crew *crew);

/* Ends the run for all: with a fault, or with NULL because its time is up. */
void crew_stop(struct crew *crew, const struct fault *fault);
bool crew_is_stopped(const struct crew *crew);
void crew_fault(struct crew *crew, struct fault *fault);

/* True for the one call that empties the crew. */
bool crew_leave(struct crew *crew, unsigned member);
bool crew_has_left(const struct crew *crew, unsigned member);

/* When a transfer may start, if all members together are to stay under `bytes_per_second`. */
uint64_t crew_reserve(struct crew *crew, uint64_t bytes, uint64_t bytes_per_second, uint64_t now);
