/* How far a host has come. Hosts meet by exchanging standings: all have passed the lowest count. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum meeting {
    MEET_SETUP,   /* the steps of preparing a job */
    MEET_INPUT,   /* the sections before this one are over */
    MEET_START,   /* the timed window opens */
    MEET_STEP,    /* batches that are loaded; only in lock-step */
    MEET_SAVE,    /* the start and the end of each save */
    MEET_RESTORE, /* and of each restore */
    MEET_END,
    MEETINGS,
};

struct standing {
    uint64_t counts[MEETINGS];
    uint64_t values[MEETINGS]; /* brought to the latest meeting; all learn the largest */
};

/* Raises `agreed` to what all the hosts have reached. False if that changes nothing. */
bool standing_agree(struct standing *agreed, const struct standing *hosts, size_t count);

bool standing_is_ahead(const struct standing *one, const struct standing *other);

/* The descriptors, separated by commas, through which the fio-ai command carries standings. */
#define LINKS_VARIABLE "FIO_AI_LINKS"

/* With ai_relay, these start the lines that go to the fio-ai command through fio's output. */
#define RECORD_PREFIX "fio-ai-record: "
#define PULSE_PREFIX "fio-ai-pulse: " /* then the seconds for which storage has not answered */
