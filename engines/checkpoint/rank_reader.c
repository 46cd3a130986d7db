#include "rank_reader.h"

#include "numbers.h"

#include <stdlib.h>
#include <string.h>

static bool has_budget(const struct read_order *order, const struct rank_reader *reader)
{
    const struct checkpoint *checkpoint = order->job->workload;
    return !checkpoint->reader_budget || reader->bytes_asked < checkpoint->reader_budget;
}

static bool is_wanted(const struct read_order *order, struct rank_reader *reader)
{
    switch (reader->stage) {
    case READING_EVICT:
        return order->evicts_only;
    case READING_PROBE:
        return !order->evicts_only && !order->job->fio.direct;
    case READING_HEADER:
        return !order->evicts_only && reader->header_read < reader->visit.image.header_bytes;
    case READING_DATA:
        return !order->evicts_only && has_budget(order, reader) &&
               !spans_are_read(&reader->visit.spans);
    default:
        return true;
    }
}

static bool find_file(const struct read_order *order, struct rank_reader *reader,
                      struct fault *fault)
{
    struct visit *visit = &reader->visit;
    free(visit->image.header);
    visit->image.header = NULL;
    spans_clear(&visit->spans);
    reader->header_read = 0;
    if (!has_budget(order, reader))
        return true;
    if (!order->source->find(order->source, reader->lane.record.rank, &reader->cursor, visit,
                             fault))
        return false;
    reader->stage = *visit->path ? READING_OPEN : READING_FIND;
    return true;
}

static void plan_read(const struct read_order *order, struct rank_reader *reader, struct op *op)
{
    const struct shard_image *image = &reader->visit.image;
    const struct read_rules *rules = &order->rules;
    if (reader->stage == READING_HEADER) {
        uint64_t end = align_up(image->header_at + image->header_bytes, rules->alignment);
        op->offset = align_down(image->header_at + reader->header_read, rules->alignment);
        op->length = smaller(rules->request_bytes, end - op->offset);
    } else {
        struct span_read read = spans_next_read(&reader->visit.spans, rules);
        op->offset = read.offset;
        op->length = read.length;
        op->tag = read.wanted;
        op->unseen = !order->job->options.verify;
        reader->bytes_asked += read.wanted;
    }
    op->needed = smaller(op->length, image->file_bytes - op->offset);
    op->file_size = image->file_bytes;
}

enum plan_answer rank_reader_plan(void *context, struct rank_lane *lane, bool first,
                                  struct plan_turn *turn)
{
    static const enum op_kind kinds[] = {
        [READING_OPEN] = OP_OPEN,   [READING_EVICT] = OP_EVICT, [READING_PROBE] = OP_PROBE,
        [READING_HEADER] = OP_READ, [READING_DATA] = OP_READ,   [READING_CLOSE] = OP_CLOSE,
    };
    const struct read_order *order = context;
    const struct checkpoint *checkpoint = order->job->workload;
    struct rank_reader *reader = (struct rank_reader *)lane;
    const struct shard_image *image = &reader->visit.image;
    if (first)
        reader->cursor = reader->bytes_asked = 0;
    bool streaming = reader->stage == READING_DATA && is_wanted(order, reader);
    if (lane->in_flight >= (streaming ? checkpoint->read_lanes.depth : 1))
        return PLAN_WAIT;
    if (reader->stage == READING_FIND && !find_file(order, reader, turn->fault))
        return PLAN_FAILED;
    if (reader->stage == READING_FIND)
        return PLAN_DONE;
    while (!is_wanted(order, reader))
        reader->stage++;

    struct op *op = turn->op;
    op->kind = kinds[reader->stage];
    op->path = reader->visit.path;
    op->file = reader->file;
    if (op->kind == OP_OPEN) {
        /* Readahead would fetch what a slice leaves out, where no count sees it. */
        op->flags =
            (order->job->fio.direct ? OPEN_DIRECT : 0) | (reader->visit.partial ? OPEN_RANDOM : 0);
        op->tolerated = ENOENT;
    } else if (op->kind == OP_PROBE) {
        op->offset = image->data_at;
        op->length = image->data_bytes ? image->data_bytes : image->file_bytes;
        op->tolerated = ENODATA;
    } else if (op->kind == OP_READ) {
        plan_read(order, reader, op);
    }
    return PLAN_ISSUE;
}

static bool take_header(const struct read_order *order, struct rank_reader *reader,
                        const struct op *op, struct fault *fault)
{
    struct visit *visit = &reader->visit;
    uint64_t at = op->offset - visit->image.header_at, bytes = visit->image.header_bytes;
    uint8_t *header = realloc(reader->header, bytes);
    if (!header)
        return fail_memory(fault);
    reader->header = header;
    reader->header_read = smaller(bytes, at + op->needed);
    memcpy(header + at, op->buffer, reader->header_read - at);
    if (reader->header_read < bytes)
        return true;
    return order->source->take_header(order->source, reader->lane.record.rank, visit, header,
                                      fault) &&
           (!visit->spans.out_of_memory || fail_memory(fault));
}

static bool take_data(const struct read_order *order, struct rank_reader *reader,
                      const struct op *op, struct fault *fault)
{
    const struct visit *visit = &reader->visit;
    reader->lane.record.bytes += op->tag;
    order->tally->counters[COUNTER_TENSOR_BYTES] += op->tag;
    if (!order->job->options.verify)
        return true;
    size_t same =
        content_match(&visit->content, visit->image.stream, op->offset, op->buffer, op->needed);
    order->tally->counters[COUNTER_VERIFIED_BYTES] += same;
    return same == op->needed || fail_wrong_byte(fault, visit->path, op->offset + same);
}

bool rank_reader_complete(const struct read_order *order, const struct op *op, struct fault *fault)
{
    struct rank_reader *reader = (struct rank_reader *)rank_lanes_complete(op);
    if (op->kind == OP_READ)
        return (reader->stage == READING_HEADER ? take_header : take_data)(order, reader, op,
                                                                           fault);
    if (op->kind == OP_OPEN && op->result < 0)
        return fail_io(fault, ENOENT, "the shard %s is missing", op->path);
    if (op->kind == OP_OPEN)
        reader->file = (int)op->result;
    if (op->kind == OP_PROBE && op->result >= 0) {
        order->tally->counters[COUNTER_PROBED_BYTES] += op->length;
        order->tally->counters[COUNTER_CACHED_BYTES] += (uint64_t)op->result;
    }
    reader->lane.record.files += op->kind == OP_CLOSE;
    reader->stage = op->kind == OP_CLOSE ? READING_FIND : reader->stage + 1;
    return true;
}

void rank_reader_release(struct rank_reader *reader)
{
    free(reader->visit.image.header);
    free(reader->visit.spans.all);
    free(reader->header);
}
