/* The command line. Every flag is declared once, in a table that the parser and --help share. */
#pragma once

#include "fault.h"

#include <jansson.h>
#include <stddef.h>
#include <stdio.h>

enum flag_group {
    FLAGS_DIRECTORY = 1 << 0,
    FLAGS_JOB = 1 << 1,
    FLAGS_OUTPUT = 1 << 2,
    FLAGS_RUN = 1 << 3,
    FLAGS_SEARCH = 1 << 4,
    FLAGS_COMPARE = 1 << 5,
    FLAGS_JSON = 1 << 6,
    FLAGS_MARKDOWN = 1 << 7,
    FLAGS_HOSTS = 1 << 8,
};

enum { SETS_MOST = 256 };

/* A flag that was not given is NULL. */
struct arguments {
    char **operands;
    size_t operand_count;
    const char *directory, *accelerators, *accel_type, *size;
    const char *sets[SETS_MOST + 1];
    const char *out, *describe, *repeat, *isolation, *most, *tolerance;
    const char *json, *junit, *markdown, *help;
    const char *hosts, *host_timeout;
    json_t *fleet; /* of hosts/fleet.h, from those two or from MPI */
};

struct command {
    const char *name, *operands, *help;
    size_t least_operands, most_operands;
    unsigned flags;
    /* Returns the exit status, unless it leaves a fault. */
    int (*run)(const struct arguments *arguments, struct fault *fault);
};

/* `words` starts with the command's name. */
bool arguments_parse(struct arguments *arguments, const struct command *command, int count,
                     char **words, struct fault *fault);

void arguments_print_help(FILE *out, const struct command *command);
