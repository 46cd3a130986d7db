/* A section of one of fio's own engines, in the terms of a record. */
#include "result.h"

#include "../job/job_file.h"
#include "../values.h"
#include "numbers.h"
#include "random.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static json_t *describe_setup(const json_t *section)
{
    uint64_t hash = 0;
    const char *option;
    char directory[PATH_MAX];
    json_t *value, *setup = json_object();
    json_object_foreach ((json_t *)section, option, value) {
        if (strcmp(option, "directory") != 0 && strcmp(option, "new_group") != 0 &&
            !is_secret_option(option))
            hash += hash_text(hash_text(0, option), text_of(value));
    }
    report_text(setup, "version", FIO_AI_VERSION);
    json_object_set_new(setup, "workload_hash", json_format("%016" PRIx64, hash));
    report_text(setup, "directory", section_directory(section, directory) ? directory : ".");
    report_text(setup, "transport",
                member_at(section, "ioengine") ? text_at(section, "ioengine") : "psync");
    return setup;
}

static void describe_latency(json_t *entry, const char *direction, const json_t *side)
{
    static const char *const percentiles[][2] = {{"p50_ms", "50.000000"},
                                                 {"p90_ms", "90.000000"},
                                                 {"p95_ms", "95.000000"},
                                                 {"p99_ms", "99.000000"},
                                                 {"p99_9_ms", "99.900000"}};
    json_t *latency = report_section(report_section(entry, "latency"), direction);
    json_object_set(latency, "count", member_at(side, "total_ios"));
    report_number(latency, "mean_ms", number_at(side, "clat_ns.mean") / 1e6);
    for (size_t at = 0; at < COUNT_OF(percentiles); at++) {
        const json_t *time =
            json_object_get(member_at(side, "clat_ns.percentile"), percentiles[at][1]);
        report_number(latency, percentiles[at][0], time ? json_number_value(time) / 1e6 : NAN);
    }
    report_number(latency, "max_ms", number_at(side, "clat_ns.max") / 1e6);
}

void stock_describe(json_t *entry, const json_t *section, const json_t *statistics)
{
    static const char *const keys[][3] = {{"read", "bytes_read", "read_bytes_per_second"},
                                          {"write", "bytes_written", "write_bytes_per_second"}};
    struct report report = {.metrics = entry};
    double seconds =
        fmax(number_at(statistics, "read.runtime"), number_at(statistics, "write.runtime")) / 1e3;
    report_text(entry, "stage", "final");
    report_number(entry, "seconds", seconds);
    for (size_t at = 0; at < COUNT_OF(keys); at++) {
        const json_t *side = member_at(statistics, keys[at][0]);
        uint64_t bytes = count_at(side, "io_bytes");
        double rate = ratio((double)bytes, seconds);
        report_count(entry, keys[at][1], bytes);
        report_number(entry, keys[at][2], rate);
        if (!bytes)
            continue;
        report_headline(&report, keys[at][2], BETTER_HIGHER);
        describe_latency(entry, keys[at][0], side);
        result_add_row(entry, keys[at][0], "%s/s, %.0f requests/s; %s in %s", show_bytes(rate).text,
                       number_at(side, "iops"), show_bytes((double)bytes).text,
                       show_seconds(seconds).text);
    }
    json_object_set_new(entry, "setup", describe_setup(section));
    result_not_comparable(entry, "a job of fio's own is not a shipped workload");
}
