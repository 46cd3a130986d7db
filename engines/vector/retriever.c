/* A clone's planner: it starts queries, and takes each through its search and then its fetch. */
#include "ingest.h"
#include "numbers.h"
#include "random.h"
#include "upkeep.h"
#include "zipf.h"

#include <stdlib.h>

/* The part of a document that is still to be read. */
struct fetch {
    uint64_t offset, end;
};

struct query {
    struct search *search;
    uint64_t subject;
    uint64_t due, started, searched; /* each 0 until it has */
    uint64_t latest;                 /* of its reads' ends, which may be told out of order */
    uint64_t index_reads, index_bytes, document_bytes;
    struct fetch *fetches;
    unsigned *ready; /* a stack of fetches that want a read */
    unsigned ready_count, fetching;
    unsigned rank;
    bool queued;
    struct query *next, *next_idle;
};

struct retriever {
    struct planner planner;
    const struct job *job;
    const struct vector *vector;
    struct tally *tally;
    struct upkeep upkeep;
    struct ingest *ingest; /* in the last clone only */
    struct arrivals arrivals;
    uint64_t subjects, order_key, draw_key;
    struct zipf zipf;
    uint8_t *scratch; /* for ai_verify */

    struct query *idle;         /* a stack */
    struct query *first, *last; /* those that may have a read to send, oldest first */
    bool exhausted;
    unsigned running, query_count;
    struct query queries[];
};

static void enqueue(struct retriever *retriever, struct query *query)
{
    if (query->queued)
        return;
    query->queued = true;
    queue_push(retriever, query);
}

static void count_query(const struct retriever *retriever, const struct query *query)
{
    const struct vector *vector = retriever->vector;
    const struct search *search = query->search;
    uint64_t *counters = retriever->tally->counters;
    uint64_t documents = vector->documents.bytes ? search->found.count : 0;
    counters[VECTOR_QUERIES]++;
    counters[VECTOR_INDEX_READS] += query->index_reads;
    counters[VECTOR_INDEX_BYTES] += query->index_bytes;
    counters[VECTOR_HOPS] += search->hops;
    counters[VECTOR_CACHE_HITS] += search->cache_hits;
    counters[VECTOR_DOCUMENTS] += documents;
    counters[VECTOR_DOCUMENT_BYTES] += query->document_bytes;
    counters[VECTOR_RETURNED_BYTES] += documents * vector->options.document_bytes;
    if (vector->queries.truth.count)
        counters[VECTOR_RECALLED] +=
            queries_recalled(&vector->queries, query->subject, search->found.room,
                             search->found.labels, search->found.count);
}

static void time_query(const struct retriever *retriever, const struct query *query, uint64_t now)
{
    const struct vector *vector = retriever->vector;
    struct histogram *latencies = retriever->tally->latencies;
    histogram_add(&latencies[VECTOR_QUERY], now - query->due);
    if (vector->arrivals.rate > 0)
        histogram_add(&latencies[VECTOR_QUEUE], query->started - query->due);
    histogram_add(&latencies[VECTOR_SEARCH], query->searched - query->started);
    if (vector->documents.bytes)
        histogram_add(&latencies[VECTOR_FETCH], now - query->searched);
    if (vector->segment)
        histogram_add(
            &latencies[now < ingest_start(retriever->job) ? VECTOR_QUIET_QUERY : VECTOR_LIVE_QUERY],
            now - query->due);
}

static void begin_fetch(const struct vector *vector, struct query *query, uint64_t now)
{
    const struct shortlist *found = &query->search->found;
    uint64_t bytes = vector->options.document_bytes;
    query->searched = now;
    query->fetching = query->ready_count = bytes ? found->count : 0;
    for (unsigned rank = 0; rank < query->fetching; rank++) {
        uint64_t offset = found->labels[rank] % vector->options.documents * bytes;
        query->fetches[rank] = (struct fetch){offset, offset + bytes};
        query->ready[rank] = query->fetching - 1 - rank;
    }
}

/* Returns whether the query goes on. */
static bool move_on(struct retriever *retriever, struct query *query, uint64_t now)
{
    if (!query->searched && query->search->done)
        begin_fetch(retriever->vector, query, now);
    if (!query->searched || query->fetching) {
        enqueue(retriever, query);
        return true;
    }
    count_query(retriever, query);
    time_query(retriever, query, now);
    query->started = 0;
    retriever->running--;
    query->next_idle = retriever->idle;
    retriever->idle = query;
    return false;
}

