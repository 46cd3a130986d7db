/* Which transport a job gets. */
#pragma once

#include "job.h"

/* Refuses options that cannot go together, and lets ai_url take the place of directory. */
bool job_resolve_transport(struct job *job, struct fault *fault);

/* Refuses a transport that this host lacks, or a store that does not answer. */
bool job_prepare_transport(struct job *job, struct fault *fault);
