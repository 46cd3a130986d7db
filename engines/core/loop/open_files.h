/* The files that a planner has open, so that a run which ends early leaks none. */
#pragma once

#include "transport.h"

struct open_files {
    bool *is_open; /* by handle */
    size_t room;
};

/* False if out of memory. */
bool open_files_add(struct open_files *files, int handle);
/* Before its close is sent: an open that reuses the handle may be the first to complete. */
void open_files_remove(struct open_files *files, int handle);

/* Closes the rest through an idle transport, and frees the list. */
void open_files_close(struct open_files *files, struct transport *transport);
