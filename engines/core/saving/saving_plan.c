/* What a job saves: its options, its sizes, and the room for them. */
#include "keeper.h"
#include "numbers.h"
#include "saving.h"
#include "storage.h"
#include "units.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIELD(name) offsetof(struct saving, name)
#define SMOKE_CHECKPOINT_BYTES (SMOKE_BYTES / 10)
#define CHECKPOINT_BYTES_MOST (UINT64_C(1) << 60)

enum { SMOKE_KEEP = 2 };

const struct option_spec saving_option_specs[] = {
    {"ai_rank_state", OPTION_BYTES, FIELD(rank_bytes), NULL, ROLE_FACT, .least = 1, .most = 0x1p44,
     .help = "What every rank saves, in place of a model"},
    {"ai_output", OPTION_TEXT, FIELD(output),
     .help = "Saves checkpoints in <directory>/fio-ai/NAME, where ai_input finds them"},
    {"ai_keep", OPTION_COUNT, FIELD(keep), "2", .least = 1, .most = 10000,
     .help = "Checkpoints that are kept; older ones are deleted after each commit"},
    {"ai_async", OPTION_FLAG, FIELD(async), "0", ROLE_SCENARIO,
     .help = "Training stops only for a snapshot, and for a save that has not ended yet"},
    {"ai_snapshot_rate", OPTION_BYTES, FIELD(snapshot_rate), "20000000000", ROLE_FACT, .least = 1e6,
     .help = "With ai_async, the bytes per second at which an accelerator copies its state out"},
    {"ai_full_every", OPTION_COUNT, FIELD(full_every), "10", ROLE_SCENARIO, .least = 1,
     .help = "With ai_changed_percent, the checkpoints from one full one to the next"},
    {"ai_write_target", OPTION_BYTES, FIELD(write_target), NULL, ROLE_FACT,
     .help = "The bytes per second and accelerator, during saves, that pass"},
    {"ai_queue_depth", OPTION_COUNT, FIELD(queue_depth), .least = 1, .most = 1024,
     .help = "Requests in flight per checkpoint file. Unset: 1 through the page cache, else 8"},
    {0},
};

bool saving_refuse_options(const struct job *job, const char *const *spared, const char *when,
                           struct fault *fault)
{
    return settings_refuse_table(&job->settings, model_option_specs, spared, when, fault) &&
           settings_refuse_table(&job->settings, sharding_option_specs, spared, when, fault) &&
           settings_refuse_table(&job->settings, saving_option_specs, spared, when, fault);
}

static bool settle_world(struct sharding *sharding, const struct job *job, struct fault *fault)
{
    const struct job_options *options = &job->options;
    uint64_t dp = divide_up(options->world, sharding->tp * sharding->pp * sharding->cp);
    if (dp > sharding->dp && job_sets(job, "ai_dp"))
        return fail_input(fault,
                          "the job simulates ranks up to %" PRIu64
                          ", and TP x PP x CP x DP is only %" PRIu64,
                          options->world - 1, sharding_world(sharding));
    sharding->dp = larger(sharding->dp, dp);
    if (sharding->layout != LAYOUT_SHARED)
        return true;
    bool with_others = job_or_profile_sets(job, "ai_world");
    sharding->shared_first = with_others ? 0 : options->first_rank;
    sharding->shared_ranks = options->world - sharding->shared_first;
    return !job->objects ||
           fail_input(fault, "ai_checkpoint_layout=shared: an object has only one writer");
}

