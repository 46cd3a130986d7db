#pragma once

#include "sharding.h"

/* Fills `places`, in time proportional to the ranks that share the file. */
bool shard_place_ranks(struct sharding *sharding, struct fault *fault);
