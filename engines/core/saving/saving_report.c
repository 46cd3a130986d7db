#include "clone.h"
#include "numbers.h"
#include "saving.h"
#include "units.h"

#include <math.h>

/* Less than this fits in a device's write cache. */
#define SHORTEST_JUDGED SECOND

static void judge_target(const struct saving *saving, const struct job *job,
                         const struct rounds *rounds, struct report *report)
{
    double rate = rounds_rate_per_accelerator(rounds, job), target = (double)saving->write_target;
    uint64_t unfinished = rounds_unfinished_time(rounds, job);
    /* At best, the unfinished save would have ended with the run. */
    if (unfinished)
        rate = fmin(rate, (double)(rounds->bytes + saving->sizes[0].bytes) /
                              in_seconds(rounds->time + unfinished) /
                              (double)job->options.accelerators);
    report_number(report->metrics, "target_bytes_per_second_per_accelerator", target);
    if (rate < target)
        report_verdict(report, STATUS_FAIL,
                       "saves wrote %s/s per accelerator, below the target of %s/s",
                       show_bytes(rate).text, show_bytes(target).text);
    else if (rounds->time < SHORTEST_JUDGED)
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: all saves took %s",
                       show_seconds(in_seconds(rounds->time)).text);
}

static void compare_with_full(const struct saving *saving, const struct job *job,
                              const struct rounds *rounds, struct report *report)
{
    struct sharding plain = saving->sharding;
    plain.quantize = ELEMENT_FP32;
    double full = 0;
    for (uint64_t index = 0; index < job->options.accelerators; index++)
        full += (double)sharding_rank_bytes(&plain, job->options.first_rank + index, false);
    double percent = 100 * ratio((double)rounds->bytes / (double)rounds->count, full);
    report_number(report->metrics, "share_of_full_save_percent", percent);
    report_line(report, "saved", "%.1f%% of the bytes of full saves", percent);
}

void saving_report(const struct saving *saving, const struct job *job,
                   const struct saving_shared *shared, uint64_t trained, struct report *report)
{
    const struct rounds *rounds = &shared->rounds;
    report_text(report->metrics, "checkpoint_folder", saving->store.folder);
    rounds_report(rounds, job, &(struct round_names){"checkpoints", "save", true}, report);
    double unfinished = in_seconds(rounds_unfinished_time(rounds, job));
    report_number(report->metrics, "unfinished_save_seconds", unfinished);
    if (unfinished > 0)
        report_line(report, "unfinished", "a save had lasted %s when the run ended",
                    show_seconds(unfinished).text);
    if (!rounds->count) {
        if (saving->write_target)
            report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: no save was finished");
        return;
    }
    double count = (double)rounds->count, stall = in_seconds(rounds->stall);
    double lost = trained ? 100 * stall / (stall + in_seconds(trained)) : NAN;
    report_number(report->metrics, "save_sync_seconds", in_seconds(rounds->sync_time) / count);
    report_number(report->metrics, "delete_seconds", in_seconds(rounds->delete_time));
    report_number(report->metrics, "checkpoint_stall_seconds", stall);
    report_number(report->metrics, "training_time_lost_percent", lost);
    report_line(report, "durability", "%s in fsync per save; deletes took %s in all",
                show_seconds(in_seconds(rounds->sync_time) / count).text,
                show_seconds(in_seconds(rounds->delete_time)).text);
    if (trained)
        report_line(report, "stall", "%s per checkpoint: %.1f%% of training time lost",
                    show_seconds(stall / count).text, lost);
    if (saving->sharding.quantize || saving->sharding.changed_percent)
        compare_with_full(saving, job, rounds, report);
    if (saving->write_target)
        judge_target(saving, job, rounds, report);
    if (job->in_memory)
        report_not_comparable(report, "the checkpoints went to a file system in memory");
}
