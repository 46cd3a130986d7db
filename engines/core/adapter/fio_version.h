/*
 * fio's headers, and all that differs between the versions supported (3.28 and later). The adapter
 * keeps clear of what changed: for_each_td, the flag for the ramp's end, and who sets issue times.
 */
#pragma once

/* fio has a JSON writer of its own, whose names are also Jansson's. */
#define __JSON__H
struct json_object;
#define histogram fio_histogram

#include <fio.h>
#include <optgroup.h>

#undef histogram
#undef min
#undef max

/* fio's jobs, in the order of the job file. */
static inline unsigned fio_job_count(void)
{
    return thread_number;
}

static inline struct thread_data *fio_job_at(unsigned index)
{
    return tnumber_to_td(index);
}
