/* The plan and the result of a KV cache job. */
#include "cache_share.h"
#include "numbers.h"
#include "random.h"
#include "server.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

enum { CONVERSATIONS_SAMPLED = 3360 }; /* a multiple of any number of kinds */

/* In tokens, over the turns of many conversations, if nothing is evicted too soon. */
struct mean_turn {
    double prompt, loaded, stored, own;
};

static uint64_t tokens_kept(const struct talk *talk, uint64_t tokens)
{
    return talk->format == PIECES_CHUNKS ? align_down(tokens, talk->chunk_tokens) : tokens;
}

static struct mean_turn mean_turn(const struct talk *talk)
{
    struct mean_turn sum = {0};
    double turns = 0;
    uint64_t shared = tokens_kept(talk, talk->prefix_tokens);
    for (unsigned index = 0; index < CONVERSATIONS_SAMPLED; index++) {
        struct conversation conversation =
            conversation_open(talk, random_at(0, index), index % talk->kinds);
        uint64_t before = shared;
        do {
            uint64_t after = tokens_kept(talk, conversation.prompt_tokens);
            sum.prompt += (double)conversation.prompt_tokens;
            sum.loaded += (double)before;
            sum.stored += (double)(after - before);
            sum.own += (double)(after - shared);
            before = after;
            turns++;
        } while (conversation_next_turn(talk, &conversation));
    }
    return (struct mean_turn){sum.prompt / turns, sum.loaded / turns, sum.stored / turns,
                              sum.own / turns};
}

void kvcache_describe(const struct job *job, struct report *plan)
{
    const struct kvcache *cache = job->workload;
    const struct talk *talk = &cache->talk;
    struct mean_turn turn = mean_turn(talk);
    bool chunks = talk->format == PIECES_CHUNKS;
    double token = (double)cache->token_bytes;
    double chunk = chunks ? (double)talk->chunk_tokens * token : NAN;
    double working_set = token * (turn.own * (double)cache->all_users +
                                  (double)(talk->prefixes * talk->prefix_tokens));
    report_count(plan->metrics, "token_bytes", cache->token_bytes);
    report_number(plan->metrics, "chunk_bytes", chunk);
    report_count(plan->metrics, "users", cache->all_users);
    report_number(plan->metrics, "working_set_bytes", working_set);
    report_number(plan->metrics, "best_hit_percent", 100 * turn.loaded / turn.prompt);
    report_line(plan, "KV cache", "%" PRIu64 " B per token, in %s%s", cache->token_bytes,
                chunks ? "chunks of " : "a file per entry", chunks ? show_bytes(chunk).text : "");
    report_line(plan, "users",
                "%" PRIu64 ", whose conversations take about %s; at best %.0f%% hits",
                cache->all_users, show_bytes(working_set).text, 100 * turn.loaded / turn.prompt);

    double rate = cache->arrivals.rate > 0 ? cache->arrivals.rate : NAN;
    double request = fmin(chunk, (double)cache->request_bytes);
    struct plan_figures figures = {
        .space_bytes = cache->capacity,
        .files = cache->most_files,
        .read_bytes_per_second = rate * turn.loaded * token,
        .write_bytes_per_second = rate * turn.stored * token,
        .iops = rate * (turn.loaded + turn.stored) * token / request,
        .seconds = job->fio.time_based ? in_seconds(job->fio.runtime) : NAN,
        .search_option = !cache->arrivals.latency_target ? NULL
                         : cache->arrivals.rate > 0      ? "ai_arrival_rate"
                                                         : "ai_accelerators",
    };
    report_plan(plan, &figures);
}

/*
 * Loads go first, so they stay quick while stores fall behind, until no user is left to take an
 * arrival. A run may end before that.
 */
