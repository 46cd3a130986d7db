#include "inference_log.h"

#include "content.h"
#include "manifest.h"
#include "numbers.h"
#include "random.h"
#include "report.h"
#include "storage.h"

#include <inttypes.h>

#define BACKLOG_MOST (16 * MIB)

bool log_files_prepare(struct log_files *files, struct job *job, uint64_t space,
                       struct fault *fault)
{
    if (!files->entry_bytes)
        return true;
    char pattern[64];
    snprintf(pattern, sizeof pattern, "clone_{%u}_{%d}.log", job->clones, LOG_SEGMENTS);
    json_t *shape = json_pack("{s:o, s:I}", "log_of", json_text(job->fio.name), "first_rank",
                              (json_int_t)job->options.first_rank);
    struct manifest manifest = {0};
    bool prepared =
        manifest_folder(files->folder, job->fio.directory, "inference-log", shape, fault) &&
        manifest_open(&manifest, files->folder, shape, fault) &&
        storage_check_room(job->fio.directory, space, job->clones * LOG_SEGMENTS, fault) &&
        manifest_claim(&manifest, pattern, fault) && manifest_save(&manifest, fault) &&
        job_inspect_folder(job, files->folder, fault);
    manifest_close(&manifest);
    json_decref(shape);
    return prepared;
}

void inference_log_add(struct inference_log *log, uint64_t entries)
{
    log->backlog += entries * log->files->entry_bytes;
}

bool inference_log_is_behind(const struct inference_log *log)
{
    return log->backlog > BACKLOG_MOST;
}

static void plan_append(struct inference_log *log, struct op *op)
{
    const struct job *job = log->job;
    struct content content = job_timed_content(job);
    op->kind = OP_WRITE;
    op->offset = log->offset;
    op->length =
        smaller(smaller(log->backlog, job->needs.buffer_bytes), LOG_SEGMENT_BYTES - log->offset);
    content_fill(&content, random_at(log->clone, log->segment), op->offset, op->buffer, op->length);
    log->offset += op->length;
    log->backlog -= op->length;
}

bool inference_log_plan(struct inference_log *log, bool ending, struct op *op)
{
    bool appending = log->stage == LOG_APPEND;
    bool seals = appending && (log->offset == LOG_SEGMENT_BYTES || (ending && !log->backlog));
    if (log->busy || !(log->backlog || seals || log->stage == LOG_CLOSE))
        return false;
    log->busy = true;
    op->owner = log;
    op->path = log->path;
    op->file = log->handle;
    if (log->stage == LOG_UNLINK) {
        snprintf(log->path, sizeof log->path, "%s/clone_%u_%" PRIu64 ".log", log->files->folder,
                 log->clone, log->segment % LOG_SEGMENTS);
        op->kind = OP_UNLINK;
        op->tolerated = ENOENT;
    } else if (log->stage == LOG_OPEN) {
        op->kind = OP_OPEN;
        op->flags = OPEN_WRITE | OPEN_NEW;
    } else if (appending && !seals) {
        plan_append(log, op);
    } else {
        op->kind = appending ? OP_SYNC : OP_CLOSE;
    }
    return true;
}

bool inference_log_complete(struct inference_log *log, const struct op *op)
{
    if (op->owner != log)
        return false;
    log->busy = false;
    if (op->kind == OP_OPEN)
        log->handle = (int)op->result;
    if (op->kind == OP_CLOSE) {
        log->stage = LOG_UNLINK;
        log->segment++;
        log->offset = 0;
    } else if (op->kind != OP_WRITE) {
        log->stage++;
    }
    return true;
}

bool inference_log_is_closed(const struct inference_log *log)
{
    return log->stage == LOG_UNLINK && !log->busy && !log->backlog;
}
