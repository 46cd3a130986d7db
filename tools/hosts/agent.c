#include "agent.h"

#include "../job/job_file.h"
#include "../run/child.h"
#include "host.h"
#include "numbers.h"
#include "text.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE (2 * SECOND)

bool order_of_job(struct order *order, const json_t *job, size_t links, struct fault *fault)
{
    json_t *value, *environment = json_object();
    const char *name;
    char *text = job_file_text(job, environment);
    FILE *out = text ? open_memstream(&order->data, &order->bytes) : NULL;
    if (out) {
        fprintf(out, "%zu%c%s%c", links, '\0', text, '\0');
        json_object_foreach (environment, name, value)
            fprintf(out, "%s%c%s%c", name, '\0', text_of(value), '\0');
    }
    free(text);
    json_decref(environment);
    return (out && fclose(out) == 0) || fail_memory(fault);
}

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

/* fio inherits the far ends, which the caller then closes. */
static bool make_links(struct agent *agent, size_t count, int *far_ends, json_t *environment)
{
    char list[AGENT_LINKS_MOST * 12] = "";
    if (!count)
        return true;
    if (count > AGENT_LINKS_MOST || !(agent->links = calloc(count, sizeof *agent->links)))
        return false;
    for (; agent->link_count < count; agent->link_count++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
            return false;
        fcntl(ends[0], F_SETFD, FD_CLOEXEC);
        agent->links[agent->link_count] = ends[0];
        far_ends[agent->link_count] = ends[1];
        text_append(list, sizeof list, "%s%d", *list ? "," : "", ends[1]);
    }
    section_set(environment, LINKS_VARIABLE, list);
    return true;
}

/* mpirun binds a task to one core or socket, and this task stands for a whole host. */
static void use_every_core(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}

bool agent_start(struct agent *agent, const struct order *order, const char *server,
                 struct fault *fault)
{
    char client[NAME_MAX + 32];
    int far_ends[AGENT_LINKS_MOST] = {0};
    const char *text = after(order->data);
    json_t *environment = json_object();
    for (const char *name = after(text); name < order->data + order->bytes;
         name = after(after(name)))
        section_set(environment, name, after(name));
    add_library_path(environment);
    /* fio would take a bare name for a list of hosts if a file had it too. */
    if (server)
        snprintf(client, sizeof client, "--client=%s%s", strchr(server, ':') ? "" : "ip:", server);
    else
        use_every_core();
    char *command[] = {"fio",
                       "--output-format=json",
                       "--eta=never",
                       server ? client : "/dev/stdin",
                       server ? "/dev/stdin" : NULL,
                       NULL};

    *agent = (struct agent){.started = true, .output = memfd_create("output", MFD_CLOEXEC)};
    int input = memfd_create("job", MFD_CLOEXEC);
    if (agent->output >= 0 && input >= 0 && fcntl(agent->output, F_SETFL, O_APPEND) == 0 &&
        dprintf(input, "%s", text) >= 0 &&
        make_links(agent, strtoul(order->data, NULL, 10), far_ends, environment))
        agent->process = child_start(command, environment, input, agent->output, agent->output);
    if (agent->process <= 0) {
        fail_errno(fault, "start", "fio");
        agent->process = 0;
    }
    for (size_t link = 0; link < agent->link_count; link++)
        close(far_ends[link]);
    if (input >= 0)
        close(input);
    json_decref(environment);
    return agent->process;
}

size_t agent_read(struct agent *agent, char *bytes, size_t room)
{
    ssize_t count = pread(agent->output, bytes, room, agent->read_to);
    if (count <= 0)
        return 0;
    agent->read_to += count;
    fallocate(agent->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, agent->read_to);
    return (size_t)count;
}

void agent_interrupt(struct agent *agent)
{
    if (!agent->process || agent->interrupted_at)
        return;
    agent->interrupted_at = host_now();
    kill(agent->process, SIGINT);
}

bool agent_has_ended(struct agent *agent)
{
    if (!agent->process)
        return true;
    bool ended = waitpid(agent->process, &agent->wait_status, WNOHANG) != 0;
    if (!ended && agent->interrupted_at && host_now() - agent->interrupted_at > GRACE) {
        /* One that is stuck in the storage does not die, and is not waited for. */
        child_kill_family(agent->process);
        agent->wait_status = SIGKILL;
        ended = true;
    }
    if (ended)
        agent->process = 0;
    return ended;
}

bool agent_take_standing(struct agent *agent, size_t link, struct standing *standing)
{
    if (agent->links[link] < 0)
        return false;
    ssize_t bytes = recv(agent->links[link], standing, sizeof *standing, MSG_DONTWAIT);
    if (bytes == 0 || (bytes < 0 && errno != EAGAIN)) {
        close(agent->links[link]);
        agent->links[link] = -1;
    }
    return bytes == sizeof *standing;
}

void agent_give_standing(struct agent *agent, size_t link, const struct standing *standing)
{
    if (link < agent->link_count && agent->links[link] >= 0)
        send(agent->links[link], standing, sizeof *standing, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool agent_sleep(const struct agent *agent, int signals, uint64_t time)
{
    struct pollfd sources[1 + AGENT_LINKS_MOST];
    struct signalfd_siginfo signal;
    bool ending = false;
    sources[0] = (struct pollfd){signals, POLLIN, 0};
    for (size_t link = 0; link < agent->link_count; link++)
        sources[1 + link] = (struct pollfd){agent->links[link], POLLIN, 0};
    ppoll(sources, 1 + agent->link_count, &(struct timespec){0, (long)time}, NULL);
    while (sources[0].revents && read(signals, &signal, sizeof signal) > 0)
        ending |= signal.ssi_signo != SIGCHLD;
    return ending;
}

void agent_release(struct agent *agent)
{
    if (agent->process)
        child_kill_family(agent->process);
    if (agent->started && agent->output >= 0)
        close(agent->output);
    for (size_t link = 0; link < agent->link_count; link++) {
        if (agent->links[link] >= 0)
            close(agent->links[link]);
    }
    free(agent->links);
    *agent = (struct agent){0};
}
