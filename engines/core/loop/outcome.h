/* What a transport's result means for an operation. */
#pragma once

#include "fault.h"
#include "op.h"

enum outcome { OUTCOME_DONE, OUTCOME_RETRY, OUTCOME_FAILED };

/* Adds a transfer's progress to `moved`, and leaves its total in `result` when it is done. */
enum outcome outcome_judge(struct op *op, uint64_t alignment, struct fault *fault);
