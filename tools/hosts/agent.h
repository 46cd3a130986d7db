/* The fio on this machine that stands for one host: the host's own, or a client of its server. */
#pragma once

#include "fault.h"
#include "standing.h"

#include <jansson.h>
#include <sys/types.h>

enum { AGENT_LINKS_MOST = 256 };

/* All zero is one that has not started. */
struct agent {
    pid_t process; /* 0 once it has ended */
    int wait_status;
    bool started;
    int output; /* a file in memory, where no writer waits and lines do not mix */
    off_t read_to;
    uint64_t interrupted_at;
    size_t link_count;
    int *links; /* one for each section, for standings */
};

/* A job and its variables as bytes that can be sent: texts that each end with a NUL. */
struct order {
    char *data;
    size_t bytes;
};

bool order_of_job(struct order *order, const json_t *job, size_t links, struct fault *fault);

/* `server` is NULL to run the job here. */
bool agent_start(struct agent *agent, const struct order *order, const char *server,
                 struct fault *fault);

/* What fio has printed since the last call, as far as it fits. */
size_t agent_read(struct agent *agent, char *bytes, size_t room);

/* Asks fio to end. agent_has_ended kills it if that takes long. */
void agent_interrupt(struct agent *agent);
bool agent_has_ended(struct agent *agent);

/* The next standing that a section has sent; false if there is none. */
bool agent_take_standing(struct agent *agent, size_t link, struct standing *standing);
void agent_give_standing(struct agent *agent, size_t link, const struct standing *standing);

/* Sleeps until a section sends, a signal comes or the time is over. True on a signal to end. */
bool agent_sleep(const struct agent *agent, int signals, uint64_t time);

void agent_release(struct agent *agent);
