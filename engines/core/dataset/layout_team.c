#include "layout_team.h"

#include "host.h"
#include "loop_team.h"
#include "numbers.h"
#include "units.h"

#define SAVE_INTERVAL (2 * SECOND)

enum { LANES_MOST = 32 };

struct team {
    const struct job *job;
    struct part_supply *supply;
    struct manifest *manifest;
    uint64_t first_part, began, saved_at;
    unsigned writer_count;
    struct planner *writers[LOOP_TEAM_MOST];
};

static uint64_t durable_parts(const struct team *team)
{
    uint64_t durable = smaller(atomic_load(&team->supply->next), team->supply->end);
    for (unsigned index = 0; index < team->writer_count; index++)
        durable = smaller(durable, part_writer_oldest(team->writers[index]));
    return durable;
}

static bool save_progress(struct team *team, struct fault *fault)
{
    if (!team->manifest)
        return true;
    json_object_set_new(json_object_get(team->manifest->json, "written"),
                        team->supply->family->name, json_integer((json_int_t)durable_parts(team)));
    team->saved_at = host_now();
    return manifest_save(team->manifest, fault);
}

static bool watch(void *context, struct fault *fault)
{
    struct team *team = context;
    const struct job *job = team->job;
    const struct part_supply *supply = team->supply;
    double written = (double)atomic_load(&supply->bytes_written);
    double expected = (double)(supply->end - team->first_part) *
                      (double)supply->family->mean_bytes / (double)supply->parts_per_file;
    job_progress(job, "laying out %s of %s, %s/s", show_bytes(written).text,
                 show_bytes(expected).text,
                 show_bytes(ratio(written, in_seconds(host_now() - team->began))).text);
    if (job->host.interrupted(job->host.context))
        return fail_interrupted(fault);
    return host_now() - team->saved_at < SAVE_INTERVAL || save_progress(team, fault);
}

bool layout_team_run(const struct job *job, struct part_supply *supply, struct manifest *manifest,
                     struct fault *fault)
{
    struct team team = {.job = job, .supply = supply, .manifest = manifest};
    team.first_part = atomic_load(&supply->next);
    team.began = team.saved_at = host_now();
    uint64_t parts = supply->end - team.first_part, descriptors = job->descriptor_limit / 2;
    unsigned threads = (unsigned)smaller(smaller(parts, host_cores()),
                                         smaller(LOOP_TEAM_MOST, descriptors / 8 + 1));
    unsigned lanes = (unsigned)smaller(smaller(LANES_MOST, divide_up(parts, threads)),
                                       larger(1, descriptors / threads / 2));
    struct loop_config config = {
        .transport = transport_for_untimed_work(job->transport),
        .local = job->local,
        .depth = (unsigned)larger(lanes, smaller(lanes * WRITES_PER_PART, LANES_MOST)),
        .buffer_bytes = supply->request_bytes,
        .alignment = supply->alignment,
    };
    while (team.writer_count < threads &&
           (team.writers[team.writer_count] = part_writer_create(supply, lanes, fault)))
        team.writer_count++;
    if (!fault->kind)
        loop_team_run(config, team.writers, threads, watch, &team, fault);
    save_progress(&team, fault);
    for (unsigned index = 0; index < team.writer_count; index++)
        team.writers[index]->destroy(team.writers[index]);
    return !fault->kind;
}
