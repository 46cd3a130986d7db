#include "cache_share.h"
#include "ingest.h"
#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

/* Ingestion that ends further behind than both of these did not keep its rate. */
#define LAG_TOLERATED_SHARE 0.05
#define LAG_TOLERATED (500 * MILLISECOND)

/* With fewer queries for each one in flight, the start and the end distort the rate. */
enum { FEWEST_ROUNDS = 10 };

static double planned_seconds(const struct vector *vector, const struct job *job)
{
    double runtime = job->fio.runtime ? in_seconds(job->fio.runtime) : NAN;
    if (vector->query_count == NEVER)
        return runtime;
    double rate = vector->arrivals.rate;
    return rate > 0 ? fmin(runtime, (double)vector->query_count / rate) : NAN;
}

/* An estimate: how far a search must go depends on the query. */
static void estimate_demand(const struct vector *vector, const struct job *job,
                            struct plan_figures *figures)
{
    const struct vector_options *options = &vector->options;
    const struct index_options *index = &vector->index->options;
    double rate = vector->arrivals.rate > 0 ? vector->arrivals.rate : NAN;
    double request = (double)job_request_bytes(job, PIECE_BYTES);
    double reads = vector->index->typical_reads, each = vector->index->typical_bytes;
    double document = (double)options->document_bytes, top_k = (double)index->top_k;
    figures->read_bytes_per_second = rate * (reads * each + top_k * document);
    if (vector->segment)
        figures->write_bytes_per_second =
            options->ingest_rate *
            (document + (double)vector->segment->file.bytes / (double)options->segment_vectors);
    figures->iops = rate * (reads * ceil(each / request) + top_k * ceil(document / request)) +
                    figures->write_bytes_per_second / request;
}

void vector_describe(const struct job *job, struct report *plan)
{
    const struct vector *vector = job->workload;
    const struct vector_options *options = &vector->options;
    const struct index *index = vector->index;
    json_t *metrics = plan->metrics;
    report_text(metrics, "index", vector_index_names[index->options.kind]);
    report_count(metrics, "vectors", index->options.vectors);
    report_count(metrics, "index_file_bytes", index->file.bytes);
    report_count(metrics, "store_documents", options->documents);
    report_count(metrics, "store_bytes", vector->documents.bytes);
    report_count(metrics, "concurrency", vector->in_flight);
    index->describe(index, plan);
    if (index->queries)
        report_line(plan, "index file", "%s", index->file.path);
    if (options->documents)
        report_line(plan, "documents", "%" PRIu64 " of %s; a query fetches %" PRIu64,
                    options->documents, show_bytes((double)options->document_bytes).text,
                    index->options.top_k);
    if (vector->segment)
        report_count(metrics, "segment_bytes", vector->segment->file.bytes);

    bool searchable = vector->arrivals.rate > 0 && vector->arrivals.latency_target;
    struct plan_figures figures = {
        .space_bytes = (index->queries ? 0 : index->file.bytes) + vector->documents.bytes +
                       (vector->segment ? smaller(ingest_space_bytes(vector), INT64_MAX) : 0),
        .files = !index->queries + (options->documents > 0) +
                 (vector->segment ? 2 * options->segments_kept : 0),
        .seconds = planned_seconds(vector, job),
        .search_option = searchable ? "ai_arrival_rate" : NULL,
    };
    estimate_demand(vector, job, &figures);
    report_plan(plan, &figures);
}

static void report_queries(const struct vector *vector, const uint64_t *counters,
                           struct report *report)
{
    json_t *metrics = report->metrics;
    uint64_t queries = counters[VECTOR_QUERIES], hits = counters[VECTOR_CACHE_HITS];
    double rate = ratio((double)queries, report->seconds);
    double reads = quotient(counters[VECTOR_INDEX_READS], queries);
    double hops = quotient(counters[VECTOR_HOPS], queries);
    double bytes = quotient(counters[VECTOR_INDEX_BYTES], queries);
    double amplification = quotient(counters[VECTOR_INDEX_BYTES] + counters[VECTOR_DOCUMENT_BYTES],
                                    counters[VECTOR_RETURNED_BYTES]);
    report_number(metrics, "queries_per_second", rate);
    report_number(metrics, "reads_per_query", reads);
    report_number(metrics, "hops_per_query", hops);
    report_number(metrics, "index_bytes_per_query", bytes);
    report_number(metrics, "cache_hits_per_query", quotient(hits, queries));
    report_number(metrics, "cache_hit_percent",
                  100 * quotient(hits, hits + counters[VECTOR_INDEX_READS]));
    report_number(metrics, "bytes_read_per_byte_returned", amplification);
    report_line(report, "queries", "%.1f per second (%" PRIu64 ")", rate, queries);
    if (!queries)
        return;
    report_line(report, "search", "%.1f reads (%s) in %.1f hops", reads, show_bytes(bytes).text,
                hops);
    if (hits)
        report_line(report, "node cache", "%.1f more nodes per query", quotient(hits, queries));
    if (counters[VECTOR_RETURNED_BYTES])
        report_line(report, "fetch", "%.1f documents; in all %.1f bytes read per byte returned",
                    quotient(counters[VECTOR_DOCUMENTS], queries), amplification);
    if (vector->queries.truth.count) {
        uint64_t top_k = vector->index->options.top_k;
        double recall = 100 * quotient(counters[VECTOR_RECALLED], queries * top_k);
        report_number(metrics, "recall_percent", recall);
        report_line(report, "recall", "%.2f%% of the nearest %" PRIu64, recall, top_k);
    }
}

