/* What an engine says about a run: metrics for the record, lines for people, and a verdict. */
#pragma once

#include "histogram.h"
#include "series.h"

#include <jansson.h>
#include <stdbool.h>

/* From best to worst. */
enum status { STATUS_PASS, STATUS_INCONCLUSIVE, STATUS_FAIL, STATUS_ERROR };
extern const char *const status_names[];

struct report {
    json_t *metrics, *summary, *reasons;
    enum status status;
    bool comparable;
    bool kept_up; /* the workload never waited, so the client cannot have been the limit */

    /* Measured by the core, for the engine to divide by. */
    double seconds;
    uint64_t bytes_read, bytes_written;
};

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

void report_count(json_t *object, const char *name, uint64_t count);
void report_number(json_t *object, const char *name, double number);
void report_text(json_t *object, const char *name, const char *text); /* NULL gives null */

/* The object under `name`, which is made if it is missing. */
json_t *report_section(json_t *object, const char *name);

/* A row of the summary. */
void report_line(struct report *report, const char *label, const char *format, ...) PRINTF_LIKE(3);

/* The row of a job that both reads and writes. */
void report_bandwidth(struct report *report);
/* Lowers the status to `status`, saying why. */
void report_verdict(struct report *report, enum status status, const char *format, ...)
    PRINTF_LIKE(3);
void report_not_comparable(struct report *report, const char *format, ...) PRINTF_LIKE(2);

/* Adds percentiles under "latency", and a row to the summary. Skips an empty histogram. */
void report_latency(struct report *report, const char *name, const struct histogram *histogram);

/* Adds a series under "series": each interval's amount per second, times `scale`. */
void report_series(struct report *report, const char *name, const struct series *series,
                   double scale);

/* Names a metric by which runs are compared. The first one named leads. */
enum better { BETTER_HIGHER, BETTER_LOWER };
void report_headline(struct report *report, const char *metric, enum better better);

/* What every engine's `describe` states: see docs/results.md. NAN where only storage decides. */
struct plan_figures {
    uint64_t space_bytes, files;
    double read_bytes_per_second, write_bytes_per_second, iops, seconds;
    const char *search_option; /* NULL without a target */
};

void report_plan(struct report *report, const struct plan_figures *plan);

/* A JSON string of any bytes: paths need not be UTF-8. */
json_t *json_text(const char *text);

/* "" for anything but a string. */
const char *text_of(const json_t *string);
