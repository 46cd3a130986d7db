/* This process as a task of mpirun or srun. */
#pragma once

#include "fault.h"
#include "mpi_link.h"
#include "numbers.h"
#include "standing.h"

#include <jansson.h>

/* MPI has nothing to sleep on, so a task looks for messages: often while its host waits. */
#define TASK_WAITING_PAUSE (50 * MICROSECOND)
#define TASK_PAUSE (5 * MILLISECOND)
#define TASK_PING_INTERVAL (250 * MILLISECOND)

enum task_tag {
    TAG_HELLO,     /* to the first task: "<version> <host name>" */
    TAG_ORDER,     /* from it: an order of agent.h */
    TAG_OUTPUT,    /* to it: what fio printed */
    TAG_EXITED,    /* to it: fio's wait status, as an int */
    TAG_STANDING,  /* both ways: a task_standing */
    TAG_INTERRUPT, /* from it */
    TAG_PING,      /* from it */
    TAG_DISMISS,   /* from it, and then back */
    TAG_LEAVE,     /* from it, once all have answered that */
};

struct task_standing {
    uint64_t link;
    struct standing standing;
};

/* Whether a launcher started this process as one of several. */
bool tasks_were_launched(void);

/* The first task gets the hosts' names. The others serve it, and return NULL when it is done. */
json_t *tasks_join(uint64_t timeout, struct fault *fault);

/* After tasks_join. */
const struct mpi_link *tasks_link(void);

/* Ends the other tasks. If one does not answer, ends this one too, with `status` or the fault's. */
void tasks_dismiss(size_t tasks, int status, const struct fault *fault);
