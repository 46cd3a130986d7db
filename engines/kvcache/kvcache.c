#include "kvcache.h"

#include "numbers.h"
#include "server.h"
#include "text.h"
#include "units.h"

#include <inttypes.h>

#define FIELD(name) offsetof(struct kvcache, name)

enum { USERS_MOST = 1 << 20, WORKERS_MOST = 1 << 16, FILES_MOST = 200000000, ELEMENT_BYTES = 2 };

static const struct option_spec kvcache_option_specs[] = {
    {"ai_users", OPTION_COUNT, FIELD(users), "16", ROLE_FACT, .least = 1, .most = USERS_MOST,
     .help = "Users per accelerator, each in one conversation at a time"},
    {"ai_conversations", OPTION_COUNT, FIELD(conversations), "2", ROLE_SCENARIO, .least = 1,
     .most = 1e9, .help = "Conversations per user, unless the job is time_based"},
    {"ai_store_size", OPTION_BYTES, FIELD(store_size), "16g", ROLE_FACT, .least = 1, .most = 0x1p50,
     .help = "The most that the store holds, per accelerator"},
    {"ai_token_bytes", OPTION_BYTES, FIELD(token_bytes), NULL, ROLE_FACT, .least = 1,
     .most = 1 << 26,
     .help = "A token's KV cache, in place of the model's 16-bit keys and values: for latent "
             "attention or narrower types"},
    {"ai_prefill_time", OPTION_TIME, FIELD(prefill_time), "0", ROLE_FACT, .most = 60 * SECOND,
     .help = "Compute for each token of a prompt that was not in the store"},
    {"ai_decode_time", OPTION_TIME, FIELD(decode_time), "0", ROLE_FACT, .most = 60 * SECOND,
     .help = "Compute for each generated token"},
    {"ai_fsync", OPTION_FLAG, FIELD(fsync), NULL, ROLE_FACT,
     .help = "Syncs each file before it is closed. Unset: entries are synced, chunks are not"},
    {"ai_readers", OPTION_COUNT, FIELD(readers), "4", .least = 1, .most = 1024,
     .help = "Workers per accelerator, each loading or storing one file at a time"},
    {"ai_queue_depth", OPTION_COUNT, FIELD(queue_depth), "8", .least = 1, .most = 1024,
     .help = "Requests in flight on each file"},
    {0},
};

static bool resolve_token(struct kvcache *cache, const struct job *job, struct fault *fault)
{
    if (cache->token_bytes)
        return settings_refuse_table(&job->settings, model_option_specs, NULL,
                                     "with ai_token_bytes", fault);
    if (!model_resolve(&cache->model, &job->settings, fault))
        return false;
    cache->token_bytes = 2 * cache->model.layers * model_kv_width(&cache->model) * ELEMENT_BYTES;
    return true;
}

static void shrink_to_smoke(struct kvcache *cache, const struct job *job)
{
    enum { USERS = 6, PROMPT_BYTES = 4 * MIB, TURN_TIME = 10 * MILLISECOND };
    uint64_t longest = talk_longest_prompt(&cache->talk);
    cache->token_bytes = smaller(cache->token_bytes, larger(1, PROMPT_BYTES / longest));
    cache->all_users = smaller(cache->all_users, USERS);
    cache->workers = smaller(cache->workers, USERS);
    cache->capacity = smaller(cache->capacity, 2 * kvcache_file_bytes(cache, longest));
    cache->conversations = 1;
    cache->prefill_time = cache->decode_time = 0;
    for (struct range *think = cache->talk.think.of; think < cache->talk.think.of + USER_KINDS_MOST;
         think++)
        *think = (struct range){smaller(think->least, TURN_TIME), smaller(think->most, TURN_TIME)};
    if (cache->arrivals.rate > 0 && !job->fio.time_based)
        cache->arrivals.rate = (double)SECOND / TURN_TIME;
}

/* The users shrink with the store, which keeps the hit rate, while the workers stay busy. */
static void scale_to_size(struct kvcache *cache, const struct job *job)
{
    double users = (double)cache->all_users * (double)job->size_bytes / (double)cache->capacity;
    if (!job_sets(job, "ai_users") && users < USERS_MOST + 1)
        cache->all_users = larger((uint64_t)users, smaller(cache->all_users, cache->workers));
    cache->capacity = job->size_bytes;
}

