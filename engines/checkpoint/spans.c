#include "spans.h"

#include "numbers.h"

#include <stdlib.h>

/* Where an element of the piece's rectangle lies in the whole tensor. */
static uint64_t place_in_tensor(const struct piece *piece, uint64_t element)
{
    return (piece->row + element / piece->columns) * piece->tensor.columns + piece->column +
           element % piece->columns;
}

/* The rectangle's elements before a place in one of its rows, or just after the last. */
static uint64_t elements_before(const struct piece *piece, uint64_t place)
{
    uint64_t row = place / piece->tensor.columns, column = place % piece->tensor.columns;
    return (row - piece->row) * piece->columns +
           smaller(piece->columns, column - smaller(column, piece->column));
}

/* A run of a rectangle's elements is the rectangle cut to a run of the whole tensor's. */
struct span span_between(const struct piece *stored, uint64_t offset, const struct piece *wanted)
{
    uint64_t from =
        larger(place_in_tensor(stored, stored->first), place_in_tensor(wanted, wanted->first));
    uint64_t to = 1 + smaller(place_in_tensor(stored, stored->end - 1),
                              place_in_tensor(wanted, wanted->end - 1));
    uint64_t left = larger(stored->column, wanted->column);
    uint64_t right = smaller(stored->column + stored->columns, wanted->column + wanted->columns);
    if (from >= to || left >= right)
        return span_whole(0, 0);
    uint64_t width = stored->bytes / (stored->end - stored->first),
             period = stored->columns * width;
    uint64_t first_from_left = (stored->first + stored->columns - (left - stored->column)) * width;
    return (struct span){
        .start = offset + (elements_before(stored, from) - stored->first) * width,
        .end = offset + (elements_before(stored, to) - stored->first) * width,
        .phase = (first_from_left + period - offset % period) % period,
        .period = period,
        .run = (right - left) * width,
    };
}

static uint64_t runs_below(const struct span *span, uint64_t offset)
{
    uint64_t shifted = offset + span->phase;
    return shifted / span->period * span->run + smaller(shifted % span->period, span->run);
}

static uint64_t bytes_between(const struct span *span, uint64_t from, uint64_t to)
{
    from = larger(from, span->start);
    to = smaller(to, span->end);
    return from < to ? runs_below(span, to) - runs_below(span, from) : 0;
}

uint64_t span_bytes(const struct span *span)
{
    return bytes_between(span, 0, NEVER);
}

/* The first wanted byte from `offset` on; at least `end` if there is none. */
static uint64_t first_from(const struct span *span, uint64_t offset)
{
    offset = larger(offset, span->start);
    uint64_t within = (offset + span->phase) % span->period;
    return within < span->run ? offset : offset + span->period - within;
}

/* Where a read that has the wanted byte at `offset` can end without crossing too wide a gap. */
static uint64_t reach_from(const struct span *span, uint64_t offset, uint64_t gap)
{
    if (span->period - span->run <= gap)
        return span->end;
    return smaller(span->end, offset + span->run - (offset + span->phase) % span->period);
}

void spans_clear(struct spans *spans)
{
    *spans = (struct spans){.all = spans->all, .room = spans->room};
}

void spans_add(struct spans *spans, struct span span)
{
    uint64_t bytes = span_bytes(&span);
    if (!bytes)
        return;
    if (spans->count == spans->room) {
        struct span *grown = reallocarray(spans->all, 2 * spans->room + 16, sizeof *grown);
        spans->out_of_memory |= !grown;
        if (!grown)
            return;
        spans->all = grown;
        spans->room = 2 * spans->room + 16;
    }
    uint64_t last_within = (span.end - 1 + span.phase) % span.period;
    span.end -= last_within < span.run ? 0 : last_within + 1 - span.run;
    spans->all[spans->count++] = span;
    spans->bytes += bytes;
}

bool spans_are_read(struct spans *spans)
{
    while (spans->current < spans->count && spans->all[spans->current].end <= spans->position)
        spans->current++;
    return spans->current == spans->count;
}

struct span_read spans_next_read(struct spans *spans, const struct read_rules *rules)
{
    const struct span *first = &spans->all[spans->current], *last = spans->all + spans->count;
    uint64_t end = first_from(first, spans->position);
    uint64_t offset = align_down(end, rules->alignment), limit = offset + rules->request_bytes;
    for (const struct span *span = first; span < last; span++) {
        uint64_t next = first_from(span, end);
        if (next - end > rules->gap || next >= limit)
            break;
        end = smaller(limit, reach_from(span, next, rules->gap));
        if (end < span->end)
            break;
    }
    struct span_read read = {offset, align_up(end, rules->alignment) - offset, 0};
    for (const struct span *span = first; span < last && span->start < offset + read.length; span++)
        read.wanted += bytes_between(span, offset, offset + read.length);
    spans->position = offset + read.length;
    return read;
}
