#include "offload.h"

#include "numbers.h"
#include "peers.h"
#include "random.h"
#include "text.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>

#define FIELD(name) offsetof(struct offload, name)
#define SWAP_VERSION 1
#define ENDLESS (UINT64_C(1) << 62)

/* Files are padded to what direct I/O takes anywhere, as DeepSpeed pads its tensors. */
#define FILE_GRAIN (4 * KIB)

enum { PARAMETER_BYTES = 2, LANES_MOST = 1 << 16, FEWEST_LAYERS = 2, WINDOWS_JUDGED = 4 };

static const char *const mode_names[] = {"inference", "training", NULL};

const struct file_names offload_names[STATE_KINDS] = {
    {.folder = "parameters", .stem = "", .suffix = "_param.tensor.swp"},
    {.folder = "gradients", .stem = "", .suffix = "_gradient.tensor.swp"},
    {.folder = "optimizer", .stem = "", .suffix = ".tensor.swp"},
};

static const struct option_spec offload_option_specs[] = {
    {"ai_mode", OPTION_CHOICE, FIELD(mode), "inference", ROLE_FACT, .choices = mode_names,
     .help = "Streams the weights for each token, or all training state for each step"},
    {"ai_resident_memory", OPTION_BYTES, FIELD(resident_memory), "0", ROLE_SCENARIO,
     .help = "Memory per accelerator for layers that are kept, and so never streamed"},
    {"ai_batch", OPTION_COUNT, FIELD(batch), "1", ROLE_FACT, .least = 1, .most = 1 << 24,
     .help = "Sequences per accelerator. In inference, a step generates a token for each"},
    {"ai_steps", OPTION_COUNT, FIELD(steps), "1", ROLE_FACT, .least = 1, .most = 1e9,
     .help = "Passes through the model, unless the job is time_based"},
    {"ai_step_time", OPTION_TIME, FIELD(step_time), "0", ROLE_FACT, .most = 86400.0 * SECOND,
     .help = "Compute for one pass through the model. 0 streams flat out, with no AU verdict"},
    {"ai_au_target", OPTION_NUMBER, FIELD(au_target), "90", ROLE_FACT, .least = 1, .most = 100,
     .help = "The accelerator utilisation, in percent, that passes"},
    {"ai_prefetch", OPTION_COUNT, FIELD(prefetch), "2", ROLE_FACT, .most = 1022,
     .help = "Layers loaded ahead. 0 loads only while the accelerator waits"},
    {"ai_fsync", OPTION_FLAG, FIELD(fsync), "0", ROLE_FACT,
     .help = "Syncs each file that training writes before it is closed"},
    {"ai_readers", OPTION_COUNT, FIELD(readers), "4", .least = 1, .most = 1024,
     .help = "Workers per accelerator, each with its own file for its part of every layer"},
    {"ai_queue_depth", OPTION_COUNT, FIELD(queue_depth), "8", .least = 1, .most = 1024,
     .help = "Requests in flight on each file"},
    {0},
};

static uint64_t files_per_layer(const struct offload *offload)
{
    return offload->tour.trains ? TRAINING_FILES : 1;
}

/* As in ZeRO, every rank of the world holds an equal share of every layer. */
static bool divide_model(struct offload *offload, const struct job *job, struct fault *fault)
{
    uint64_t per_layer = model_block_parameters(&offload->model, 1);
    offload->parameters = model_parameters(&offload->model);
    offload->layers = (offload->parameters + per_layer / 2) / per_layer;
    offload->lanes = job->options.accelerators * offload->readers;
    if (offload->lanes > LANES_MOST)
        return fail_input(fault, "a host may have at most %d ai_readers in all", LANES_MOST);

    uint64_t layer_bytes = divide_up(PARAMETER_BYTES * offload->parameters, offload->layers);
    uint64_t share = divide_up(layer_bytes, job->options.world);
    offload->file_bytes = align_up(divide_up(share, offload->readers), FILE_GRAIN);
    offload->resident_layers = offload->resident_memory / (share * files_per_layer(offload));
    if (offload->resident_layers >= offload->layers)
        return fail_input(
            fault, "ai_resident_memory: an accelerator's %s all fit, so nothing is offloaded",
            show_bytes((double)(share * files_per_layer(offload) * offload->layers)).text);
    offload->tour.layers = offload->layers - offload->resident_layers;
    offload->visits_per_step = (double)tour_reads(&offload->tour);
    return true;
}

