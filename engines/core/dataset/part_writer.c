#include "part_writer.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

enum stage { TAKE, OPEN, ALLOCATE, WRITE, TRUNCATE, SYNC, EVICT, CLOSE };

struct lane {
    _Atomic uint64_t part; /* NEVER when it has none */
    enum stage stage;
    int handle;
    struct rendering rendering;
    uint64_t end, file_bytes; /* NEVER until known */
    unsigned in_flight;
    bool queued;
    struct lane *next;
    char path[PATH_MAX];
};

struct part_writer {
    struct planner planner;
    struct part_supply *supply;
    struct lane *ready; /* a stack: few files are open while storage keeps up */
    unsigned lane_count, working;
    struct lane lanes[];
};

static void make_ready(struct part_writer *writer, struct lane *lane)
{
    if (lane->queued)
        return;
    lane->queued = true;
    lane->next = writer->ready;
    writer->ready = lane;
}

static bool take_part(struct part_supply *supply, struct lane *lane)
{
    /* Published before it is taken, so that a part is never out of the watcher's sight. */
    atomic_store(&lane->part, atomic_load(&supply->next));
    uint64_t part = atomic_fetch_add(&supply->next, 1);
    atomic_store(&lane->part, part < supply->end ? part : NEVER);
    if (part >= supply->end)
        return false;

    const struct file_family *family = supply->family;
    uint64_t file = part / supply->parts_per_file, index = part % supply->parts_per_file;
    lane->rendering = (struct rendering){.content = &supply->dataset->content, .file = file};
    lane->end = lane->file_bytes = family->size ? family->size(family->source, file) : NEVER;
    if (supply->parts_per_file > 1) {
        uint64_t share = align_up(divide_up(lane->file_bytes, supply->parts_per_file), MIB);
        lane->rendering.offset = smaller(index * share, lane->file_bytes);
        lane->end = smaller(lane->rendering.offset + share, lane->file_bytes);
    }
    file_names_path(&family->names, supply->dataset->folder, file, lane->path);
    return true;
}

static void discard_state(const struct file_family *family, struct lane *lane)
{
    if (lane->rendering.state)
        family->discard(lane->rendering.state);
    lane->rendering.state = NULL;
}

static bool plan_write(struct part_supply *supply, struct lane *lane, struct plan_turn *turn)
{
    struct rendering *rendering = &lane->rendering;
    struct op *op = turn->op;
    size_t asked = smaller(supply->request_bytes, lane->end - rendering->offset);
    rendering->buffer = op->buffer;
    rendering->length = asked;
    if (!supply->family->render(supply->family->source, rendering, turn->fault))
        return false;
    op->kind = OP_WRITE;
    op->offset = rendering->offset;
    op->length = align_up(rendering->length, supply->alignment);
    memset(op->buffer + rendering->length, 0, op->length - rendering->length);
    rendering->offset += rendering->length;
    if (rendering->length < asked)
        lane->end = lane->file_bytes = rendering->offset;
    op->file_size = lane->file_bytes == NEVER ? 0 : lane->file_bytes;
    return true;
}

static bool is_wanted(const struct part_supply *supply, const struct lane *lane)
{
    switch (lane->stage) {
    case ALLOCATE:
        /* Direct writes that extend a file go one at a time. */
        return supply->direct && lane->end != NEVER &&
               lane->end - lane->rendering.offset > supply->request_bytes;
    case WRITE:
        return lane->rendering.offset < lane->end;
    case TRUNCATE:
        return !supply->family->size || lane->end % supply->alignment;
    case EVICT:
        return !supply->direct;
    default:
        return true;
    }
}

