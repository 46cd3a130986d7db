#include "child.h"

#include "../values.h"
#include "display.h"
#include "host.h"
#include "numbers.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE (700 * MILLISECOND)
/* A process that is stuck in the storage does not die, and is not waited for. */
#define PATIENCE (GRACE + 150 * MILLISECOND)

enum { POLL_MILLISECONDS = 25, CANNOT_RUN = 127 };

struct watch {
    struct display display;
    struct launch *launch;
    char line[8192];
    size_t length;
};

static void end_line(struct watch *watch)
{
    watch->line[watch->length] = '\0';
    watch->length = 0;
    display_line(&watch->display, "", watch->line, watch->launch->messages);
}

/* Returns false at the end of the stream. */
static bool read_lines(struct watch *watch, int stream)
{
    char bytes[4096];
    ssize_t count;
    while ((count = read(stream, bytes, sizeof bytes)) > 0) {
        for (ssize_t at = 0; at < count; at++) {
            if (bytes[at] == '\n')
                end_line(watch);
            else if (watch->length < sizeof watch->line - 1)
                watch->line[watch->length++] = bytes[at];
        }
    }
    return count != 0;
}

static pid_t parent_of(pid_t process)
{
    char path[64], status[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *name_end = fgets(status, sizeof status, file) ? strrchr(status, ')') : NULL;
    fclose(file);
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

/* fio's jobs each start a session, so no signal to a group reaches them. */
void child_kill_family(pid_t fio)
{
    kill(fio, SIGSTOP);
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && parent_of(process) == fio)
            kill(process, SIGKILL);
    }
    if (processes)
        closedir(processes);
    kill(fio, SIGKILL);
}

static void supervise(struct watch *watch, pid_t fio, int stream, int signals)
{
    struct pollfd sources[] = {{stream, POLLIN, 0}, {signals, POLLIN, 0}};
    struct launch *launch = watch->launch;
    uint64_t interrupted_at = 0;
    bool killed = false;
    while (waitpid(fio, &launch->wait_status, WNOHANG) == 0) {
        poll(sources, COUNT_OF(sources), interrupted_at ? POLL_MILLISECONDS : -1);
        if (!read_lines(watch, stream))
            sources[0].fd = -1;
        struct signalfd_siginfo signal;
        while (read(signals, &signal, sizeof signal) > 0) {
            if (signal.ssi_signo == SIGCHLD || interrupted_at)
                continue;
            interrupted_at = host_now();
            kill(fio, SIGINT);
        }
        uint64_t waited = interrupted_at ? host_now() - interrupted_at : 0;
        if (waited > GRACE && !killed)
            child_kill_family(fio);
        killed = waited > GRACE;
        if (waited > PATIENCE)
            break;
    }
    launch->interrupted = interrupted_at;
    read_lines(watch, stream);
    end_line(watch);
    display_close(&watch->display);
}

pid_t child_start(char *const *command, const json_t *environment, int input, int output,
                  int errors)
{
    pid_t child = fork();
    if (child)
        return child;
    sigset_t none;
    const char *name;
    json_t *value;
    /* A group of its own keeps the terminal's Ctrl-C from reaching it twice. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    json_object_foreach ((json_t *)environment, name, value)
        setenv(name, text_of(value), 1);
    if (dup2(errors, STDERR_FILENO) >= 0 && input >= 0 && output >= 0 &&
        dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
        execvp(command[0], command);
    dprintf(STDERR_FILENO, "fio-ai: cannot run %s: %s. Install it, or add its folder to PATH\n",
            command[0], strerror(errno));
    _exit(CANNOT_RUN);
}

/*
 * The signals stay blocked afterwards. One that comes between two runs then ends the next at once,
 * and none cuts the writing of a result short.
 */
int child_catch_signals(void)
{
    sigset_t caught;
    struct sigaction hangup;
    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGPIPE);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&caught, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    sigdelset(&caught, SIGPIPE);
    return signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool child_run(const struct child *child, struct launch *launch, struct fault *fault)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(fault, "start", child->command[0]);
    int signals = child_catch_signals();
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = open(child->output, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    pid_t fio =
        signals < 0 ? -1 : child_start(child->command, child->environment, input, output, ends[1]);
    if (fio < 0)
        fail_errno(fault, "start", child->command[0]);
    if (input >= 0)
        close(input);
    if (output >= 0)
        close(output);
    close(ends[1]);
    if (fio > 0) {
        struct watch watch = {display_open(child->label), .launch = launch};
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        supervise(&watch, fio, ends[0], signals);
    }
    close(ends[0]);
    if (signals >= 0)
        close(signals);
    return fio > 0;
}
