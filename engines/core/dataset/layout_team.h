/* The threads that write one family, and the watch that the caller keeps over them. */
#pragma once

#include "manifest.h"
#include "part_writer.h"

/* Writes the supply's parts, noting in the manifest how far they are durable, even on failure. */
bool layout_team_run(const struct job *job, struct part_supply *supply, struct manifest *manifest,
                     struct fault *fault);
