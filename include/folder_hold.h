/* Keeps other jobs on this host out of a folder whose files a job changes while it runs. */
#pragma once

#include "fault.h"

/* All zero holds nothing. */
struct folder_hold {
    bool held;
    int lock;
};

/* Refuses and does not wait, since the holder may be an earlier section of the same job file. */
bool folder_hold_take(struct folder_hold *hold, const char *folder, struct fault *fault);
void folder_hold_release(struct folder_hold *hold);
