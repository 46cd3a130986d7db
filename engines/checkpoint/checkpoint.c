#include "checkpoint.h"

#include "numbers.h"
#include "text.h"

#include <inttypes.h>

#define FIELD(name) offsetof(struct checkpoint, name)
#define SMOKE_INTERVAL (20 * MILLISECOND)

enum { SMOKE_SAVES = 3, ACCELERATORS_MOST = 65536 };

static const char *const mode_names[] = {"save-restore", "save", "restore", "load", NULL};

static const struct option_spec checkpoint_option_specs[] = {
    {"ai_mode", OPTION_CHOICE, FIELD(mode), "save-restore", ROLE_SCENARIO, .choices = mode_names,
     .help = "What the job does. ai_input makes the default restore, and ai_dataset load"},
    {"ai_saves", OPTION_COUNT, FIELD(saves), "1", ROLE_FACT, .least = 1, .most = 1e6,
     .help = "Checkpoints to save"},
    {"ai_restores", OPTION_COUNT, FIELD(restores), "1", ROLE_FACT, .least = 1, .most = 1e6,
     .help = "Restores or loads"},
    {"ai_interval", OPTION_TIME, FIELD(interval), "0", ROLE_FACT, .most = 86400.0 * SECOND,
     .help = "The training between one save or restore and the next"},
    {"ai_input", OPTION_TEXT, FIELD(input),
     .help = "Restores or loads the checkpoints that another job saved with this ai_output"},
    {"ai_restore_tp", OPTION_COUNT, FIELD(restore_tp), NULL, ROLE_SCENARIO, .least = 1,
     .most = 1024, .help = "The restoring ranks' tensor parallelism, if it differs"},
    {"ai_restore_pp", OPTION_COUNT, FIELD(restore_pp), NULL, ROLE_SCENARIO, .least = 1,
     .most = 4096, .help = "Their pipeline parallelism, if it differs"},
    {"ai_restore_dp", OPTION_COUNT, FIELD(restore_dp), NULL, ROLE_SCENARIO, .least = 1,
     .most = 1 << 24, .help = "Their replicas, if they are not as many ranks as saved"},
    {"ai_coalesce", OPTION_BYTES, FIELD(coalesce), "64k", .most = 0x1p30,
     .help = "The widest gap between a rank's bytes that one read spans"},
    {0},
};

static bool settle_mode(struct checkpoint *checkpoint, const struct job *job, struct fault *fault)
{
    const char *dataset = job->options.dataset;
    if (!job_or_profile_sets(job, "ai_mode") && (dataset || checkpoint->input))
        checkpoint->mode = dataset ? MODE_LOAD : MODE_RESTORE;
    if (dataset && checkpoint->input)
        return fail_input(fault, "ai_dataset and ai_input both say what to read: remove one");
    if (dataset && checkpoint->mode != MODE_LOAD)
        return fail_input(fault, "ai_dataset is a model to load, so it needs ai_mode=load");
    if (checkpoint->input && checkpoint->mode <= MODE_SAVE)
        return fail_input(fault, "ai_input needs ai_mode=restore or load; saves take ai_output");
    if (checkpoint->mode > MODE_SAVE)
        checkpoint->saves = 0;
    if (checkpoint->mode == MODE_SAVE)
        checkpoint->restores = 0;
    if (job->smoke) {
        checkpoint->saves = smaller(checkpoint->saves, SMOKE_SAVES);
        checkpoint->restores = smaller(checkpoint->restores, 1);
        checkpoint->interval = smaller(checkpoint->interval, SMOKE_INTERVAL);
    }
    return true;
}

/* A job that says nothing of its ranks simulates them all. */
static void default_ranks(struct job *job, uint64_t world)
{
    if (!job_or_profile_sets(job, "ai_accelerators") && !job_or_profile_sets(job, "ai_world") &&
        !job->options.first_rank)
        job->options.world = job->options.accelerators = smaller(world, ACCELERATORS_MOST);
}

/* Where the data says how it was saved, or is not divided at all, ai_tp and ai_pp are the readers'.
 */
static bool take_readers_options(struct checkpoint *checkpoint, const struct job *job,
                                 struct fault *fault)
{
    static const char *const of_readers[] = {"ai_tp", "ai_pp", "ai_queue_depth", NULL};
    const struct sharding *options = &checkpoint->saving.sharding;
    if (!checkpoint->restore_tp && job_or_profile_sets(job, "ai_tp"))
        checkpoint->restore_tp = options->tp;
    if (!checkpoint->restore_pp && job_or_profile_sets(job, "ai_pp"))
        checkpoint->restore_pp = options->pp;
    return !(checkpoint->input || job->options.dataset) ||
           saving_refuse_options(job, of_readers,
                                 checkpoint->input ? "with ai_input" : "with ai_dataset", fault);
}

