#include "fleet.h"

#include "../job/job_file.h"
#include "../run/result.h"
#include "../values.h"
#include "numbers.h"
#include "tasks.h"
#include "units.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT (30 * SECOND)
#define TIMEOUT_MOST (86400 * SECOND)

const char *fleet_name(const json_t *fleet, size_t host)
{
    return text_of(json_array_get(json_object_get(fleet, "names"), host));
}

static bool add_name(json_t *names, const char *path, const char *name, struct fault *fault)
{
    size_t before = json_array_size(names);
    if (before == FLEET_HOSTS_MOST || strlen(name) > NAME_MAX)
        return fail_input(fault, "%s: expected at most %d hosts, of %d characters each", path,
                          FLEET_HOSTS_MOST, NAME_MAX);
    append_once(names, json_text(name));
    return json_array_size(names) > before || fail_input(fault, "%s names %s twice", path, name);
}

/* fio's format is names between white space. Comments are allowed too. */
static json_t *read_host_list(const char *path, struct fault *fault)
{
    json_t *names = json_array();
    char *text = read_typed_file(path, fault), *rest = text;
    for (char *line; !fault->kind && (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        for (const char *name; !fault->kind && (name = strsep(&line, " \t\v\f"));) {
            if (*name)
                add_name(names, path, name, fault);
        }
    }
    free(text);
    if (!json_array_size(names))
        fail_input(fault, "%s names no host: expected one on each line, as for fio --client", path);
    return names;
}

static uint64_t read_timeout(const char *text, struct fault *fault)
{
    uint64_t timeout = DEFAULT_TIMEOUT;
    double seconds;
    if (text && parse_number(text, &seconds))
        timeout = seconds <= in_seconds(TIMEOUT_MOST) ? (uint64_t)(seconds * (double)SECOND) : 0;
    else if (text && !parse_time(text, &timeout))
        timeout = 0;
    if (timeout < SECOND || timeout > TIMEOUT_MOST)
        fail_input(fault, "--host-timeout %s: expected 1 to 86400 seconds", text);
    return timeout;
}

int fleet_run_command(const struct command *command, struct arguments *arguments,
                      struct fault *fault)
{
    if (!(command->flags & FLAGS_HOSTS))
        return command->run(arguments, fault);
    uint64_t timeout = read_timeout(arguments->host_timeout, fault);
    bool under_mpi = tasks_were_launched();
    if (under_mpi && arguments->hosts)
        fail_input(fault, "--hosts does not apply under mpirun or srun, which give the hosts");
    if (!under_mpi && !arguments->hosts && arguments->host_timeout)
        fail_input(fault, "--host-timeout needs --hosts, mpirun or srun");
    if (fault->kind)
        return EXIT_INPUT;
    if (!under_mpi && !arguments->hosts)
        return command->run(arguments, fault);

    json_t *names =
        under_mpi ? tasks_join(timeout, fault) : read_host_list(arguments->hosts, fault);
    if (!names)
        return EXIT_PASSED; /* a task that has served the first, or a fault */
    arguments->fleet = json_pack("{s:o, s:b, s:f}", "names", names, "mpi", under_mpi, "timeout",
                                 in_seconds(timeout));
    int status = fault->kind ? EXIT_INPUT : command->run(arguments, fault);
    if (under_mpi)
        tasks_dismiss(fleet_size(arguments->fleet), status, fault);
    json_decref(arguments->fleet);
    return status;
}
