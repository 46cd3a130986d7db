#include "folder_hold.h"

#include "storage.h"

bool folder_hold_take(struct folder_hold *hold, const char *folder, struct fault *fault)
{
    hold->lock = storage_try_lock(folder, fault);
    hold->held = hold->lock >= 0;
    return hold->held || fail_input(fault,
                                    "%s is in use by another job: give this one another name, "
                                    "directory or ai_first_rank",
                                    folder);
}

void folder_hold_release(struct folder_hold *hold)
{
    if (hold->held)
        storage_unlock(hold->lock);
    hold->held = false;
}