static void report_slowdown(const struct histogram *latencies, struct report *report)
{
    static const struct {
        const char *name;
        double percent;
    } points[] = {{"live_p50_ratio", 50}, {"live_p99_ratio", 99}};
    const struct histogram *quiet = &latencies[VECTOR_QUIET_QUERY];
    const struct histogram *live = &latencies[VECTOR_LIVE_QUERY];
    double ratios[COUNT_OF(points)];
    for (size_t at = 0; at < COUNT_OF(points); at++) {
        ratios[at] = quiet->count && live->count
                         ? quotient(histogram_percentile(live, points[at].percent),
                                    histogram_percentile(quiet, points[at].percent))
                         : NAN;
        report_number(report->metrics, points[at].name, ratios[at]);
    }
    if (!isnan(ratios[0]))
        report_line(report, "live against quiet", "%.2f times the latency at p50, %.2f at p99",
                    ratios[0], ratios[1]);
}

static void report_ingest(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct vector *vector = job->workload;
    uint64_t time = tally->counters[VECTOR_INGEST_TIME], lag = tally->counters[VECTOR_INGEST_LAG];
    uint64_t documents = tally->counters[VECTOR_INGESTED_BYTES] / vector->options.document_bytes;
    uint64_t segments = tally->counters[VECTOR_SEGMENTS];
    double rate = ratio((double)documents, in_seconds(time));
    report_count(report->metrics, "ingested_documents", documents);
    report_number(report->metrics, "ingested_documents_per_second", rate);
    report_number(report->metrics, "ingest_lag_seconds", in_seconds(lag));
    report_count(report->metrics, "segments_written", segments);
    report_line(report, "ingest", "%.0f documents per second of %g; %" PRIu64 " segments written",
                rate, vector->options.ingest_rate, segments);
    report_slowdown(tally->latencies, report);
    /* Either way the queries met less writing than the job describes. */
    if (lag > LAG_TOLERATED && (double)lag > LAG_TOLERATED_SHARE * (double)time) {
        report->kept_up = report->comparable = false;
        report_verdict(report, STATUS_FAIL, "ingestion ended %s behind ai_ingest_rate",
                       show_seconds(in_seconds(lag)).text);
    } else if (!segments) {
        report_verdict(report, STATUS_INCONCLUSIVE, "too short to judge: no segment was written");
    }
}

void vector_report(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct vector *vector = job->workload;
    const uint64_t *counters = tally->counters;
    bool live = vector->segment;
    report_queries(vector, counters, report);
    /* At a set rate the throughput is a given, and latency is the result. */
    if (vector->arrivals.rate == 0)
        report_headline(report, "queries_per_second", BETTER_HIGHER);
    report_headline(report, live ? "latency.live_query.p99_ms" : "latency.query.p99_ms",
                    BETTER_LOWER);
    arrivals_report(&vector->arrivals, &tally->latencies[live ? VECTOR_LIVE_QUERY : VECTOR_QUERY],
                    counters[VECTOR_OVERDUE], report);
    if (report->status == STATUS_FAIL && vector->is_cramped)
        report_not_comparable(report,
                              "only %" PRIu64 " queries could be in flight, which may have been "
                              "the limit: raise ai_concurrency",
                              vector->in_flight);
    if (live)
        report_ingest(job, tally, report);
    uint64_t fewest = vector->arrivals.rate > 0 ? 1 : FEWEST_ROUNDS * vector->in_flight;
    if (counters[VECTOR_QUERIES] < fewest)
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: %" PRIu64 " queries ended, and it takes %" PRIu64,
                       counters[VECTOR_QUERIES], fewest);
    else if (!counters[VECTOR_INDEX_READS])
        report_not_comparable(report, "no search read the index: its nodes were all cached");
    if (job->size_bytes)
        report_not_comparable(report, "ai_size changed the data, and so what a query reads");
    cache_share_report(
        report, cache_share(job, counters[VECTOR_PROBED_BYTES], counters[VECTOR_CACHED_BYTES]),
        false);
}
