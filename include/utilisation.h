/* Accelerator utilisation (AU) against its target: the verdict of every engine with a timeline. */
#pragma once

#include "job.h"
#include "report.h"
#include "timeline.h"

struct utilisation {
    double percent, target; /* NAN if no step counted */
    double whole_percent;   /* with what `percent` leaves out */
    const char *left_out;   /* in words */
    uint64_t unseen_steps;  /* whose I/O may have come before the measurement, or after it */
};

/* Adds the metrics and the row. */
void utilisation_report(const struct utilisation *utilisation, const struct job *job,
                        const struct timeline_totals *totals, struct report *report);

/* For a run with enough steps: it passes only if nothing outside the measurement could fail it. */
void utilisation_judge(const struct utilisation *utilisation, const struct timeline_totals *totals,
                       struct report *report);