/* A size that the job sets beats a profile's model, and a model that it sets a profile's size. */
static bool settle_contents(struct saving *saving, const struct job *job, struct fault *fault)
{
    static const char *const of_tensors[] = {"ai_weight_type", "ai_optimizer_type", "ai_gradients",
                                             "ai_optimizer_arrays", NULL};
    static const char *const of_ranks[] = {"ai_checkpoint_size", "ai_zero", NULL};
    const char *when = "with ai_checkpoint_size or ai_rank_state";
    struct sharding *sharding = &saving->sharding;
    bool modelled = job_sets(job, "ai_model") || job_sets(job, "ai_layers");
    if (modelled && !job_sets(job, "ai_checkpoint_size"))
        sharding->opaque_bytes = 0;
    if ((modelled || job_sets(job, "ai_checkpoint_size")) && !job_sets(job, "ai_rank_state"))
        saving->rank_bytes = 0;
    if (saving->rank_bytes) {
        if (!settings_refuse(&job->settings, of_ranks, "with ai_rank_state", fault))
            return false;
        sharding->opaque_bytes = multiply_capped(saving->rank_bytes, sharding_world(sharding));
        sharding->zero = 3;
    }
    if (!sharding->opaque_bytes && !sharding->model.config && !sharding->model.layers)
        return fail_input(fault, "checkpoints need ai_profile, ai_model, ai_layers, "
                                 "ai_checkpoint_size or ai_rank_state");
    if (!sharding->opaque_bytes)
        return model_resolve(&sharding->model, &job->settings, fault);
    sharding->model = (struct model){0};
    return settings_refuse_table(&job->settings, model_option_specs, NULL, when, fault) &&
           settings_refuse(&job->settings, of_tensors, when, fault) &&
           (sharding->opaque_bytes <= CHECKPOINT_BYTES_MOST ||
            fail_input(fault, "ai_rank_state: expected at most 2^60 bytes over all ranks"));
}

bool saving_resolve_state(struct saving *saving, const struct job *job, struct fault *fault)
{
    struct sharding *sharding = &saving->sharding;
    if (!settle_world(sharding, job, fault) || !settle_contents(saving, job, fault))
        return false;
    if (job->smoke || job->size_bytes)
        sharding_scale(sharding, job->options.world,
                       job->smoke ? SMOKE_CHECKPOINT_BYTES : job->size_bytes);
    return sharding_complete(sharding, fault) &&
           store_locate(&saving->store, job, "ai_output", saving->output, sharding, fault);
}

static struct slice_size measure_slice(const struct sharding *sharding, uint64_t first_rank,
                                       uint64_t end_rank, bool incremental)
{
    struct slice_size size = {0};
    for (struct state_shard shard = {first_rank, 0, incremental}; shard.rank < end_rank;
         shard.rank++) {
        uint64_t before = size.bytes;
        for (shard.file = 0; shard.file < sharding_files_per_rank(sharding); shard.file++) {
            uint64_t bytes = shard_walk(sharding, &shard, NULL, NULL);
            size.bytes += bytes;
            size.files += bytes > 0;
        }
        size.largest_rank_bytes = larger(size.largest_rank_bytes, size.bytes - before);
    }
    if (sharding->layout == LAYOUT_SHARED)
        size.files = 1;
    return size;
}

bool saving_resolve(struct saving *saving, struct job *job, struct fault *fault)
{
    static const char *const of_async[] = {"ai_snapshot_rate", NULL};
    static const char *const of_increments[] = {"ai_full_every", NULL};
    const struct sharding *sharding = &saving->sharding;
    if ((!saving->async && !settings_refuse(&job->settings, of_async, "without ai_async", fault)) ||
        (!sharding->changed_percent &&
         !settings_refuse(&job->settings, of_increments, "without ai_changed_percent", fault)))
        return false;
    if (!sharding->changed_percent)
        saving->full_every = 1;
    if (job->smoke)
        saving->keep = smaller(saving->keep, SMOKE_KEEP);
    uint64_t first = job->options.first_rank, end = first + job->options.accelerators;
    for (unsigned variant = 0; variant <= (saving->full_every > 1); variant++)
        saving->sizes[variant] = measure_slice(sharding, first, end, variant);

    saving->lanes = rank_lanes_plan(job, saving->queue_depth, job->fio.direct || job->objects);
    struct job_needs *needs = &job->needs;
    needs->writes = true;
    needs->depth += saving->lanes.lanes * saving->lanes.depth;
    needs->descriptors += saving->lanes.lanes;
    needs->buffer_bytes = larger(needs->buffer_bytes, saving->lanes.request_bytes);
    return true;
}

double saving_mean_bytes(const struct saving *saving)
{
    double every = (double)saving->full_every;
    return ((double)saving->sizes[0].bytes + (every - 1) * (double)saving->sizes[1].bytes) / every;
}

