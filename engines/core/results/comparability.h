/* What every engine's run must meet to be comparable. docs/run-rules.md lists the rules. */
#pragma once

#include "job.h"
#include "report.h"

void judge_parameters(const struct job *job, struct report *report);
/* Also adds the "client" metrics and their row. */
void judge_client(const struct job *job, struct report *report);
