/* The commands, as `struct command` runs them. */
#pragma once

#include "../arguments.h"

int command_run(const struct arguments *arguments, struct fault *fault);
int command_search(const struct arguments *arguments, struct fault *fault);
int command_report(const struct arguments *arguments, struct fault *fault);
int command_compare(const struct arguments *arguments, struct fault *fault);
int command_doctor(const struct arguments *arguments, struct fault *fault);
int command_plan(const struct arguments *arguments, struct fault *fault);
int command_prepare(const struct arguments *arguments, struct fault *fault);
int command_clean(const struct arguments *arguments, struct fault *fault);
int command_list(const struct arguments *arguments, struct fault *fault);
int command_options(const struct arguments *arguments, struct fault *fault);
