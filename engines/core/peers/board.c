#include "board.h"

#include "manifest.h"
#include "random.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "fio-ai meeting 1"
#define SECTION_NUMBERS UINT64_C(1000000000000)
#define NAMES "{1000000000000}-{65536}"

/* A file that is being replaced may be unreadable for a moment. */
enum { MISSES_MOST = 1000, NOTICE_BYTES = 1024 };

struct notice {
    uint64_t meeting, failed;
    struct standing standing;
};

static void path_of(const struct board *board, uint64_t host, char path[PATH_MAX])
{
    *path = '\0';
    text_append(path, PATH_MAX, "%s/%" PRIu64 "-%" PRIu64, board->folder,
                hash_text(0, board->job->fio.name) % SECTION_NUMBERS, host);
}

/* False unless the host's file is of this run. */
static bool read_notice(const struct board *board, uint64_t host, struct notice *notice)
{
    char path[PATH_MAX];
    size_t bytes;
    struct fault unreadable = {0};
    path_of(board, host, path);
    char *text = storage_read_file(path, NOTICE_BYTES, &bytes, &unreadable);
    bool sound = text && strncmp(text, FORMAT " ", strlen(FORMAT " ")) == 0;
    if (sound) {
        char *at = text + strlen(FORMAT);
        notice->meeting = strtoull(at, &at, 10);
        notice->failed = strtoull(at, &at, 10);
        for (unsigned kind = 0; kind < MEETINGS; kind++) {
            notice->standing.counts[kind] = strtoull(at, &at, 10);
            notice->standing.values[kind] = strtoull(at, &at, 10);
        }
        sound = *at == '\n' && notice->meeting == board->job->options.meeting;
    }
    free(text);
    return sound;
}

static bool post(struct board *board, const struct standing *standing, struct fault *fault)
{
    const struct job_options *options = &board->job->options;
    char path[PATH_MAX], text[NOTICE_BYTES] = FORMAT;
    text_append(text, sizeof text, " %" PRIu64 " %" PRIu64, options->meeting, board->failed);
    for (unsigned kind = 0; kind < MEETINGS; kind++)
        text_append(text, sizeof text, " %" PRIu64 " %" PRIu64, standing->counts[kind],
                    standing->values[kind]);
    text_append(text, sizeof text, "\n");
    path_of(board, options->host, path);
    board->posted = *standing;
    board->present = storage_write_file(path, text, fault);
    return board->present;
}

static bool claim_folder(const struct board *board, struct fault *fault)
{
    struct manifest manifest;
    json_t *shape = json_pack("{s:s}", "kind", FORMAT);
    bool claimed = manifest_open(&manifest, board->folder, shape, fault) &&
                   manifest_claim(&manifest, NAMES, fault) &&
                   manifest_claim(&manifest, NAMES ".new", fault) &&
                   (manifest.stored || manifest_save(&manifest, fault));
    manifest_close(&manifest);
    json_decref(shape);
    return claimed;
}

size_t board_bytes(const struct job *job)
{
    return sizeof(struct board) +
           (job->options.host ? 1 : job->options.hosts) * sizeof(struct standing);
}

bool board_open(struct board *board, const struct job *job, struct fault *fault)
{
    struct notice earlier;
    board->job = job;
    if (job->fio.read_only)
        return fail_input(fault, "--readonly: hosts meet through files in the directory");
    if (!path_join(board->folder, job->fio.directory, SUITE_FOLDER "/meetings", fault))
        return false;
    if (read_notice(board, job->options.host, &earlier))
        return fail_input(fault,
                          "ai_meeting=%" PRIu64 " has been used by ai_host=%" PRIu64
                          ": every run needs a new number, and every section a name of its own",
                          job->options.meeting, job->options.host);
    return job->options.host || (claim_folder(board, fault) && post(board, &board->posted, fault));
}

static bool pass_over(void *context, const struct storage_entry *entry, struct fault *fault)
{
    (void)context, (void)entry, (void)fault;
    return true;
}

/* An NFS client believes that a name is missing until it reads or changes the folder. */
static void look_afresh(const struct board *board)
{
    struct fault ignored = {0};
    if (storage_make_folder(board->folder, &ignored))
        storage_walk(board->folder, pass_over, NULL, &ignored);
}

/* Leaves `standing` as it is if the host's file is not there yet. */
static bool hear(struct board *board, uint64_t host, struct standing *standing, struct fault *fault)
{
    struct notice notice;
    if (!read_notice(board, host, &notice)) {
        board->absent = host;
        return !board->complete || ++board->misses < MISSES_MOST ||
               fail_io(fault, EIO,
                       "the file of host %" PRIu64 " in %s is gone, or another run has taken it",
                       host, board->folder);
    }
    board->misses = 0;
    *standing = notice.standing;
    if (notice.failed)
        board->failed = notice.failed;
    return !notice.failed ||
           fault_raised(fault_set(fault, FAULT_INTERRUPTED, EINTR, "ai_host=%" PRIu64 " failed",
                                  notice.failed - 1));
}

static bool lead(struct board *board, const struct standing *own, struct standing *agreed,
                 struct fault *fault)
{
    uint64_t hosts = board->job->options.hosts;
    board->hosts[0] = *own;
    for (uint64_t host = 1; host < hosts; host++) {
        if (standing_is_ahead(own, &board->hosts[host]) &&
            !hear(board, host, &board->hosts[host], fault))
            return false;
    }
    return !standing_agree(agreed, board->hosts, hosts) || post(board, agreed, fault);
}

static bool follow(struct board *board, const struct standing *own, struct standing *agreed,
                   struct fault *fault)
{
    struct notice notice;
    /* The first host has claimed the folder by the time its file is there. */
    if (!board->present && !read_notice(board, 0, &notice))
        return true;
    return (!standing_is_ahead(own, &board->posted) || post(board, own, fault)) &&
           (!standing_is_ahead(own, agreed) || hear(board, 0, agreed, fault));
}

bool board_exchange(struct board *board, const struct standing *own, struct standing *agreed,
                    struct fault *fault)
{
    if (!board->complete)
        look_afresh(board);
    bool exchanged = (board->job->options.host ? follow : lead)(board, own, agreed, fault);
    board->complete = agreed->counts[MEET_SETUP];
    return exchanged;
}

void board_abandon(struct board *board)
{
    struct fault ignored = {0};
    if (!board->failed)
        board->failed = 1 + board->job->options.host;
    if (board->present)
        post(board, &board->posted, &ignored);
}
