/* The planner that marks a named output complete, once every clone has written its part. */
#include "numbers.h"
#include "output.h"
#include "text.h"
#include <stdatomic.h>
#include <stdlib.h>

struct finisher {
    struct planner planner;
    struct planner *writer;
    const struct output *output;
    unsigned clones;
    bool written, in_flight;
    size_t step;
    int handle;
    char path[PATH_MAX];
};

static const enum op_kind marking[] = {OP_OPEN, OP_SYNC, OP_CLOSE};

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct finisher *finisher = (struct finisher *)planner;
    if (!finisher->written) {
        enum plan_answer answer = finisher->writer->next(finisher->writer, turn);
        if (answer != PLAN_DONE ||
            atomic_fetch_add(finisher->output->clones_done, 1) + 1 < finisher->clones)
            return answer;
        finisher->written = true;
    }
    if (finisher->in_flight || finisher->step == COUNT_OF(marking))
        return finisher->in_flight ? PLAN_WAIT : PLAN_DONE;
    turn->op->kind = marking[finisher->step++];
    turn->op->path = finisher->path;
    turn->op->flags = OPEN_WRITE | OPEN_NEW;
    turn->op->file = finisher->handle;
    finisher->in_flight = true;
    return PLAN_ISSUE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    struct finisher *finisher = (struct finisher *)planner;
    if (!finisher->written)
        return finisher->writer->complete(finisher->writer, op, fault);
    if (op->kind == OP_OPEN)
        finisher->handle = (int)op->result;
    finisher->in_flight = false;
    return true;
}

static void finish(struct planner *planner, uint64_t now)
{
    struct planner *writer = ((struct finisher *)planner)->writer;
    if (writer->finish)
        writer->finish(writer, now);
}

static void destroy(struct planner *planner)
{
    struct planner *writer = ((struct finisher *)planner)->writer;
    writer->destroy(writer);
    free(planner);
}

struct planner *output_planner(const struct output *output, const struct job *job,
                               struct planner *writer, struct fault *fault)
{
    if (!writer || !output->named)
        return writer;
    struct finisher *finisher = malloc(sizeof *finisher);
    if (!finisher) {
        writer->destroy(writer);
        fail_memory(fault);
        return NULL;
    }
    *finisher = (struct finisher){
        {next, complete, NULL, finish, destroy}, writer, output, .clones = job->clones};
    if (path_join(finisher->path, output->folder, COMPLETE_NAME, fault))
        return &finisher->planner;
    destroy(&finisher->planner);
    return NULL;
}
