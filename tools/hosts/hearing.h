/* What one host's fio prints, sorted into records, pulses, statistics and messages. */
#pragma once

#include "../run/display.h"
#include "../run/launch.h"

#include <stdint.h>
#include <stdio.h>

struct growing_text {
    char *text;
    size_t length, room;
};

struct hearing {
    const char *name;
    struct launch *launch;
    struct display *display;
    bool shows_progress;
    double quiet_seconds; /* for which its job may run with no engine at work */

    uint64_t heard_at;
    bool greeted;      /* an engine has spoken */
    bool timed;        /* so pulses are due */
    double unanswered; /* seconds, by the last pulse */
    bool failed;       /* a record has an error */
    struct growing_text line, statistics;
};

void hearing_take(struct hearing *hearing, const char *bytes, size_t count);

/* Completes the launch. It gets a `failure` if the connection explains missing records. */
void hearing_end(struct hearing *hearing);

/* Gives the launch a `failure` if the host has been silent for too long. */
bool hearing_has_stalled(struct hearing *hearing, double timeout);
