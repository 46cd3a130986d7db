/*
 * The folder that a job fills while it is timed, and how a later job reads it. A job with
 * ai_output=NAME writes <directory>/fio-ai/NAME/, and one with ai_input=NAME reads it.
 *
 * fio sets up all sections before any runs. So the manifest says in advance, under "contents", what
 * the writer will make, and the writer's last act is to create the empty file "complete".
 */
#pragma once

#include "folder_hold.h"
#include "layout.h"
#include "planner.h"

#define COMPLETE_NAME "complete"
enum { CONTENTS_VERSION = 1 };

struct output_family {
    struct file_names names;
    uint64_t files;
};

struct output_plan {
    const char *name; /* ai_output; NULL gives each section on each host a folder of its own */
    const struct output_family *families;
    size_t family_count;
    uint64_t bytes;
    json_t *contents; /* consumed; its "kind" tells readers what it is */
    uint64_t files;   /* that exist at once, if fewer than the families name; else 0 */
};

/* Starts as zero. */
struct output {
    char folder[PATH_MAX];
    bool named;
    struct folder_hold hold;
    _Atomic unsigned *clones_done;
};

/* In `resolve`, for the value of ai_output or ai_input. */
bool output_check_name(const char *option, const char *name, struct fault *fault);

/* Checks the name too. */
bool output_named_folder(char folder[PATH_MAX], const struct job *job, const char *option,
                         const char *name, struct fault *fault);

/*
 * In `prepare`: deletes what an earlier run left there, checks for room, claims the names, and
 * notes in the job how the storage is to be driven. Leaves the folder alone under create_only.
 */
bool output_claim(struct output *output, struct job *job, const struct output_plan *plan,
                  struct fault *fault);

/*
 * In `start`: `writer`, which it takes over even on failure, and then the mark of completion. The
 * writer has no `restart`, and is done only when nothing is in flight.
 */
struct planner *output_planner(const struct output *output, const struct job *job,
                               struct planner *writer, struct fault *fault);
void output_release(struct output *output);

/*
 * In `resolve`: the input's folder, and its contents for the caller to release. They are NULL if
 * the job will not run (ai_plan, create_only) and nothing has been written there yet.
 */
bool input_find(const struct job *job, const char *name, const char *kind, char folder[PATH_MAX],
                json_t **contents, struct fault *fault);

/* In `prepare`: notes in the job how the input's storage is to be driven. */
bool input_adopt(struct job *job, const char *folder, struct fault *fault);

/* In `start`. */
bool input_check_complete(const char *folder, struct fault *fault);
