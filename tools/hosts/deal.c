#include "deal.h"

#include "../job/job_file.h"
#include "../run/result.h"
#include "../values.h"
#include "fleet.h"
#include "host.h"
#include "numbers.h"
#include "units.h"

#include <inttypes.h>
#include <string.h>

/* fio's server looks for commands once a second, so hosts begin some seconds apart. */
#define SKEW_SECONDS 3.0

struct deal {
    const json_t *fleet;
    json_t *jobs;
    uint64_t meeting, links;
};

static void set_count(json_t *section, const char *option, uint64_t count)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, count);
    section_set(section, option, text);
}

static struct deal begin(const json_t *job)
{
    struct deal deal = {member_at(job, FLEET_KEY), json_array(), .meeting = host_nonce() >> 12 | 1};
    for (size_t host = 0; host < fleet_size(deal.fleet); host++)
        json_array_append_new(deal.jobs,
                              json_pack("{s:O, s:[]}", "name", member_at(job, "name"), "sections"));
    return deal;
}

/* Takes the section. */
static void give(struct deal *deal, size_t host, json_t *section)
{
    json_array_append_new(job_sections(json_array_get(deal->jobs, host)), section);
}

static void introduce(json_t *section, size_t host, size_t hosts)
{
    section_set(section, "ai_relay", "1");
    set_count(section, "ai_hosts", hosts);
    set_count(section, "ai_host", host);
}

/* Costs nothing to plan, however large the job. */
static json_t *stand_in_for(const json_t *section)
{
    const char *library = text_at(section, "ioengine"), *slash = strrchr(library, '/');
    json_t *stand_in = json_pack(
        "{s:O, s:o, s:s, s:s, s:s}", "name", member_at(section, "name"), "ioengine",
        json_format("%.*slibfio-ai-epoch.so", slash ? (int)(slash + 1 - library) : 0, library),
        "ai_plan", "1", "ai_files", "1", "ai_sample_size", "1");
    json_object_set(stand_in, "ai_url", member_at(section, "ai_url"));
    return stand_in;
}

json_t *deal_survey(const json_t *job)
{
    struct deal deal = begin(job);
    size_t index, hosts = fleet_size(deal.fleet);
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        for (size_t host = 0; host < hosts && section_engine(section); host++) {
            json_t *own = host ? stand_in_for(section) : json_deep_copy(section);
            section_only_plans(own);
            introduce(own, host, hosts);
            if (!member_at(section, "ai_plan")) {
                json_object_set(own, "directory", member_at(section, "directory"));
                set_count(own, "ai_meeting", deal.meeting);
                json_object_set_new(
                    own, "ai_host_timeout",
                    json_format("%.0fms", 1e3 * (number_at(deal.fleet, "timeout") + SKEW_SECONDS)));
            }
            give(&deal, host, own);
        }
    }
    return deal.jobs;
}

/* A section's ranks, which go to hosts in whole groups. */
struct ranks {
    uint64_t first, world, group, groups, hosts;
};

static struct ranks ranks_of(const json_t *section, const json_t *plan, size_t hosts)
{
    struct ranks ranks = {count_at(plan, "setup.first_rank"), .group = 1};
    parse_count(text_at(plan, "setup.options.ai_model_parallel"), &ranks.group);
    ranks.groups = count_at(plan, "setup.accelerators") / ranks.group;
    /* A pipeline's output has one writer. */
    bool alone = text_is(plan, "engine", "pipeline") && member_at(plan, "setup.options.ai_output");
    if (ranks.groups == 1 && !alone && !*text_at(section, "ai_accelerators"))
        ranks.groups = hosts;
    ranks.hosts = smaller(hosts, ranks.groups);
    ranks.world = larger(count_at(plan, "setup.world"), ranks.first + ranks.groups * ranks.group);
    return ranks;
}

static void deal_section(struct deal *deal, const json_t *section, const json_t *plan,
                         const json_t *memory)
{
    struct ranks ranks = ranks_of(section, plan, fleet_size(deal->fleet));
    bool meets = ranks.hosts > 1 && !member_at(section, "ai_plan");
    deal->links += meets;
    for (uint64_t host = 0, first = ranks.first; host < ranks.hosts; host++) {
        json_t *own = json_deep_copy(section);
        uint64_t count =
            ranks.group * (ranks.groups / ranks.hosts + (host < ranks.groups % ranks.hosts));
        introduce(own, host, ranks.hosts);
        set_count(own, "ai_accelerators", count);
        set_count(own, "ai_first_rank", first);
        set_count(own, "ai_world", ranks.world);
        set_count(own, "ai_world_memory",
                  (uint64_t)json_integer_value(json_array_get(memory, ranks.hosts - 1)));
        /* Each host takes its share of one order. */
        section_set(own, "randseed", text_at(plan, "setup.seed"));
        section_set(own, "ai_host_timeout", "0");
        if (meets && flag_at(deal->fleet, "mpi"))
            set_count(own, "ai_link", deal->links);
        else if (meets)
            set_count(own, "ai_meeting", deal->meeting);
        give(deal, host, own);
        first += count;
    }
}

/* Restores that are a job of their own find every host's saves, and read those of another. */
static void deal_phases(struct deal *deal, const json_t *section, const json_t *plan,
                        const json_t *memory)
{
    json_t *saves = json_deep_copy(section), *restores = json_deep_copy(section);
    json_object_set_new(saves, "name", json_format("%s" SAVES_SUFFIX, text_at(section, "name")));
    section_set(saves, "ai_mode", "save");
    section_set(restores, "ai_mode", "restore");
    section_set(restores, "wait_for", text_at(saves, "name"));
    section_set(restores, "new_group", NULL);
    json_object_del(restores, "stonewall");
    json_object_del(restores, "wait_for_previous");
    json_object_del(restores, "startdelay");
    deal_section(deal, saves, plan, memory);
    deal_section(deal, restores, plan, memory);
    json_decref(saves);
    json_decref(restores);
}

/* A host that lacks the section waits all the same, since the first host comes late to the start.
 */
static void drop_waits_for_absent(json_t *job)
{
    size_t index;
    json_t *section, *present = json_object();
    json_array_foreach (job_sections(job), index, section) {
        if (!json_object_get(present, text_at(section, "wait_for")))
            json_object_del(section, "wait_for");
        section_set(present, text_at(section, "name"), NULL);
    }
    json_decref(present);
}

json_t *deal_job(const json_t *job, const json_t *plans, const json_t *memory)
{
    struct deal deal = begin(job);
    size_t index;
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        const json_t *plan = result_job_named(plans, text_at(section, "name"));
        if (!plan)
            give(&deal, 0, json_deep_copy(section));
        else if (text_is(plan, "setup.options.ai_mode", "save-restore") &&
                 !member_at(section, "ai_input") && !member_at(section, "ai_dataset") &&
                 !member_at(section, "ai_plan") && !member_at(section, "create_only") &&
                 ranks_of(section, plan, fleet_size(deal.fleet)).hosts > 1)
            deal_phases(&deal, section, plan, memory);
        else
            deal_section(&deal, section, plan, memory);
    }
    for (size_t host = 1; host < fleet_size(deal.fleet); host++)
        drop_waits_for_absent(json_array_get(deal.jobs, host));
    return deal.jobs;
}
