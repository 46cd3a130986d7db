/* fio as a child process: its surroundings, its progress lines, and its end. */
#pragma once

#include "launch.h"

struct child {
    char *const *command;
    const json_t *environment; /* added to this process's */
    const char *output;        /* the file for its standard output */
    const char *label;
};

/* Fills the launch's messages, wait_status and interrupted. */
bool child_run(const struct child *child, struct launch *launch, struct fault *fault);
