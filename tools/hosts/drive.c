/* One run of fio on every host at once. */
#include "fleet.h"

#include "../job/job_file.h"
#include "../run/child.h"
#include "../values.h"
#include "agent.h"
#include "hearing.h"
#include "host.h"
#include "tasks.h"
#include "units.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Longer than an agent takes to kill its fio. */
#define ENDING_PATIENCE (3 * SECOND)
#define WATCH_INTERVAL (10 * MILLISECOND)

struct driven {
    const json_t *job;
    struct agent agent; /* unless another task runs it */
    struct hearing hearing;
    bool running;
};

/* A section whose hosts are joined through MPI: the first `hosts` of them. */
struct joint {
    size_t hosts;
    struct standing agreed, *standings;
};

struct drive {
    const json_t *fleet;
    const struct mpi_link *link; /* NULL for fio's servers */
    size_t count, running;
    struct driven *hosts;
    size_t joint_count;
    struct joint joints[AGENT_LINKS_MOST];
    struct standing *standings; /* of all the joints */
    uint64_t stopped_at, pinged_at;
};

static bool is_remote_task(const struct drive *drive, size_t host)
{
    return drive->link && host;
}

static void stop_all(struct drive *drive)
{
    if (drive->stopped_at)
        return;
    drive->stopped_at = host_now();
    for (size_t index = 0; index < drive->count; index++) {
        struct driven *host = &drive->hosts[index];
        if (!host->running)
            continue;
        host->hearing.launch->interrupted = true;
        if (is_remote_task(drive, index))
            drive->link->send((int)index, TAG_INTERRUPT, "", 0);
        else
            agent_interrupt(&host->agent);
    }
}

/* fio's client exits 0 after several kinds of failure, so the records decide. */
static bool has_reported(const struct driven *host)
{
    size_t index, missing = 0;
    json_t *item;
    json_array_foreach (job_sections(host->job), index, item)
        missing += section_engine(item) != NULL;
    json_array_foreach (host->hearing.launch->records, index, item)
        missing -= flag_at(item, "complete");
    return !missing;
}

static void end_host(struct drive *drive, struct driven *host, int wait_status)
{
    host->running = false;
    drive->running--;
    host->hearing.launch->wait_status = wait_status;
    hearing_end(&host->hearing);
    if (wait_status || !has_reported(host))
        stop_all(drive);
}

static void note_standing(struct drive *drive, size_t from, const struct task_standing *news)
{
    struct joint *joint = &drive->joints[smaller(news->link, AGENT_LINKS_MOST - 1)];
    if (from >= joint->hosts)
        return;
    joint->standings[from] = news->standing;
    if (!standing_agree(&joint->agreed, joint->standings, joint->hosts))
        return;
    struct task_standing agreed = {news->link, joint->agreed};
    for (size_t host = 1; host < joint->hosts; host++)
        drive->link->send((int)host, TAG_STANDING, &agreed, sizeof agreed);
    agent_give_standing(&drive->hosts[0].agent, news->link, &joint->agreed);
}

/* Returns whether this task's host waits for others. Until it does, no meeting can end. */
static bool exchange_with_tasks(struct drive *drive)
{
    struct task_message message;
    while (drive->link->receive(&message)) {
        struct driven *host = &drive->hosts[message.from];
        if (message.tag == TAG_STANDING)
            note_standing(drive, (size_t)message.from, (const void *)message.data);
        else if (message.tag == TAG_OUTPUT && host->running)
            hearing_take(&host->hearing, message.data, message.bytes);
        else if (message.tag == TAG_EXITED && host->running)
            end_host(drive, host, *(const int *)(const void *)message.data);
        free(message.data);
    }
    bool waiting = false;
    struct agent *agent = &drive->hosts[0].agent;
    for (struct task_standing news = {0}; news.link < agent->link_count; news.link++) {
        const struct joint *joint = &drive->joints[news.link];
        while (agent_take_standing(agent, news.link, &news.standing))
            note_standing(drive, 0, &news);
        waiting |= joint->hosts && standing_is_ahead(joint->standings, &joint->agreed);
    }
    return waiting;
}

static void watch_host(struct drive *drive, size_t index)
{
    struct driven *host = &drive->hosts[index];
    if (!is_remote_task(drive, index)) {
        char bytes[16 * KIB];
        bool ended = agent_has_ended(&host->agent);
        for (size_t count; (count = agent_read(&host->agent, bytes, sizeof bytes));)
            hearing_take(&host->hearing, bytes, count);
        if (ended) {
            end_host(drive, host, host->agent.wait_status);
            return;
        }
    }
    if (host->hearing.failed ||
        (!drive->stopped_at &&
         hearing_has_stalled(&host->hearing, number_at(drive->fleet, "timeout"))))
        stop_all(drive);
    if (drive->stopped_at && host_now() - drive->stopped_at > ENDING_PATIENCE)
        end_host(drive, host, SIGKILL);
}