static bool resolve_user_model(struct checkpoint *checkpoint, struct job *job, struct fault *fault)
{
    if (checkpoint->restore_pp > 1)
        return fail_input(fault, "ai_pp: a model in ai_dataset can be divided only by ai_tp");
    checkpoint->readers =
        (struct sharding){.tp = larger(1, checkpoint->restore_tp), .pp = 1, .cp = 1, .dp = 1};
    checkpoint->reshards = true;
    default_ranks(job, checkpoint->readers.tp);
    uint64_t size = job->smoke ? SMOKE_BYTES / 8 : job->size_bytes;
    checkpoint->reader_budget = divide_up(size, checkpoint->readers.tp);
    return user_model_list(&checkpoint->files, job, fault);
}

static bool resolve_published_model(struct checkpoint *checkpoint, const struct job *job,
                                    struct fault *fault)
{
    static const char *const of_training[] = {"ai_output",
                                              "ai_dp",
                                              "ai_cp",
                                              "ai_zero",
                                              "ai_rank_state",
                                              "ai_optimizer_arrays",
                                              "ai_async",
                                              "ai_keep",
                                              "ai_gradients",
                                              "ai_saves",
                                              "ai_write_target",
                                              "ai_optimizer_type",
                                              "ai_checkpoint_layout",
                                              "ai_changed_percent",
                                              "ai_balanced_optimizer",
                                              "ai_full_every",
                                              "ai_snapshot_rate",
                                              NULL};
    struct sharding *sharding = &checkpoint->saving.sharding;
    *sharding = (struct sharding){sharding->model,
                                  sharding->opaque_bytes,
                                  .tp = 1,
                                  .pp = larger(1, checkpoint->restore_pp),
                                  .cp = 1,
                                  .dp = job->options.world,
                                  .weight_type = sharding->weight_type,
                                  .quantize = sharding->quantize,
                                  .layout = LAYOUT_LAYER,
                                  .published = true};
    if (!settings_refuse(&job->settings, of_training, "when a model is loaded", fault) ||
        !saving_resolve_state(&checkpoint->saving, job, fault))
        return false;
    sharding->pp = sharding->dp = 1;
    sharding->zero = 0;
    return true;
}

/* An earlier section has claimed the folder by now, though it has saved nothing yet. */
static bool resolve_input(struct checkpoint *checkpoint, const struct job *job, struct fault *fault)
{
    struct saving *saving = &checkpoint->saving;
    saving->sharding = (struct sharding){0};
    if (!store_locate(&saving->store, job, "ai_input", checkpoint->input, NULL, fault))
        return false;
    if (store_exists(&saving->store))
        return store_load(&saving->store, &saving->sharding, fault);
    return job->options.plan_only ||
           fail_input(fault, "ai_input=%s: no job has saved checkpoints in %s", checkpoint->input,
                      saving->store.folder);
}

static bool settle_readers(struct checkpoint *checkpoint, struct job *job, struct fault *fault)
{
    const struct sharding *stored = &checkpoint->saving.sharding;
    struct sharding *readers = &checkpoint->readers;
    bool loads = checkpoint->mode == MODE_LOAD;
    *readers = *stored;
    readers->places = NULL;
    readers->layout = LAYOUT_RANK;
    readers->tp = checkpoint->restore_tp ? checkpoint->restore_tp : loads ? 1 : stored->tp;
    readers->pp = checkpoint->restore_pp ? checkpoint->restore_pp : loads ? 1 : stored->pp;
    readers->cp = 1;
    readers->dp = checkpoint->restore_dp
                      ? checkpoint->restore_dp
                      : divide_up(larger(sharding_world(stored), job->options.world),
                                  readers->tp * readers->pp);
    if (loads) {
        readers->dp = 1;
        readers->zero = readers->optimizer_arrays = 0;
        readers->gradients = false;
    }
    checkpoint->reshards = loads || readers->tp != stored->tp || readers->pp != stored->pp ||
                           sharding_world(readers) != sharding_world(stored);
    if (!checkpoint->saves)
        default_ranks(job, sharding_world(readers));
    return sharding_complete(readers, fault);
}

