/*
 * fio's I/O callbacks, all on the clone's own thread. The loop does the I/O with buffers of its
 * own; an io_u is only the token by which fio counts and times one transfer.
 */
#include "adapter.h"
#include "numbers.h"

void adapter_on_transfer(void *context, const struct op *op)
{
    struct member *member = context;
    struct io_u *io_u = op->token;
    io_u->xfer_buflen = op->moved;
    member->finished[member->finished_count++] =
        (struct finished_transfer){io_u, op->finished - op->started};
}

static void wait_a_while(struct member *member)
{
    watch_surroundings(member);
    uint64_t now = loop_time(member->loop);
    loop_wait(member->loop, member->watch_at - smaller(member->watch_at, now));
}

int adapter_prep(struct thread_data *td, struct io_u *io_u)
{
    struct member *member = td->io_ops_data;
    if (!member->begun)
        watch_start_line(member);
    watch_ramp(member);
    if (!member->begun)
        loop_stop(member->loop);
    const struct op *op = loop_peek(member->loop);
    /* With transfers in flight, fio goes on to getevents, and the waiting is done there. */
    if (!op && td->cur_depth == 1) {
        wait_a_while(member);
        op = loop_peek(member->loop);
    }
    member->offered = op;
    if (op) {
        io_u->ddir = op->kind == OP_READ ? DDIR_READ : DDIR_WRITE;
        io_u->offset = op->offset;
        io_u->xfer_buflen = op->length;
    } else if (td->cur_depth == 1 && loop_is_over(member->loop)) {
        td->done = 1;
    }
    return 0;
}

enum fio_q_status adapter_queue(struct thread_data *td, struct io_u *io_u)
{
    struct member *member = td->io_ops_data;
    if (!member->offered)
        return FIO_Q_BUSY;
    loop_issue(member->loop, io_u);
    return FIO_Q_QUEUED;
}

static struct timespec earlier_by(struct timespec time, uint64_t nanoseconds)
{
    time.tv_sec -= (time_t)(nanoseconds / SECOND);
    time.tv_nsec -= (long)(nanoseconds % SECOND);
    if (time.tv_nsec < 0) {
        time.tv_nsec += (long)SECOND;
        time.tv_sec--;
    }
    return time;
}

/* fio stamps completions on return, so each start is set to lie its true latency before that. */
static int hand_over(struct member *member)
{
    struct timespec now;
    unsigned count = member->finished_count;
    if (count)
        fio_gettime(&now, NULL);
    for (unsigned index = 0; index < count; index++) {
        struct io_u *io_u = member->finished[index].io_u;
        io_u->start_time = io_u->issue_time = earlier_by(now, member->finished[index].latency);
    }
    member->finished_count = 0;
    return (int)count;
}

int adapter_getevents(struct thread_data *td, unsigned min, unsigned max,
                      const struct timespec *timeout)
{
    (void)max; /* always the whole depth */
    (void)timeout;
    struct member *member = td->io_ops_data;
    watch_ramp(member);
    for (;;) {
        uint64_t watch_at = member->watch_at;
        wait_a_while(member);
        /* fio takes an empty return well, unless it is out of tokens or leaving. */
        if (td->terminate || td->error) {
            if (member->finished_count >= min)
                break;
        } else if (member->finished_count) {
            break;
        } else {
            bool has_transfer = loop_peek(member->loop);
            bool has_token = td->cur_depth < td->o.iodepth;
            if (has_token && (has_transfer || watch_at != member->watch_at))
                break;
        }
    }
    return hand_over(member);
}

struct io_u *adapter_event(struct thread_data *td, int event)
{
    struct member *member = td->io_ops_data;
    return member->finished[event].io_u;
}
