#include "visits.h"

enum { UPDATE_VISITS = 1 + OPTIMIZER_PARTS };

uint64_t tour_reads(const struct tour *tour)
{
    return tour->layers * (tour->trains ? TRAINING_READS : 1);
}

uint64_t tour_writes(const struct tour *tour)
{
    return tour->trains ? tour->layers * TRAINING_FILES : 0;
}

/* A file as a pass writes it. */
static struct access written(const struct tour *tour, uint64_t pass, enum state_kind kind,
                             uint64_t layer, uint64_t part)
{
    uint64_t update = 2 * tour->layers + layer * UPDATE_VISITS;
    uint64_t visit = kind == STATE_GRADIENTS   ? 2 * tour->layers - 1 - layer
                     : kind == STATE_OPTIMIZER ? update + 1 + part
                                               : update + OPTIMIZER_PARTS;
    return (struct access){kind, layer, part, pass + 1, pass * tour_reads(tour) + visit};
}

/* A file as a pass finds it. */
static struct access inherited(const struct tour *tour, uint64_t pass, enum state_kind kind,
                               uint64_t layer, uint64_t part)
{
    return tour->trains && pass ? written(tour, pass - 1, kind, layer, part)
                                : (struct access){.kind = kind, .layer = layer, .part = part};
}

struct access tour_read(const struct tour *tour, uint64_t visit)
{
    uint64_t pass = visit / tour_reads(tour), at = visit % tour_reads(tour);
    uint64_t layers = tour->layers;
    if (at < 2 * layers)
        return inherited(tour, pass, STATE_PARAMETERS, at < layers ? at : 2 * layers - 1 - at, 0);
    uint64_t layer = (at - 2 * layers) / UPDATE_VISITS, turn = (at - 2 * layers) % UPDATE_VISITS;
    return turn ? inherited(tour, pass, STATE_OPTIMIZER, layer, turn - 1)
                : written(tour, pass, STATE_GRADIENTS, layer, 0);
}

struct access tour_write(const struct tour *tour, uint64_t write)
{
    uint64_t layers = tour->layers;
    uint64_t pass = write / (layers * TRAINING_FILES), at = write % (layers * TRAINING_FILES);
    if (at < layers)
        return written(tour, pass, STATE_GRADIENTS, layers - 1 - at, 0);
    uint64_t layer = (at - layers) / UPDATE_VISITS, turn = (at - layers) % UPDATE_VISITS;
    return turn < OPTIMIZER_PARTS ? written(tour, pass, STATE_OPTIMIZER, layer, turn)
                                  : written(tour, pass, STATE_PARAMETERS, layer, 0);
}
