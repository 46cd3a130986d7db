/* What a transport has to say about a finished run. */
#include "clone.h"
#include "units.h"
#include <inttypes.h>

#define UNSENT_SHARE_MOST 0.01

/* The last of some routes that any byte took, which is the weakest; NULL if none was taken. */
static const char *weakest_route(const struct transport_stats *stats, enum route first,
                                 enum route last)
{
    static const char *const names[ROUTES] = {
        [ROUTE_PMEM_BYTE] = "byte",
        [ROUTE_PMEM_CACHE_LINE] = "cache_line",
        [ROUTE_PMEM_PAGE] = "page",
        [ROUTE_GPU_DIRECT] = "direct",
        [ROUTE_GPU_EITHER] = "direct_or_compatibility",
        [ROUTE_GPU_COMPATIBILITY] = "compatibility",
    };
    for (enum route route = last; route >= first; route--) {
        if (stats->route_bytes[route])
            return names[route];
    }
    return NULL;
}

static void report_pmem2(const struct transport_stats *stats, struct report *report)
{
    const char *granularity = weakest_route(stats, ROUTE_PMEM_BYTE, ROUTE_PMEM_PAGE);
    report_text(report_section(report->metrics, "pmem2"), "store_granularity", granularity);
    if (granularity)
        report_line(report, "libpmem2", "store granularity %s%s", granularity,
                    stats->route_bytes[ROUTE_PMEM_PAGE] ? ": an ordinary mapping, not DAX" : "");
}

static void report_cufile(const struct transport_stats *stats, struct report *report)
{
    const char *mode = weakest_route(stats, ROUTE_GPU_DIRECT, ROUTE_GPU_COMPATIBILITY);
    int gpus = __builtin_popcountll(stats->gpus_used);
    json_t *cufile = report_section(report->metrics, "cufile");
    report_text(cufile, "mode", mode);
    report_count(cufile, "gpus", (uint64_t)gpus);
    report_count(cufile, "host_only_bytes", stats->route_bytes[ROUTE_PLAIN]);
    json_object_set_new(cufile, "checksums_checked",
                        report->bytes_read ? json_boolean(!stats->unseen_bytes) : json_null());
    report_line(report, "cuFile", "mode %s, on %s%s", mode ?: "unused",
                show_count((uint64_t)gpus, "GPU").text,
                stats->unseen_bytes  ? "; reads stayed there, with no checksum checked"
                : report->bytes_read ? "; reads were copied to the host for their checks"
                                     : "");
    if (!mode)
        report_not_comparable(report, "no data went through cuFile");
    else if (stats->route_bytes[ROUTE_GPU_COMPATIBILITY])
        report_not_comparable(report, "cuFile ran in compatibility mode, through host memory");
    else if (stats->route_bytes[ROUTE_GPU_EITHER])
        report_not_comparable(report, "cuFile was free to use its compatibility mode: set "
                                      "CUFILE_ALLOW_COMPAT_MODE=false");
}

static void report_s3(const struct transport_stats *stats, struct report *report)
{
    const uint64_t *by_cause = stats->retries;
    uint64_t retries =
        by_cause[RETRY_THROTTLED] + by_cause[RETRY_SERVER_ERROR] + by_cause[RETRY_CONNECTION];
    json_t *s3 = report_section(report->metrics, "s3");
    report_count(s3, "requests", stats->requests);
    report_count(s3, "bytes_uploaded", stats->uploaded_bytes);
    report_count(s3, "retries", retries);
    report_count(s3, "retries_throttled", by_cause[RETRY_THROTTLED]);
    report_count(s3, "retries_server_error", by_cause[RETRY_SERVER_ERROR]);
    report_count(s3, "retries_connection", by_cause[RETRY_CONNECTION]);
    report_line(report, "S3",
                "%" PRIu64 " requests; retried %" PRIu64 " throttled, %" PRIu64
                " failed and %" PRIu64 " cut off",
                stats->requests, by_cause[RETRY_THROTTLED], by_cause[RETRY_SERVER_ERROR],
                by_cause[RETRY_CONNECTION]);
    double unsent = (double)report->bytes_written - (double)stats->uploaded_bytes;
    if (unsent > UNSENT_SHARE_MOST * (double)(report->bytes_read + report->bytes_written))
        report_not_comparable(
            report, "%s of the writes had not left the client when the run ended: run longer",
            show_bytes(unsent).text);
}

void job_report_transport(const struct job *job, struct report *report)
{
    const struct transport_stats *stats = &job->totals->io.transport;
    if (job->transport == TRANSPORT_PMEM2)
        report_pmem2(stats, report);
    else if (job->transport == TRANSPORT_CUFILE)
        report_cufile(stats, report);
    else if (job->transport == TRANSPORT_S3)
        report_s3(stats, report);
}