/* The lane's next operation. A write of length 0 is none. */
static bool plan_op(struct part_supply *supply, struct lane *lane, struct plan_turn *turn)
{
    static const enum op_kind kinds[] = {
        [OPEN] = OP_OPEN, [ALLOCATE] = OP_ALLOCATE, [TRUNCATE] = OP_TRUNCATE,
        [SYNC] = OP_SYNC, [EVICT] = OP_EVICT,       [CLOSE] = OP_CLOSE,
    };
    struct op *op = turn->op;
    op->path = lane->path;
    op->file = lane->handle;
    op->owner = lane;
    if (lane->stage == WRITE)
        return plan_write(supply, lane, turn);
    op->kind = kinds[lane->stage];
    if (lane->stage == OPEN)
        op->flags = OPEN_WRITE | OPEN_CREATE | (supply->direct ? OPEN_DIRECT : 0);
    if (lane->stage == TRUNCATE)
        op->length = lane->file_bytes;
    if (lane->stage == ALLOCATE) {
        op->offset = lane->rendering.offset;
        op->length = lane->end - op->offset;
        op->tolerated = EOPNOTSUPP;
    }
    return true;
}

static enum plan_answer next(struct planner *planner, struct plan_turn *turn)
{
    struct part_writer *writer = (struct part_writer *)planner;
    struct part_supply *supply = writer->supply;
    for (struct lane *lane; (lane = writer->ready);) {
        writer->ready = lane->next;
        lane->queued = false;
        if (lane->stage == TAKE && !take_part(supply, lane)) {
            writer->working--;
            continue;
        }
        if (lane->in_flight && !is_wanted(supply, lane))
            continue;
        while (lane->stage == TAKE || !is_wanted(supply, lane))
            lane->stage++;
        if (!plan_op(supply, lane, turn))
            return PLAN_FAILED;
        bool writes = lane->stage == WRITE, empty = writes && !turn->op->length;
        lane->in_flight += !empty;
        /* Buffered writes to one file would only queue for its lock. */
        if (writes && lane->in_flight < (supply->direct ? WRITES_PER_PART : 1))
            make_ready(writer, lane);
        if (!empty)
            return PLAN_ISSUE;
    }
    return writer->working ? PLAN_WAIT : PLAN_DONE;
}

static bool complete(struct planner *planner, const struct op *op, struct fault *fault)
{
    (void)fault;
    struct part_writer *writer = (struct part_writer *)planner;
    struct lane *lane = op->owner;
    lane->in_flight--;
    if (op->kind == OP_OPEN)
        lane->handle = (int)op->result;
    if (op->kind == OP_WRITE) {
        atomic_fetch_add(&writer->supply->bytes_written, op->length);
    } else if (op->kind == OP_CLOSE) {
        discard_state(writer->supply->family, lane);
        atomic_store(&lane->part, NEVER);
        lane->stage = TAKE;
    } else {
        lane->stage++;
    }
    make_ready(writer, lane);
    return true;
}

static void destroy(struct planner *planner)
{
    struct part_writer *writer = (struct part_writer *)planner;
    for (unsigned lane = 0; lane < writer->lane_count; lane++)
        discard_state(writer->supply->family, &writer->lanes[lane]);
    free(writer);
}

struct planner *part_writer_create(struct part_supply *supply, unsigned lanes, struct fault *fault)
{
    struct part_writer *writer = calloc(1, sizeof *writer + lanes * sizeof(struct lane));
    if (!writer) {
        fail_memory(fault);
        return NULL;
    }
    writer->planner = (struct planner){.next = next, .complete = complete, .destroy = destroy};
    writer->supply = supply;
    writer->lane_count = writer->working = lanes;
    for (unsigned lane = 0; lane < lanes; lane++) {
        writer->lanes[lane].part = NEVER;
        make_ready(writer, &writer->lanes[lane]);
    }
    return &writer->planner;
}

uint64_t part_writer_oldest(const struct planner *planner)
{
    const struct part_writer *writer = (const struct part_writer *)planner;
    uint64_t oldest = NEVER;
    for (unsigned lane = 0; lane < writer->lane_count; lane++)
        oldest = smaller(oldest, atomic_load(&writer->lanes[lane].part));
    return oldest;
}