/* Fewer layers. Only where two would not fit do they get thinner, and their visits shorter. */
static bool scale(struct offload *offload, const struct job *job, uint64_t bytes,
                  struct fault *fault)
{
    /* Hosts must make the same visits, so the one with the most ranks decides for all. */
    uint64_t lanes = offload->lanes;
    if (!job->options.plan_only && !peers_meet(job, MEET_SETUP, &lanes, fault))
        return false;
    uint64_t files = lanes * files_per_layer(offload), whole = offload->file_bytes;
    uint64_t fewest = smaller(FEWEST_LAYERS, offload->tour.layers);
    offload->file_bytes = smaller(whole, align_down(bytes / files / fewest, FILE_GRAIN));
    if (!offload->file_bytes)
        return fail_input(fault, "ai_size: %" PRIu64 " files need at least %s", files * fewest,
                          show_bytes((double)(files * fewest * FILE_GRAIN)).text);
    offload->tour.layers = smaller(offload->tour.layers, bytes / files / offload->file_bytes);
    offload->visits_per_step *= (double)whole / (double)offload->file_bytes;
    return true;
}

static void plan_schedule(struct offload *offload, const struct job *job)
{
    enum { SMOKE_STEPS = 2, SMOKE_VISIT_TIME = 2 * MILLISECOND };
    uint64_t steps = job->smoke ? SMOKE_STEPS : multiply_capped(offload->steps, job->fio.loops);
    /* Prefetch and write-behind hide a few visits' I/O, and training's phases differ. */
    offload->fewest_visits = larger(WINDOWS_JUDGED * (offload->prefetch + 1),
                                    offload->tour.trains ? tour_reads(&offload->tour) : 0);
    if (job->size_bytes && !job_sets(job, "ai_steps"))
        steps = larger(steps, divide_up(offload->fewest_visits, tour_reads(&offload->tour)));
    uint64_t visits = smaller(ENDLESS, multiply_capped(steps, tour_reads(&offload->tour)));
    uint64_t visit_time = (uint64_t)ceil((double)offload->step_time / offload->visits_per_step);
    /* One epoch, so that prefetch runs on from each pass into the next. */
    offload->schedule = (struct schedule){
        .streams = 1,
        .parts = offload->lanes,
        .epoch_steps = job->fio.time_based ? ENDLESS : visits,
        .total_steps = job->fio.time_based ? NEVER : visits,
        .step_time = job->smoke ? smaller(visit_time, SMOKE_VISIT_TIME) : visit_time,
        .window = offload->prefetch,
    };
}

static bool check_options(const struct offload *offload, const struct job *job, struct fault *fault)
{
    static const char *const writing[] = {"ai_fsync", NULL}, *const batching[] = {"ai_batch", NULL};
    static const char *const judging[] = {"ai_au_target", NULL};
    static const char *const counting[] = {"ai_steps", NULL};
    const struct settings *settings = &job->settings;
    if (job->options.dataset)
        return fail_input(fault, "ai_dataset does not apply to this engine: ai_model takes the "
                                 "shape of your own model");
    return (offload->tour.trains ? settings_refuse(settings, batching, "in training", fault)
                                 : settings_refuse(settings, writing, "in inference", fault)) &&
           (offload->step_time ||
            settings_refuse(settings, judging, "with ai_step_time=0", fault)) &&
           (!job->fio.time_based || settings_refuse(settings, counting, "with time_based", fault));
}

static bool resolve(struct job *job, struct fault *fault)
{
    struct offload *offload = job->workload;
    offload->tour.trains = offload->mode == OFFLOAD_TRAINING;
    uint64_t size = job->smoke ? SMOKE_BYTES / 4 : job->size_bytes;
    if (!check_options(offload, job, fault) ||
        !model_resolve(&offload->model, &job->settings, fault) ||
        !divide_model(offload, job, fault) || (size && !scale(offload, job, size, fault)))
        return false;
    plan_schedule(offload, job);
    offload->request_bytes = job_stream_bytes(job, MIB);

    uint64_t directions = offload->tour.trains ? 2 : 1;
    struct job_needs *needs = &job->needs;
    *needs = (struct job_needs){
        .reads = true,
        .writes = offload->tour.trains,
        .tasks = offload->lanes,
        .buffer_bytes = smaller(offload->request_bytes, offload->file_bytes),
        .shared_bytes = timeline_bytes(offload->schedule.streams),
        .expected_bytes = multiply_capped(offload->schedule.total_steps,
                                          directions * offload->lanes * offload->file_bytes),
    };
    needs->descriptors = directions * divide_up(offload->lanes, job_working_clones(job));
    needs->depth = needs->descriptors *
                   mover_depth(offload->file_bytes, offload->request_bytes, offload->queue_depth);
    return true;
}

