/* fio as a child process: its surroundings, its progress lines, and its end. */
#pragma once

#include "launch.h"

#include <sys/types.h>

struct child {
    char *const *command;
    const json_t *environment; /* added to this process's */
    const char *output;        /* the file for its standard output */
    const char *label;
};

/* Its parts, for running several at once. The first returns a signalfd, or -1. */
int child_catch_signals(void);
pid_t child_start(char *const *command, const json_t *environment, int input, int output,
                  int errors);
void child_kill_family(pid_t fio);

/* Fills the launch's messages, wait_status and interrupted. */
bool child_run(const struct child *child, struct launch *launch, struct fault *fault);
