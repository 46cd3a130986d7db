/*
 * An engine is option tables and a planner. engines/<name>/ defines `<name>_engine`, and the build
 * makes libfio-ai-<name>.so from it. The hooks are listed in the order in which they run.
 * One that fails leaves a fault. Every member is required unless it is marked optional.
 */
#pragma once

#include "histogram.h"
#include "job.h"
#include "planner.h"
#include "report.h"

enum { TALLY_COUNTERS = 32, TALLY_LATENCIES = 8 };

/* What one clone's planner measures. The core zeroes it after the ramp and sums it over clones. */
struct tally {
    uint64_t counters[TALLY_COUNTERS];
    struct histogram latencies[TALLY_LATENCIES];
};

struct engine {
    const char *name;
    size_t workload_bytes; /* of `job->workload`, which the core allocates and zeroes */
    const struct option_group *options; /* within the workload; ends with NULL specs */
    /* Optional. The record gets the tally's slots under these names. Each list ends with NULL. */
    const char *const *counters, *const *latencies;

    /* In fio's parent: checks the options, completes the workload, and fills `job->needs`. */
    bool (*resolve)(struct job *job, struct fault *fault);
    /* Anywhere after that: the sizes and rates that follow, ending with report_plan. */
    void (*describe)(const struct job *job, struct report *plan);
    /* In fio's parent, untimed: lays out data and sets up `job->shared`. */
    bool (*prepare)(struct job *job, struct fault *fault);
    /*
     * In each of `job->clones`, untimed: the planner of that clone's share of the tasks. From here
     * on the workload is read-only.
     */
    struct planner *(*start)(const struct job *job, unsigned clone, struct tally *tally,
                             struct fault *fault);
    /* Optional. In the first clone, a few times a second: how far the run is, in a few words. */
    void (*progress)(const struct job *job, char *text, size_t size);
    /*
     * In the last clone to end, unless there was a fault other than an interruption. The report
     * starts as a comparable pass, and needs a report_headline.
     */
    void (*report)(const struct job *job, const struct tally *tally, struct report *report);
    /* Optional. Frees what the workload points to, however far `resolve` got. */
    void (*release)(struct job *job);
};

/* Made by the build; ends with NULL. Only the fio-ai command and tests link it. */
extern const struct engine *const all_engines[];