static bool resolve_data(struct checkpoint *checkpoint, struct job *job, struct fault *fault)
{
    static const char *const of_restores[] = {"ai_restore_dp", NULL};
    struct saving *saving = &checkpoint->saving;
    bool loads = checkpoint->mode == MODE_LOAD, resolved;
    if ((loads && !settings_refuse(&job->settings, of_restores, "with ai_mode=load", fault)) ||
        ((loads || checkpoint->input) && !take_readers_options(checkpoint, job, fault)))
        return false;
    if (job->options.dataset)
        return resolve_user_model(checkpoint, job, fault);
    if (checkpoint->input) {
        resolved = resolve_input(checkpoint, job, fault);
    } else if (loads) {
        resolved = resolve_published_model(checkpoint, job, fault);
    } else {
        default_ranks(job, sharding_world(&saving->sharding));
        resolved = saving_resolve_state(saving, job, fault);
    }
    return resolved && (!saving->sharding.tp || settle_readers(checkpoint, job, fault));
}

uint64_t checkpoint_total_saves(const struct job *job)
{
    const struct checkpoint *checkpoint = job->workload;
    return multiply_capped(checkpoint->saves, job->fio.time_based ? NEVER : job->fio.loops);
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct checkpoint *checkpoint = job->workload;
    struct saving *saving = &checkpoint->saving;
    struct job_needs *needs = &job->needs;
    if (!settle_mode(checkpoint, job, fault) || !resolve_data(checkpoint, job, fault))
        return false;
    needs->tasks = job->options.accelerators;
    needs->shared_bytes = sizeof(struct checkpoint_shared);
    if (!saving->queue_depth)
        saving->queue_depth = job->fio.depth / rank_lanes_plan(job, 1, false).lanes;
    if (checkpoint->saves && !saving_resolve(saving, job, fault))
        return false;
    needs->expected_bytes =
        multiply_capped(saving->sizes[0].bytes, checkpoint->saves + checkpoint->restores);
    if (!checkpoint->restores)
        return true;
    bool slices =
        checkpoint->reshards && (checkpoint->mode != MODE_LOAD || checkpoint->readers.tp > 1);
    struct lane_plan *lanes = &checkpoint->read_lanes;
    *lanes = rank_lanes_plan(job, saving->queue_depth, job->fio.direct || job->objects || slices);
    needs->reads = true;
    needs->depth = larger(needs->depth, lanes->lanes * lanes->depth);
    needs->descriptors = lanes->lanes;
    needs->buffer_bytes = lanes->request_bytes;
    return true;
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct checkpoint *checkpoint = job->workload;
    struct saving *saving = &checkpoint->saving;
    if (job->options.dataset)
        return listing_adopt(&checkpoint->files, job, fault);
    if (saving->sharding.published)
        return published_model_lay_out(checkpoint, job, fault);
    if (checkpoint->saves)
        return saving_prepare(saving, job, checkpoint_total_saves(job), fault);
    if (!store_exists(&saving->store))
        return job->fio.create_only ||
               fail_input(fault,
                          "there is no checkpoint of this model, size and parallelism in %s: run "
                          "the job with ai_mode=save first",
                          job->fio.directory);
    return store_check(&saving->store, &saving->sharding, fault) &&
           store_inspect(&saving->store, job, fault);
}

static void progress(const struct job *job, char *text, size_t size)
{
    const struct checkpoint *checkpoint = job->workload;
    const struct checkpoint_shared *shared = job->shared;
    crew_lock(job->crew);
    uint64_t saves = shared->saves.rounds.count, restores = shared->restores.count;
    crew_unlock(job->crew);
    if (checkpoint->saves)
        text_append(text, size, "%" PRIu64 " saved%s", saves, checkpoint->restores ? ", " : "");
    if (checkpoint->restores)
        text_append(text, size, "%" PRIu64 " %s", restores,
                    checkpoint->mode == MODE_LOAD ? "loaded" : "restored");
}

static void release(struct job *job)
{
    struct checkpoint *checkpoint = job->workload;
    saving_release(&checkpoint->saving);
    listing_release(&checkpoint->files);
}

const struct engine checkpoint_engine = {
    .name = "checkpoint",
    .workload_bytes = sizeof(struct checkpoint),
    .options = (const struct option_group[]){SAVING_OPTION_GROUPS(FIELD(saving)),
                                             {checkpoint_option_specs, 0},
                                             {0}},
    .counters = (const char *const[]){"tensor_bytes_read", "verified_bytes", NULL},
    .resolve = resolve,
    .describe = checkpoint_describe,
    .prepare = prepare,
    .start = checkpoint_planner_create,
    .progress = progress,
    .report = checkpoint_report,
    .release = release,
};