/* A new checkpoint is committed before an old one goes, and an incremental one keeps its base. */
struct slice_size saving_space(const struct saving *saving, uint64_t saves)
{
    uint64_t every = saving->full_every, held = saving->keep + 1;
    uint64_t full = smaller(divide_up(saves, every), divide_up(held - 1, every) + 1);
    uint64_t partial = every > 1 ? smaller(held, saves - divide_up(saves, every)) : 0;
    const struct slice_size *sizes = saving->sizes;
    return (struct slice_size){.bytes =
                                   smaller(multiply_capped(full, sizes[0].bytes), INT64_MAX / 2) +
                                   smaller(multiply_capped(partial, sizes[1].bytes), INT64_MAX / 2),
                               .files = full * sizes[0].files + partial * sizes[1].files};
}

void saving_describe(const struct saving *saving, const struct job *job, struct report *plan)
{
    const struct sharding *sharding = &saving->sharding;
    uint64_t bytes = sharding_total_bytes(sharding), world = sharding_world(sharding);
    report_count(plan->metrics, "checkpoint_bytes", bytes);
    report_count(plan->metrics, "checkpoint_ranks", world);
    if (!sharding->opaque_bytes)
        report_count(plan->metrics, "parameters", model_parameters(&sharding->model));
    report_line(plan, "checkpoint",
                "%s over %s: TP %" PRIu64 " x PP %" PRIu64 " x CP %" PRIu64 " x DP %" PRIu64
                ", ZeRO %" PRIu64,
                show_bytes((double)bytes).text, show_count(world, "rank").text, sharding->tp,
                sharding->pp, sharding->cp, sharding->dp, sharding->zero);
    if (!saving->lanes.lanes)
        return;
    report_count(plan->metrics, "host_checkpoint_bytes", saving->sizes[0].bytes);
    report_count(plan->metrics, "host_checkpoint_files", saving->sizes[0].files);
    if (saving->write_target)
        report_count(plan->metrics, "target_bytes_per_second_per_accelerator",
                     saving->write_target);
    report_line(plan, "this host", "ranks %" PRIu64 " to %" PRIu64 " save %s in %s",
                job->options.first_rank, job->options.first_rank + job->options.accelerators - 1,
                show_bytes((double)saving->sizes[0].bytes).text,
                show_count(saving->sizes[0].files, "file").text);
}

/* An earlier run's checkpoints already have their room. With other hosts, one outlasts ai_keep. */
static bool check_room(const struct saving *saving, const struct job *job, uint64_t saves,
                       struct fault *fault)
{
    struct commits stored = {0};
    bool listed = commits_list(&saving->store, &stored, fault), with_others = false;
    uint64_t first = job->options.first_rank, earlier = 0;
    for (size_t index = 0; index < stored.count; index++) {
        earlier += stored.all[index].committed && stored.all[index].first_rank == first;
        with_others |=
            !commit_overlaps(&stored.all[index], first, first + job->options.accelerators);
    }
    commits_release(&stored);
    if (earlier)
        saves = smaller(saves, saving->keep + 1 + with_others - smaller(earlier, saving->keep));
    struct slice_size space = saving_space(saving, saves);
    if (!earlier && saves > saving->keep + 1 && keeper_saves_unmet(job))
        space.bytes += saving->sizes[0].bytes;
    return listed && storage_check_room(job->fio.directory, space.bytes, space.files, fault);
}

bool saving_prepare(struct saving *saving, struct job *job, uint64_t saves, struct fault *fault)
{
    if (!check_room(saving, job, saves, fault) ||
        !store_claim(&saving->store, job, &saving->sharding, fault))
        return false;
    for (unsigned variant = 0; variant <= (saving->full_every > 1); variant++) {
        saving->sizes[variant].index = sharding_index(&saving->sharding, job->options.first_rank,
                                                      job->options.accelerators, variant, fault);
        if (!saving->sizes[variant].index)
            return false;
    }
    return true;
}

void saving_release(struct saving *saving)
{
    sharding_release(&saving->sharding);
    free(saving->sizes[0].index);
    free(saving->sizes[1].index);
}
