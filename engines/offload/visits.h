/*
 * The order in which a pass visits the offloaded state. Every file holds 2 bytes for each parameter
 * of a layer, and a visit reads one, so visits are the timeline's steps. They are numbered through
 * all passes, as are the write-backs.
 *
 *   inference   parameters of layers 0 .. n-1
 *   training    forward:   parameters of 0 .. n-1
 *               backward:  parameters of n-1 .. 0, each followed by a write of its gradients
 *               update:    for 0 .. n-1, the gradients and then six parts of optimizer state;
 *                          each part is written back, and then the new parameters
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum state_kind { STATE_PARAMETERS, STATE_GRADIENTS, STATE_OPTIMIZER, STATE_KINDS };

enum {
    OPTIMIZER_PARTS = 6, /* three arrays of 4 bytes per parameter */
    TRAINING_FILES = 2 + OPTIMIZER_PARTS,
    TRAINING_READS = 3 + OPTIMIZER_PARTS,
};

struct tour {
    bool trains;
    uint64_t layers;
};

struct access {
    enum state_kind kind;
    uint64_t layer, part;
    uint64_t version; /* how often the run has written the file, counting this if it is a write */
    /* A write follows this visit's compute. So does the write that a read of version 1+ needs. */
    uint64_t after;
};

/* In one pass. */
uint64_t tour_reads(const struct tour *tour);
uint64_t tour_writes(const struct tour *tour);

struct access tour_read(const struct tour *tour, uint64_t visit);
struct access tour_write(const struct tour *tour, uint64_t write); /* only in training */
