/* Whether this host and a folder are fit for a run, and what to do if not. */
#include "commands.h"

#include "../job/job_file.h"
#include "../run/launch.h"
#include "../run/result.h"
#include "../values.h"
#include "host.h"
#include "manifest.h"
#include "storage.h"
#include "text.h"
#include "units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DESCRIPTORS_WANTED = 4096, INODES_WANTED = 1300000, MEMORY_MULTIPLE = 5 };

enum finding { FINE, WARNING, BROKEN };

/* Returns whether runs are still possible. */
static bool PRINTF_LIKE(4)
    note(enum finding finding, const char *subject, const char *remedy, const char *format, ...)
{
    static const char *const marks[] = {"ok", "warning", "FAILED"};
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    print_plain(stdout, "%-8s %-11s %s\n", marks[finding], subject, text);
    if (finding != FINE)
        print_plain(stdout, "%20s %s\n", "remedy", remedy);
    return finding != BROKEN;
}

/* An engine that leaves a record, even of a refusal, was loaded and accepted this fio. */
static bool check_engines(struct fault *fault)
{
    char names[256] = "", version[64] = "fio";
    for (const struct engine *const *engine = all_engines; *engine; engine++) {
        struct launch launch;
        json_t *job = json_pack("{s:[{s:s, s:o, s:s}]}", "sections", "name", "doctor", "ioengine",
                                json_format("libfio-ai-%s.so", (*engine)->name), "ai_plan", "1");
        bool loaded = launch_job(job, NULL, &launch, fault) && json_array_size(launch.records);
        if (launch.interrupted)
            fail_interrupted(fault);
        if (!loaded && !fault->kind)
            note(BROKEN, "fio",
                 "install fio, then rebuild the engines for it: make setup all install", "%s",
                 text_of(json_array_get(launch.messages, 0)));
        if (launch.fio)
            snprintf(version, sizeof version, "%s", text_at(launch.fio, "fio version"));
        text_append_item(names, sizeof names, (*engine)->name);
        launch_release(&launch);
        json_decref(job);
        if (!loaded || fault->kind)
            return false;
    }
    return note(FINE, "fio", "", "%s matches the engines: %s", version, names);
}

static void check_host(void)
{
    struct fault refusal = {0};
    enum transport_kind kind = TRANSPORT_URING;
    bool ring = transport_choose(&kind, &refusal);
    note(ring ? FINE : WARNING, "io_uring", refusal.message, "%s",
         ring ? "available" : "denied, so runs use threads, which cost more CPU");
    uint64_t descriptors = host_raise_descriptor_limit();
    note(descriptors >= DESCRIPTORS_WANTED ? FINE : WARNING, "open files",
         "raise the hard limit to 4096 or more: ulimit -Hn, LimitNOFILE, or --ulimit nofile",
         "up to %" PRIu64 " in a process", descriptors);
}

static void check_direct(int file)
{
    static _Alignas(4096) const char block[4096];
    bool direct = fcntl(file, F_SETFL, O_DIRECT) == 0 &&
                  pwrite(file, block, sizeof block, 0) == (ssize_t)sizeof block;
    note(direct ? FINE : WARNING, "direct I/O",
         "run with --set direct=0, or use a file system that takes O_DIRECT", "%s",
         direct ? "works" : strerror(errno));
}

static bool check_writing(const char *directory, struct fault *fault)
{
    char folder[PATH_MAX], path[PATH_MAX];
    if (!path_join(folder, directory, SUITE_FOLDER, fault) ||
        !path_join(path, folder, "doctor-XXXXXX", fault))
        return false;
    bool made = mkdir(folder, 0777) == 0;
    int file = made || errno == EEXIST ? mkostemp(path, O_CLOEXEC) : -1;
    bool written = file >= 0 && write(file, "\n", 1) == 1 && fsync(file) == 0;
    note(written ? FINE : BROKEN, "folder", "give this user write access, or choose another --dir",
         "%s: %s", directory, written ? "writable" : strerror(errno));
    if (written)
        check_direct(file);
    if (file >= 0) {
        close(file);
        unlink(path);
    }
    if (made)
        rmdir(folder);
    return written;
}

static bool check_storage(const char *directory)
{
    struct storage_facts facts;
    struct fault refusal = {0};
    if (!storage_inspect(directory, &facts, &refusal))
        return note(BROKEN, "storage", "check the mount, or the endpoint and its credentials", "%s",
                    refusal.message);
    double wanted = MEMORY_MULTIPLE * (double)host_memory_bytes();
    note((double)facts.free_bytes >= wanted ? FINE : WARNING, "space",
         "free some, or scale jobs with --size; fio-ai plan JOB says what one needs",
         "%s free; comparable training needs at least %s (%d x memory)",
         facts.free_bytes == UINT64_MAX ? "an unknown amount"
                                        : show_bytes((double)facts.free_bytes).text,
         show_bytes(wanted).text, MEMORY_MULTIPLE);
    if (facts.free_inodes != UINT64_MAX)
        note(facts.free_inodes >= INODES_WANTED ? FINE : WARNING, "inodes",
             "jobs of small files need 1.3 million or more: scale them with --size",
             "%" PRIu64 " free", facts.free_inodes);
    if (facts.in_memory || facts.hides_cache)
        note(WARNING, "cache", "results here are not comparable: use another file system for those",
             "%s",
             facts.in_memory ? "the folder is in memory"
                             : "the file system's own cache cannot be evicted or measured");
    return true;
}

int command_doctor(const struct arguments *arguments, struct fault *fault)
{
    char directory[PATH_MAX];
    const char *given = directory_argument(arguments);
    if (given && !directory_resolve(given, directory, fault))
        return EXIT_INPUT;
    bool fit = check_engines(fault);
    if (fault->kind)
        return EXIT_IO;
    check_host();
    if (!given)
        puts("Add --dir DIR to check direct I/O and space too.");
    else
        fit &= (storage_is_url(directory) || check_writing(directory, fault)) &&
               check_storage(directory);
    return fit ? EXIT_PASSED : EXIT_MISSED;
}