static void watch_hosts(struct drive *drive)
{
    bool pings = drive->link && host_now() - drive->pinged_at > TASK_PING_INTERVAL;
    if (pings)
        drive->pinged_at = host_now();
    for (size_t index = 0; index < drive->count; index++) {
        if (drive->hosts[index].running)
            watch_host(drive, index);
        if (pings && index)
            drive->link->send((int)index, TAG_PING, "", 0);
    }
}

static bool supervise(struct drive *drive, int signals)
{
    bool signalled = false;
    for (uint64_t watch_at = 0; drive->running;) {
        bool waiting = drive->link && exchange_with_tasks(drive);
        if (host_now() >= watch_at) {
            watch_hosts(drive);
            watch_at = host_now() + WATCH_INTERVAL;
        }
        if (agent_sleep(&drive->hosts[0].agent, signals,
                        waiting ? TASK_WAITING_PAUSE : WATCH_INTERVAL)) {
            signalled = true;
            stop_all(drive);
        }
    }
    return signalled;
}

/* The first host has every section. */
static bool make_joints(struct drive *drive, const json_t *job, struct fault *fault)
{
    size_t index;
    json_t *section;
    json_array_foreach (job_sections(job), index, section) {
        size_t link = strtoul(text_at(section, "ai_link"), NULL, 10);
        if (!link)
            continue;
        if (link > AGENT_LINKS_MOST)
            return fail_input(fault, "under MPI, a job may have %d sections", AGENT_LINKS_MOST);
        struct joint *joint = &drive->joints[link - 1];
        size_t hosts = strtoul(text_at(section, "ai_hosts"), NULL, 10);
        if (hosts > drive->count)
            return fail_input(fault, "ai_link is set by the fio-ai command alone: remove it");
        joint->hosts = hosts;
        drive->joint_count = larger(drive->joint_count, link);
    }
    if (drive->joint_count &&
        !(drive->standings = calloc(drive->joint_count * drive->count, sizeof *drive->standings)))
        return fail_memory(fault);
    for (index = 0; index < drive->joint_count; index++)
        drive->joints[index].standings = drive->standings + index * drive->count;
    return true;
}

static double seconds_of(const json_t *section, const char *option, double unset)
{
    const char *text = text_at(section, option);
    uint64_t time;
    double seconds;
    return !*text                         ? unset
           : parse_number(text, &seconds) ? seconds
           : parse_time(text, &time)      ? in_seconds(time)
                                          : INFINITY;
}

/* A delayed section sends no pulse, and nor does one of fio's own engines. */
static double quiet_seconds_of(const json_t *job)
{
    size_t index;
    json_t *section;
    double seconds = 0;
    json_array_foreach (job_sections(job), index, section) {
        seconds += seconds_of(section, "startdelay", 0);
        if (!section_engine(section))
            seconds +=
                seconds_of(section, "ramp_time", 0) + seconds_of(section, "runtime", INFINITY);
    }
    return seconds;
}

static bool start_host(struct drive *drive, size_t index, struct fault *fault)
{
    struct driven *host = &drive->hosts[index];
    struct order order = {0};
    if (!json_array_size(job_sections(host->job)))
        return true;
    host->running = order_of_job(&order, host->job, drive->joint_count, fault);
    if (host->running && is_remote_task(drive, index))
        drive->link->send((int)index, TAG_ORDER, order.data, order.bytes);
    else if (host->running)
        host->running =
            agent_start(&host->agent, &order, drive->link ? NULL : host->hearing.name, fault);
    free(order.data);
    drive->running += host->running;
    host->hearing.heard_at = host_now();
    host->hearing.quiet_seconds = quiet_seconds_of(host->job);
    return host->running;
}

bool fleet_launch(const json_t *fleet, const json_t *jobs, const char *label,
                  struct launch *launches, struct fault *fault)
{
    struct drive drive = {fleet, flag_at(fleet, "mpi") ? tasks_link() : NULL,
                          .count = fleet_size(fleet)};
    if (!(drive.hosts = calloc(drive.count, sizeof *drive.hosts)))
        return fail_memory(fault);
    struct display display = display_open(label);
    host_raise_descriptor_limit();
    int signals = child_catch_signals();
    if (signals < 0)
        fail_errno(fault, "start", "fio");
    make_joints(&drive, json_array_get(jobs, 0), fault);
    for (size_t index = 0; index < drive.count; index++) {
        launches[index] = (struct launch){.records = json_array(), .messages = json_array()};
        drive.hosts[index] = (struct driven){
            json_array_get(jobs, index),
            .hearing = {fleet_name(fleet, index), &launches[index], &display,
                        .shows_progress = index == 0},
        };
        if (fault->kind || !start_host(&drive, index, fault))
            stop_all(&drive);
    }
    bool signalled = supervise(&drive, signals);
    for (size_t index = 0; index < drive.count; index++)
        agent_release(&drive.hosts[index].agent);
    free(drive.standings);
    display_close(&display);
    free(drive.hosts);
    if (signals >= 0)
        close(signals);
    return signalled;
}