static void judge_backlog(const uint64_t *counts, struct report *report)
{
    enum { TOLERATED_TURNS = 10, TOLERATED_PERCENT = 5 };
    uint64_t backlog = counts[COUNT_BACKLOG];
    report_count(report->metrics, "store_backlog_turns", backlog);
    if (backlog <= larger(TOLERATED_TURNS, counts[COUNT_TURNS] * TOLERATED_PERCENT / 100))
        return;
    report->kept_up = false;
    report_verdict(report, STATUS_FAIL,
                   "stores fell behind the arrivals: %" PRIu64 " turns were finished, and %" PRIu64
                   " were left waiting to store",
                   counts[COUNT_TURNS], backlog);
}

static void judge(const struct job *job, const struct tally *tally, struct report *report)
{
    const struct kvcache *cache = job->workload;
    const uint64_t *counts = tally->counters;
    arrivals_report(&cache->arrivals, &tally->latencies[LATENCY_TURN_LOAD], counts[COUNT_OVERDUE],
                    report);
    if (cache->arrivals.rate > 0 && cache->arrivals.latency_target)
        judge_backlog(counts, report);
    if (counts[COUNT_TURNS] < cache->all_users)
        report_verdict(report, STATUS_INCONCLUSIVE,
                       "too short to judge: %" PRIu64 " turns were finished, for %" PRIu64 " users",
                       counts[COUNT_TURNS], cache->all_users);
    else if (!counts[COUNT_LOADS])
        report_verdict(report, STATUS_INCONCLUSIVE, "nothing was loaded: no turn had a hit");
    cache_share_report(
        report, cache_share(job, counts[MOVER_PROBED_BYTES], counts[MOVER_CACHED_BYTES]), false);
    if (job->size_bytes)
        report_not_comparable(report, "ai_size changed the store");
    if (!counts[COUNT_EVICTIONS])
        report_not_comparable(report, "the store never filled: run for longer");
}

void kvcache_report(const struct job *job, const struct tally *tally, struct report *report)
{
    const uint64_t *counts = tally->counters;
    const struct store *store = server_store(job->shared);
    double seconds = report->seconds, prompt = (double)counts[COUNT_PROMPT_TOKENS];
    double hits = 100 * quotient(counts[COUNT_HIT_TOKENS], counts[COUNT_PROMPT_TOKENS]);
    double generated = ratio((double)counts[COUNT_GENERATED_TOKENS], seconds);
    double turns = ratio((double)counts[COUNT_TURNS], seconds);
    report_number(report->metrics, "hit_percent", hits);
    report_number(report->metrics, "tokens_per_second", generated);
    report_number(report->metrics, "prompt_tokens_per_second", ratio(prompt, seconds));
    report_number(report->metrics, "turns_per_second", turns);
    report_count(report->metrics, "store_bytes", store->used);

    /* Under timed arrivals the rates are the job's own, and only latency tells systems apart. */
    const struct kvcache *cache = job->workload;
    if (cache->arrivals.rate == 0)
        report_headline(report, "tokens_per_second", BETTER_HIGHER);
    if (tally->latencies[LATENCY_TURN_LOAD].count)
        report_headline(report, "latency.turn_load.p99_ms", BETTER_LOWER);
    report_headline(report, "hit_percent", BETTER_HIGHER);

    report_line(report, "tokens", "%.0f/s generated, %.0f/s of prompts; %.1f turns/s", generated,
                ratio(prompt, seconds), turns);
    if (prompt > 0)
        report_line(report, "hits", "%.1f%% of the prompts' tokens, in %" PRIu64 " turns", hits,
                    counts[COUNT_TURNS]);
    report_bandwidth(report);
    report_line(report, "store",
                "%s of %s; %" PRIu64 " files loaded, %" PRIu64 " stored, %" PRIu64 " evicted",
                show_bytes((double)store->used).text, show_bytes((double)store->capacity).text,
                counts[COUNT_LOADS], counts[COUNT_STORES], counts[COUNT_EVICTIONS]);
    judge(job, tally, report);
}
