/* The files that a planner has open, so that a run which ends early leaks none. */
#pragma once

#include "transport.h"

struct open_files {
    bool *is_open; /* by handle */
    size_t room;
};

/* Follows a finished open or close. False if out of memory. */
bool open_files_note(struct open_files *files, const struct op *op);

/* Closes the rest through an idle transport, and frees the list. */
void open_files_close(struct open_files *files, struct transport *transport);