static bool size_store(struct kvcache *cache, const struct job *job, struct fault *fault)
{
    uint64_t accelerators = job->options.accelerators;
    cache->all_users = cache->users * accelerators;
    cache->workers = cache->readers * accelerators;
    cache->capacity = multiply_capped(cache->store_size, accelerators);
    if (job->smoke)
        shrink_to_smoke(cache, job);
    else if (job->size_bytes)
        scale_to_size(cache, job);
    if (cache->all_users > USERS_MOST || cache->workers > WORKERS_MOST)
        return fail_input(fault, "a host may have at most %d ai_users and %d ai_readers in all",
                          USERS_MOST, WORKERS_MOST);

    struct range tokens = talk_piece_tokens(&cache->talk);
    const char *option = job->size_bytes ? "ai_size" : "ai_store_size";
    uint64_t largest = kvcache_file_bytes(cache, tokens.most);
    cache->most_files = cache->capacity / kvcache_file_bytes(cache, tokens.least);
    if (cache->capacity < largest)
        return fail_input(fault, "%s: a store of %s cannot hold a file of %s", option,
                          show_bytes((double)cache->capacity).text,
                          show_bytes((double)largest).text);
    return cache->most_files <= FILES_MOST ||
           fail_input(fault, "%s: the store could hold %" PRIu64 " files; the limit is %d", option,
                      cache->most_files, FILES_MOST);
}

static bool check_options(struct kvcache *cache, const struct job *job, struct fault *fault)
{
    static const char *const pausing[] = {"ai_think_time", NULL};
    static const char *const counting[] = {"ai_conversations", NULL};
    static const char *const judging[] = {"ai_latency_percentile", NULL};
    const struct settings *settings = &job->settings;
    if (job->options.dataset)
        return fail_input(fault,
                          "ai_dataset does not apply to this engine: it reads what it wrote");
    if (!job_or_profile_sets(job, "ai_fsync"))
        cache->fsync = cache->talk.format == PIECES_ENTRIES;
    return (cache->arrivals.rate == 0 ||
            settings_refuse(settings, pausing, "with ai_arrival_rate", fault)) &&
           (cache->arrivals.latency_target ||
            settings_refuse(settings, judging, "without ai_latency_target", fault)) &&
           (!job->fio.time_based || settings_refuse(settings, counting, "with time_based", fault));
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct kvcache *cache = job->workload;
    if (!check_options(cache, job, fault) || !resolve_token(cache, job, fault) ||
        !talk_resolve(&cache->talk, &job->settings, fault) || !size_store(cache, job, fault))
        return false;
    cache->user_conversations =
        job->fio.time_based ? NEVER : multiply_capped(cache->conversations, job->fio.loops);
    cache->request_bytes = job_stream_bytes(job, MIB);

    uint64_t largest = kvcache_file_bytes(cache, talk_piece_tokens(&cache->talk).most);
    struct job_needs *needs = &job->needs;
    *needs = (struct job_needs){
        .reads = true,
        .writes = true,
        .tasks = cache->workers,
        .buffer_bytes = smaller(cache->request_bytes, largest),
        .shared_bytes = server_bytes(cache),
        .expected_bytes = cache->capacity,
    };
    needs->descriptors = divide_up(cache->workers, job_working_clones(job));
    needs->depth =
        needs->descriptors * mover_depth(largest, cache->request_bytes, cache->queue_depth);
    return true;
}

/* Like LMCache's, the index does not outlive a run, so an earlier run's files go first. */
static bool prepare(struct job *job, struct fault *fault)
{
    struct kvcache *cache = job->workload;
    cache->names = cache->talk.format == PIECES_CHUNKS
                       ? (struct file_names){.stem = "vllm@model@1@0@", .suffix = ".pt"}
                       : (struct file_names){.stem = "entry_", .suffix = ".npy"};
    cache->content = job_timed_content(job);
    server_init(job);
    struct output_plan plan = {
        .families = &(struct output_family){cache->names, KVCACHE_NAMES},
        .family_count = 1,
        .bytes = cache->capacity,
        .files = cache->most_files,
        .contents = json_pack("{s:s}", "kind", "kvcache"),
    };
    return output_claim(&cache->output, job, &plan, fault);
}

static void progress(const struct job *job, char *text, size_t size)
{
    crew_lock(job->crew);
    struct store store = *server_store(job->shared);
    crew_unlock(job->crew);
    text_append(text, size, "%" PRIu64 " files stored; the store is %.0f%% full", store.serials,
                100 * ratio((double)store.used, (double)store.capacity));
}

static void release(struct job *job)
{
    struct kvcache *cache = job->workload;
    output_release(&cache->output);
}

const struct engine kvcache_engine = {
    .name = "kvcache",
    .workload_bytes = sizeof(struct kvcache),
    .options = (const struct option_group[]){{kvcache_option_specs, 0},
                                             {talk_option_specs, FIELD(talk)},
                                             {model_option_specs, FIELD(model)},
                                             {arrival_option_specs, FIELD(arrivals)},
                                             {0}},
    .counters = (const char *const[]){MOVER_COUNTER_NAMES, "turns", "conversations",
                                      "prompt_tokens", "hit_tokens", "generated_tokens", "loads",
                                      "stores", "evictions", NULL},
    .latencies = (const char *const[]){"turn_load", "turn_store", "load", "store", NULL},
    .resolve = resolve,
    .describe = kvcache_describe,
    .prepare = prepare,
    .start = kvcache_workers_create,
    .progress = progress,
    .report = kvcache_report,
    .release = release,
};