/* Uniform popularity asks for every subject once before any twice. */
static uint64_t choose_subject(const struct retriever *retriever, uint64_t number)
{
    uint64_t count = retriever->subjects;
    if (retriever->vector->options.popularity == POPULARITY_UNIFORM)
        return permute(random_at(retriever->draw_key, number / count), count, number % count);
    uint64_t rank = zipf_draw(&retriever->zipf, random_at(retriever->draw_key, number));
    return permute(retriever->order_key, count, rank);
}

/* Returns a new query with reads to send, if one may start now. */
static struct query *start_query(struct retriever *retriever, struct plan_turn *turn)
{
    const struct job *job = retriever->job;
    const struct vector *vector = retriever->vector;
    struct vector_shared *shared = job->shared;
    struct query *query = retriever->idle;
    bool timed = vector->arrivals.rate > 0;
    if (!query || retriever->exhausted)
        return NULL;
    if (timed && arrivals_due(&retriever->arrivals, job) > turn->now) {
        retriever->exhausted = atomic_load(&shared->queries_taken) >= vector->query_count;
        turn->wake_at = smaller(turn->wake_at, retriever->arrivals.due);
        return NULL;
    }
    uint64_t number = atomic_fetch_add(&shared->queries_taken, 1);
    if (number + 1 == vector->query_count)
        crew_announce(job->crew);
    if ((retriever->exhausted = number >= vector->query_count))
        return NULL;
    retriever->idle = query->next_idle;
    retriever->running++;
    query->due = timed ? arrivals_take(&retriever->arrivals, job) : turn->now;
    query->started = query->latest = turn->now;
    query->searched = query->index_reads = query->index_bytes = query->document_bytes = 0;
    query->subject = choose_subject(retriever, number);
    query->search->begin(query->search, query->subject);
    if (move_on(retriever, query, turn->now))
        return query;
    /* It needed no storage. The loop gets a turn, lest they all be like that. */
    turn->wake_at = turn->now;
    return NULL;
}

static bool plan_read(struct retriever *retriever, struct query *query, struct op *op)
{
    const struct job *job = retriever->job;
    if (query->ready_count) {
        op->tag = query->ready[--query->ready_count];
        const struct fetch *fetch = &query->fetches[op->tag];
        op_read_range(op, fetch->offset, fetch->end, job->alignment,
                      job_request_bytes(job, PIECE_BYTES));
        op->unseen = !job->options.verify;
    } else if (query->search->done || !query->search->plan(query->search, op)) {
        return false;
    }
    op->owner = query;
    op->rank = query->rank;
    upkeep_send(&retriever->upkeep, query->searched ? DOCUMENT_FILE : INDEX_FILE, op);
    return true;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct retriever *retriever = (struct retriever *)planner;
    if (upkeep_plan(&retriever->upkeep, turn->op))
        return PLAN_ISSUE;
    if (retriever->upkeep.unready)
        return PLAN_WAIT;
    if (retriever->ingest && ingest_plan(retriever->ingest, turn))
        return PLAN_ISSUE;
    for (struct query *query;
         (query = retriever->first ? retriever->first : start_query(retriever, turn));) {
        if (plan_read(retriever, query, turn->op))
            return PLAN_ISSUE;
        queue_pop(retriever);
        query->queued = false;
    }
    return retriever->exhausted && !retriever->running ? PLAN_DONE : PLAN_WAIT;
}

static void take_piece(struct query *query, const struct op *op)
{
    struct fetch *fetch = &query->fetches[op->tag];
    query->document_bytes += (uint64_t)op->result;
    fetch->offset = op->offset + op->needed;
    if (fetch->offset < fetch->end)
        query->ready[query->ready_count++] = (unsigned)op->tag;
    else
        query->fetching--;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct retriever *retriever = (struct retriever *)planner;
    if (op->owner == &retriever->upkeep) {
        upkeep_complete(&retriever->upkeep, op);
        return true;
    }
    if (op->kind != OP_READ) {
        ingest_complete(retriever->ingest, op);
        return true;
    }
    struct query *query = op->owner;
    unsigned file = query->searched ? DOCUMENT_FILE : INDEX_FILE;
    upkeep_note_read(&retriever->upkeep, file, op);
    if (file == DOCUMENT_FILE) {
        take_piece(query, op);
    } else {
        query->index_reads++;
        query->index_bytes += (uint64_t)op->result;
        if (!query->search->take(query->search, op, fault))
            return false;
    }
    if (retriever->scratch &&
        !stored_verify(retriever->upkeep.files[file], op, retriever->scratch, fault))
        return false;
    query->latest = larger(query->latest, op->finished);
    move_on(retriever, query, query->latest);
    return true;
}

