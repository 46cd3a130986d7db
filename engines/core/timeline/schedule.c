#include "numbers.h"
#include "timeline.h"

struct step_place schedule_locate(const struct schedule *schedule, uint64_t step)
{
    uint64_t epoch_steps = schedule->epoch_steps;
    if (!schedule->eval_steps)
        return (struct step_place){false, step / epoch_steps, step % epoch_steps, epoch_steps};
    uint64_t training = schedule->eval_every * epoch_steps, cycle = training + schedule->eval_steps;
    uint64_t first_epoch = step / cycle * schedule->eval_every, within = step % cycle;
    if (within < training)
        return (struct step_place){false, first_epoch + within / epoch_steps, within % epoch_steps,
                                   epoch_steps};
    return (struct step_place){true, first_epoch + schedule->eval_every - 1, within - training,
                               schedule->eval_steps};
}

uint64_t schedule_total_steps(const struct schedule *schedule, uint64_t training_steps)
{
    if (training_steps == NEVER || !schedule->eval_steps)
        return training_steps;
    return training_steps +
           training_steps / (schedule->eval_every * schedule->epoch_steps) * schedule->eval_steps;
}

bool schedule_checkpoints_after(const struct schedule *schedule, uint64_t step)
{
    struct step_place place = schedule_locate(schedule, step);
    uint64_t trained = place.epoch * schedule->epoch_steps + place.index + 1;
    uint64_t epochs = schedule->checkpoint_epochs;
    /* The last training step may still have an evaluation pass after it. */
    return !place.evaluation &&
           ((schedule->checkpoint_steps && trained % schedule->checkpoint_steps == 0) ||
            (epochs && place.index + 1 == place.count && (place.epoch + 1) % epochs == 0) ||
            (schedule->checkpoint_at_end &&
             schedule_total_steps(schedule, trained) == schedule->total_steps));
}
