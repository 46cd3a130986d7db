#include "tasks.h"

#include "../run/child.h"
#include "../run/result.h"
#include "../values.h"
#include "agent.h"
#include "fleet.h"
#include "host.h"
#include "text.h"
#include "units.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SWITCH_VARIABLE "FIO_AI_MPI"
#define DISMISSAL_PATIENCE (2 * SECOND)

/* A variable that gives the number of tasks, and one that only a task's launcher sets with it. */
static const char *const launchers[][2] = {
    {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK"},
    {"PMI_SIZE", "PMI_FD"},
    {"PMI_SIZE", "PMI_PORT"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_LAUNCH_NODE_IPADDR"},
};

static uint64_t tasks_launched(void)
{
    for (size_t index = 0; index < COUNT_OF(launchers); index++) {
        const char *text = getenv(launchers[index][0]);
        uint64_t count;
        if (text && getenv(launchers[index][1]) && parse_count(text, &count))
            return count;
    }
    return 1;
}

bool tasks_were_launched(void)
{
    const char *allowed = getenv(SWITCH_VARIABLE);
    return tasks_launched() > 1 && !(allowed && strcmp(allowed, "0") == 0);
}

const struct mpi_link *tasks_link(void)
{
    char program[PATH_MAX] = "";
    if (realpath("/proc/self/exe", program))
        *strrchr(program, '/') = '\0';
    for (const char *const *folder = (const char *const[]){"lib64", "lib", NULL}; *folder;
         folder++) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/../%s/" MPI_LINK_LIBRARY, program, *folder);
        /* MPI's own plugins look for its symbols. */
        void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
        if (library)
            return dlsym(library, MPI_LINK_SYMBOL);
    }
    return NULL;
}

struct servant {
    const struct mpi_link *link;
    struct agent agent;
    struct standing *reached, *passed; /* by link */
    bool leaving;
};

static void take_order(struct servant *servant, const struct task_message *message)
{
    struct fault fault = {0};
    agent_release(&servant->agent);
    memset(servant->reached, 0, AGENT_LINKS_MOST * sizeof *servant->reached);
    memset(servant->passed, 0, AGENT_LINKS_MOST * sizeof *servant->passed);
    if (agent_start(&servant->agent, &(struct order){message->data, message->bytes}, NULL, &fault))
        return;
    text_append(fault.message, sizeof fault.message, "\n");
    servant->link->send(0, TAG_OUTPUT, fault.message, strlen(fault.message));
}

static void obey(struct servant *servant, const struct task_message *message)
{
    const struct task_standing *news = (const void *)message->data;
    if (message->tag == TAG_ORDER) {
        take_order(servant, message);
    } else if (message->tag == TAG_STANDING && news->link < servant->agent.link_count) {
        servant->passed[news->link] = news->standing;
        agent_give_standing(&servant->agent, news->link, &news->standing);
    } else if (message->tag == TAG_INTERRUPT) {
        agent_interrupt(&servant->agent);
    } else if (message->tag == TAG_DISMISS) {
        agent_release(&servant->agent);
        servant->link->send(0, TAG_DISMISS, "", 0);
    }
    servant->leaving = message->tag == TAG_LEAVE;
}

/* Returns whether the host waits for others. */
static bool pass_on(struct servant *servant)
{
    struct agent *agent = &servant->agent;
    bool waiting = false;
    for (size_t link = 0; link < agent->link_count; link++) {
        while (agent_take_standing(agent, link, &servant->reached[link]))
            servant->link->send(0, TAG_STANDING,
                                &(struct task_standing){link, servant->reached[link]},
                                sizeof(struct task_standing));
        waiting |= standing_is_ahead(&servant->reached[link], &servant->passed[link]);
    }
    bool ended = agent_has_ended(agent);
    /* A small message leaves at once, so its receiver never waits for a task that has frozen. */
    char bytes[2 * KIB];
    for (size_t count; (count = agent_read(agent, bytes, sizeof bytes));)
        servant->link->send(0, TAG_OUTPUT, bytes, count);
    if (ended) {
        servant->link->send(0, TAG_EXITED, &agent->wait_status, sizeof agent->wait_status);
        agent_release(agent);
    }
    return waiting;
}

static void serve(const struct mpi_link *link, int signals, uint64_t timeout)
{
    struct standing reached[AGENT_LINKS_MOST] = {0}, passed[AGENT_LINKS_MOST] = {0};
    struct servant servant = {.link = link, .reached = reached, .passed = passed};
    uint64_t heard_at = host_now();
    while (!servant.leaving) {
        struct task_message message;
        while (!servant.leaving && link->receive(&message)) {
            heard_at = host_now();
            obey(&servant, &message);
            free(message.data);
        }
        bool waiting = servant.agent.started && pass_on(&servant);
        if (agent_sleep(&servant.agent, signals, waiting ? TASK_WAITING_PAUSE : TASK_PAUSE))
            agent_interrupt(&servant.agent);
        if (host_now() - heard_at > timeout * (servant.agent.started ? 2 : FLEET_PATIENCE)) {
            fputs("fio-ai: the host of task 0 has stalled\n", stderr);
            agent_release(&servant.agent);
            link->abort(EXIT_IO);
        }
    }
}

static void name_task(json_t *names, size_t task, const char *hello, struct fault *fault)
{
    const char *host = strchr(hello, ' ') ? strchr(hello, ' ') + 1 : "";
    json_array_set_new(names, task, json_format("%s (task %zu)", host, task));
    if (!starts_with(hello, FIO_AI_VERSION " "))
        fail_input(fault, "%s runs fio-ai %.*s, and the first task " FIO_AI_VERSION,
                   text_of(json_array_get(names, task)), (int)strcspn(hello, " "), hello);
}

static json_t *greet(const struct mpi_link *link, size_t tasks, const char *hello, uint64_t timeout,
                     struct fault *fault)
{
    json_t *name, *names = json_array();
    for (size_t task = 0; task < tasks; task++)
        json_array_append_new(names, json_null());
    name_task(names, 0, hello, fault);
    size_t heard = 1, task;
    for (uint64_t began = host_now(); heard < tasks && host_now() - began < timeout;) {
        struct task_message message;
        if (!link->receive(&message)) {
            usleep(TASK_PAUSE / MICROSECOND);
            continue;
        }
        name_task(names, (size_t)message.from, message.data, fault);
        free(message.data);
        heard++;
    }
    json_array_foreach (names, task, name) {
        if (json_is_null(name))
            fail_io(fault, ETIMEDOUT, "the host of task %zu has stalled, or runs another program",
                    task);
    }
    return names;
}

static void give_up_joining(int signal)
{
    static const char message[] = "fio-ai: MPI did not start: a task is missing or has stalled\n";
    (void)signal;
    _exit(write(STDERR_FILENO, message, sizeof message - 1) < 0 ? EXIT_FAILURE : EXIT_IO);
}

json_t *tasks_join(uint64_t timeout, struct fault *fault)
{
    /* Before MPI starts threads, which then leave the signals to this one. */
    int signals = child_catch_signals(), task, tasks;
    const struct mpi_link *link = tasks_link();
    if (!link || strcmp(link->version, FIO_AI_VERSION) != 0) {
        fail_input(fault,
                   "this is one of several tasks, and the MPI plugin does not load (%s): install "
                   "MPI with its headers and run make install again, or set " SWITCH_VARIABLE
                   "=0 for runs that have nothing to do with each other",
                   link ? "it is of another version" : dlerror());
        close(signals);
        return NULL;
    }
    signal(SIGALRM, give_up_joining);
    alarm((unsigned)(FLEET_PATIENCE * timeout / SECOND));
    link->join(&task, &tasks);
    alarm(0);
    char hello[NAME_MAX + 32] = FIO_AI_VERSION " ";
    gethostname(hello + strlen(hello), NAME_MAX);
    json_t *names = NULL;
    if (tasks == 1) {
        fail_input(fault, "the launcher started several tasks, but MPI joins none of them: use "
                          "srun --mpi=pmix, or the mpirun of the MPI that fio-ai was built with");
    } else if (task == 0) {
        names = greet(link, (size_t)tasks, hello, timeout, fault);
    } else {
        link->send(0, TAG_HELLO, hello, strlen(hello));
        serve(link, signals, timeout);
    }
    if (!names)
        link->leave();
    close(signals);
    return names;
}

void tasks_dismiss(size_t tasks, int status, const struct fault *fault)
{
    const struct mpi_link *link = tasks_link();
    for (size_t task = 1; task < tasks; task++)
        link->send((int)task, TAG_DISMISS, "", 0);
    size_t answered = 1;
    for (uint64_t heard_at = host_now();
         answered < tasks && host_now() - heard_at < DISMISSAL_PATIENCE;) {
        struct task_message message;
        if (!link->receive(&message)) {
            usleep(TASK_PAUSE / MICROSECOND);
            continue;
        }
        answered += message.tag == TAG_DISMISS;
        heard_at = host_now();
        free(message.data);
    }
    if (answered < tasks) {
        if (fault->kind)
            print_plain(stderr, "fio-ai: %s\n", fault->message);
        link->abort(fault->kind || status == EXIT_PASSED ? EXIT_IO : status);
    }
    for (size_t task = 1; task < tasks; task++)
        link->send((int)task, TAG_LEAVE, "", 0);
    link->leave();
}
