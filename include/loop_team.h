/* Untimed work: planners that run to their end, each in a loop of its own. */
#pragma once

#include "loop.h"

enum { LOOP_TEAM_MOST = 32 };

/* On the calling thread. The config needs no crew. */
bool loop_run_alone(struct loop_config config, struct fault *fault);

/* Called on the waiting thread ten times a second. False stops the team. */
typedef bool loop_team_watch(void *context, struct fault *fault);

/* On a thread for each planner, with `config` for the rest. When one fails, all stop. */
bool loop_team_run(struct loop_config config, struct planner *const *planners, unsigned count,
                   loop_team_watch *watch, void *context, struct fault *fault);