static void restart(struct planner *planner, uint64_t now)
{
    struct retriever *retriever = (struct retriever *)planner;
    if (retriever->ingest)
        ingest_restart(retriever->ingest, now);
}

static void finish(struct planner *planner, uint64_t now)
{
    struct retriever *retriever = (struct retriever *)planner;
    const struct job *job = retriever->job;
    const struct vector *vector = retriever->vector;
    struct vector_shared *shared = job->shared;
    uint64_t target = vector->arrivals.latency_target;
    if (retriever->ingest)
        ingest_finish(retriever->ingest, now);
    if (!target)
        return;
    uint64_t taken = smaller(atomic_load(&shared->queries_taken), vector->query_count);
    uint64_t overdue = smaller(arrivals_abandon(&retriever->arrivals, job, now, target),
                               divide_up(vector->query_count - taken, job->clones));
    for (unsigned index = 0; index < retriever->query_count; index++) {
        const struct query *query = &retriever->queries[index];
        overdue += query->started && now - query->due > target;
    }
    retriever->tally->counters[VECTOR_OVERDUE] += overdue;
}

static void destroy(struct planner *planner)
{
    struct retriever *retriever = (struct retriever *)planner;
    for (unsigned index = 0; index < retriever->query_count; index++) {
        struct query *query = &retriever->queries[index];
        if (query->search)
            query->search->destroy(query->search);
        free(query->fetches);
        free(query->ready);
    }
    upkeep_release(&retriever->upkeep);
    free(retriever->ingest);
    free(retriever->scratch);
    free(retriever);
}

static bool equip(struct retriever *retriever, unsigned clone)
{
    const struct job *job = retriever->job;
    const struct vector *vector = retriever->vector;
    const struct index *index = vector->index;
    for (unsigned slot = 0; slot < retriever->query_count; slot++) {
        struct query *query = &retriever->queries[slot];
        query->rank = (unsigned)(job->options.first_rank +
                                 (slot * job->clones + clone) / vector->options.concurrency);
        query->search = index->create_search(index, job);
        query->fetches = calloc(index->options.top_k, sizeof *query->fetches);
        query->ready = calloc(index->options.top_k, sizeof *query->ready);
        if (!query->search || !query->fetches || !query->ready)
            return false;
        query->next_idle = retriever->idle;
        retriever->idle = query;
    }
    return upkeep_init(&retriever->upkeep, job, retriever->tally) &&
           (!job->options.verify || (retriever->scratch = malloc(job_buffer_bytes(job)))) &&
           (!vector->segment || clone + 1 < job->clones ||
            (retriever->ingest = ingest_create(job, retriever->tally)));
}

struct planner *retriever_create(const struct job *job, unsigned clone, struct tally *tally,
                                 struct fault *fault)
{
    const struct vector *vector = job->workload;
    const struct index *index = vector->index;
    unsigned count = (unsigned)divide_up(vector->in_flight - clone, job->clones);
    uint64_t subjects = index->queries ? index->queries->vectors.count : index->options.vectors;
    /* Hosts agree on what is popular, and draw from it independently; so do sections. */
    uint64_t order_key = hash_text(job->fio.seed, "subjects");
    struct retriever *retriever = calloc(1, sizeof *retriever + count * sizeof(struct query));
    if (!retriever) {
        fail_memory(fault);
        return NULL;
    }
    *retriever = (struct retriever){
        .planner = {next, complete, restart, finish, destroy},
        .job = job,
        .vector = vector,
        .tally = tally,
        .arrivals = arrivals_of(&vector->arrivals, job, clone),
        .subjects = subjects,
        .order_key = order_key,
        .draw_key = random_at(hash_text(order_key, job->fio.name), job->options.first_rank),
        .zipf = zipf_of(subjects, vector->options.zipf_exponent),
        .query_count = count,
    };
    if (equip(retriever, clone))
        return &retriever->planner;
    destroy(&retriever->planner);
    fail_memory(fault);
    return NULL;
}
