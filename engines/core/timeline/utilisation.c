#include "utilisation.h"

#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

void utilisation_report(const struct utilisation *utilisation, const struct job *job,
                        const struct timeline_totals *totals, struct report *report)
{
    double au = utilisation->percent, target = utilisation->target;
    double stall = in_seconds(totals->training.elapsed - totals->training.compute);
    report_number(report->metrics, "au_percent", au);
    report_number(report->metrics, "au_target_percent", target);
    report_number(report->metrics, "stall_seconds", stall);
    report_series(report, "au_percent", &totals->compute_over_time, 100.0 / SECOND);
    report_headline(report, "au_percent", BETTER_HIGHER);
    /* Rounded down, so that a miss never reads as the target. */
    if (!isnan(au))
        report_line(report, "utilisation",
                    "AU %.1f%% on %" PRIu64 " x %s (target %g%%), stalled %s",
                    floor(10 * au + 1e-6) / 10, job->options.accelerators,
                    job->options.accel_type ?: "accelerator", target, show_seconds(stall).text);
    report->kept_up = au >= target;
}

void utilisation_judge(const struct utilisation *utilisation, const struct timeline_totals *totals,
                       struct report *report)
{
    double au = utilisation->percent, target = utilisation->target;
    uint64_t steps = totals->training.steps;
    if (au < target)
        report_verdict(report, STATUS_FAIL, "AU %.2f%% is below the target of %g%%", au, target);
    else if (utilisation->whole_percent < target)
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: AU is %.1f%%, but %.1f%% with %s, so prefetch may hide "
                       "slow storage",
                       au, utilisation->whole_percent, utilisation->left_out);
    else if (au * (1 - (double)utilisation->unseen_steps / (double)steps) < target)
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: the I/O of up to %" PRIu64 " steps in %" PRIu64
                       " may lie in ramp_time or after the runtime",
                       utilisation->unseen_steps, steps);
}
