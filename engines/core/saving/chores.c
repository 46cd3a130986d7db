#include "chores.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

struct chore {
    struct chore *next;
    enum op_kind kind;
    unsigned flags;
    const char *text;
    uint64_t written, bytes;
    char paths[]; /* the path, then the target */
};

static void append(struct chores *chores, const struct chore *model, const char *path,
                   const char *target)
{
    struct chore *chore = malloc(sizeof *chore + strlen(path) + strlen(target) + 2);
    if (!chore) {
        chores->out_of_memory = true;
        return;
    }
    *chore = *model;
    stpcpy(stpcpy(chore->paths, path) + 1, target);
    queue_push(chores, chore);
}

void chores_add(struct chores *chores, enum op_kind kind, const char *path)
{
    append(chores, &(struct chore){.kind = kind}, path, "");
}

void chores_rename(struct chores *chores, const char *path, const char *target)
{
    append(chores, &(struct chore){.kind = OP_RENAME}, path, target);
}

void chores_sync_folder(struct chores *chores, const char *path)
{
    append(chores, &(struct chore){.kind = OP_OPEN, .flags = OPEN_FOLDER}, path, "");
    chores_add(chores, OP_SYNC, path);
    chores_add(chores, OP_CLOSE, path);
}

void chores_write(struct chores *chores, const char *path, const char *text)
{
    append(chores, &(struct chore){.kind = OP_OPEN, .flags = OPEN_WRITE | OPEN_NEW}, path, "");
    if (*text) {
        append(chores, &(struct chore){.kind = OP_WRITE, .text = text, .bytes = strlen(text)}, path,
               "");
        chores_add(chores, OP_SYNC, path);
    }
    chores_add(chores, OP_CLOSE, path);
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    /* Another host's files may still be in a folder, or that host may have removed it. */
    static const int tolerated[OP_KINDS] = {
        [OP_UNLINK] = ENOENT, [OP_MKDIR] = EEXIST, [OP_RMDIR] = TOLERATE_ANY};
    struct chores *chores = (struct chores *)planner;
    const struct chore *chore = chores->first;
    if (chores->out_of_memory) {
        fail_memory(turn->fault);
        return PLAN_FAILED;
    }
    if (!chore || chores->in_flight)
        return chore ? PLAN_WAIT : PLAN_DONE;
    struct op *op = turn->op;
    op->kind = chore->kind;
    op->path = chore->paths;
    op->target = chore->paths + strlen(chore->paths) + 1;
    op->flags = chore->flags;
    op->file = chores->file;
    op->tolerated = tolerated[chore->kind];
    op->owner = chores;
    if (chore->kind == OP_WRITE) {
        op->offset = chore->written;
        op->length = smaller(chores->request_bytes, chore->bytes - chore->written);
        op->file_size = chore->bytes;
        memcpy(op->buffer, chore->text + op->offset, op->length);
    }
    chores->in_flight = true;
    return PLAN_ISSUE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    (void)fault;
    struct chores *chores = (struct chores *)planner;
    chores->in_flight = false;
    if (op->kind == OP_OPEN)
        chores->file = (int)op->result;
    chores->first->written += op->length;
    if (chores->first->written == chores->first->bytes)
        free(queue_pop(chores));
    return true;
}

static void destroy(struct planner *planner)
{
    struct chores *chores = (struct chores *)planner;
    while (chores->first)
        free(queue_pop(chores));
}

void chores_init(struct chores *chores, uint64_t request_bytes)
{
    *chores = (struct chores){.planner = {.next = next, .complete = complete, .destroy = destroy},
                              .request_bytes = request_bytes};
}