uint64_t offload_stream(enum state_kind kind, uint64_t file, uint64_t version)
{
    return random_at(file * STATE_KINDS + kind, version);
}

struct state_family {
    enum state_kind kind;
    uint64_t file_bytes;
};

static uint64_t size_of_file(const void *source, uint64_t file)
{
    (void)file;
    return ((const struct state_family *)source)->file_bytes;
}

static bool render(const void *source, struct rendering *rendering, struct fault *fault)
{
    (void)fault;
    enum state_kind kind = ((const struct state_family *)source)->kind;
    content_fill(rendering->content, offload_stream(kind, rendering->file, 0), rendering->offset,
                 rendering->buffer, rendering->length);
    return true;
}

static json_t *describe_shape(const struct offload *offload, const struct job *job)
{
    json_t *shape =
        json_pack("{s:i, s:s}", "version", SWAP_VERSION, "mode", mode_names[offload->mode]);
    report_count(shape, "file_bytes", offload->file_bytes);
    report_count(shape, "files_per_visit", offload->lanes);
    report_count(shape, "first_rank", job->options.first_rank);
    /* Training changes its files, so two tenants cannot share them. */
    if (offload->tour.trains)
        report_text(shape, "job", job->fio.name);
    return shape;
}

static bool prepare(struct job *job, struct fault *fault)
{
    struct offload *offload = job->workload;
    struct state_family sources[STATE_KINDS];
    struct file_family families[STATE_KINDS];
    for (enum state_kind kind = 0; kind < STATE_KINDS; kind++) {
        sources[kind] = (struct state_family){kind, offload->file_bytes};
        families[kind] = (struct file_family){
            .name = offload_names[kind].folder,
            .names = offload_names[kind],
            .files =
                offload_file(offload, &(struct access){kind, .layer = offload->tour.layers}, 0),
            .mean_bytes = offload->file_bytes,
            .divisible = true,
            .source = &sources[kind],
            .size = size_of_file,
            .render = render,
        };
    }
    offload->rewritten = job_timed_content(job);
    timeline_init(job->shared, &offload->schedule, job->crew);
    if (peers_in_lock_step(job))
        timeline_keep_step_with(job->shared, job->peers);
    bool trains = offload->tour.trains;
    return layout_dataset(job, describe_shape(offload, job), families, trains ? STATE_KINDS : 1,
                          &offload->dataset, fault) &&
           (!trains || folder_hold_take(&offload->hold, offload->dataset.folder, fault));
}

static void progress(const struct job *job, char *text, size_t size)
{
    const struct offload *offload = job->workload;
    struct gate gate = {0};
    timeline_refresh(job->shared, &gate, 0);
    uint64_t visits = tour_reads(&offload->tour), done = gate.steps_done - gate.over;
    text_append(text, size, "step %" PRIu64 ", %.0f%% through the model", done / visits + 1,
                100 * (double)(done % visits) / (double)visits);
}

static void release(struct job *job)
{
    struct offload *offload = job->workload;
    folder_hold_release(&offload->hold);
}

const struct engine offload_engine = {
    .name = "offload",
    .workload_bytes = sizeof(struct offload),
    .options = (const struct option_group[]){{offload_option_specs, 0},
                                             {model_option_specs, FIELD(model)},
                                             {0}},
    .counters = (const char *const[]){MOVER_COUNTER_NAMES, NULL},
    .latencies = (const char *const[]){"load", "store", NULL},
    .resolve = resolve,
    .describe = offload_describe,
    .prepare = prepare,
    .start = offload_swapper_create,
    .progress = progress,
    .report = offload_report,
    .release = release,
};
