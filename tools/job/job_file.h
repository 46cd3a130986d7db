/*
 * A job file with nothing left to look up: includes are inlined, variables expanded, and [global]
 * is copied into the sections after it. It is held as JSON, whose strings may be any bytes:
 *
 *   {"name": "unet3d",
 *    "changed": ["ai_rate"],     what was changed in a shipped job's scenario
 *    "fleet": {...},             its hosts, if it has any: see hosts/fleet.h
 *    "sections": [{"name": "train", "ioengine": "...", "group_reporting": true}]}
 *
 * A section maps its options to their text, or to true for a bare name. Names are unique.
 */
#pragma once

#include "../arguments.h"
#include "engine.h"

#include <limits.h>

#define JOB_FILE_NAME "job.fio"

/* Lines of a resolved job file that only this command reads. */
#define NOTE_PREFIX "; fio-ai: "

/*
 * In a section, the options whose whole value was a flag's variable. It is kept in the resolved
 * file, so that the flag reaches the same sections when that is run. No option has a capital.
 */
#define FOLLOWS_KEY "Follows"
#define VALUE_VARIABLE "FIO_AI_VALUE_"

/* The job that the arguments name, with their flags applied. */
json_t *job_file_load(const struct arguments *arguments, struct fault *fault);

/* The same, for a command that does not touch storage and so needs no --dir. */
json_t *job_file_load_unplaced(const struct arguments *arguments, struct fault *fault);

/*
 * Adds a text's sections to `job`. `variables` go before the environment, and those that the text
 * refers to are added to `used`. Includes are looked for beside `path`.
 */
bool job_file_parse(json_t *job, const char *path, const char *text, json_t *variables,
                    json_t *used, struct fault *fault);

/* The shipped job of its name, or NULL. */
const struct shipped_file *job_original(const json_t *job);
/* Fills in "changed". */
bool job_note_changes(json_t *job, struct fault *fault);

/* The text for fio, for the caller to free. Adds the variables that it refers to, if asked. */
char *job_file_text(const json_t *job, json_t *environment);

/* A file that someone typed, without a byte-order mark or carriage returns; the caller frees it. */
char *read_typed_file(const char *path, struct fault *fault);

json_t *job_sections(const json_t *job);

/* Where an output folder keeps a section's profile. False unless the profile is a file. */
bool profile_copy_path(char path[PATH_MAX], const char *folder, const json_t *job, size_t section);

/* NULL for one of fio's own engines. */
const struct engine *section_engine(const json_t *section);

/* A NULL text makes a bare name. */
void section_set(json_t *section, const char *option, const char *text);

/* The section's directory as a path. False if it has none. */
bool section_directory(const json_t *section, char path[PATH_MAX]);

const struct engine *engine_named(const char *name);
const struct option_spec *engine_option(const struct engine *engine, const char *name);

bool is_engine_option(const char *name);
bool is_secret_option(const char *name);

/* Refuses a URL with an account in it, which would end up in the reports. */
bool check_no_credentials(const char *subject, const char *text, struct fault *fault);

/* --dir or AI_DIR, or NULL. */
const char *directory_argument(const struct arguments *arguments);

/* An existing folder's absolute path, or a URL as it is. */
bool directory_resolve(const char *given, char path[PATH_MAX], struct fault *fault);
