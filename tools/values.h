/* Reading JSON that may lack anything, and printing text that may hold anything. */
#pragma once

#include "fault.h"
#include "report.h"

#include <stdio.h>

/* A result or a record. */
json_t *json_read(const char *path, struct fault *fault);

/* Paths are keys joined by dots. What is missing reads as NULL, "", NAN or false. */
json_t *member_at(const json_t *object, const char *path);
const char *text_at(const json_t *object, const char *path);
double number_at(const json_t *object, const char *path);
bool flag_at(const json_t *object, const char *path);
/* Also true if both lack it. */
bool same_at(const json_t *one, const json_t *other, const char *path);
bool text_is(const json_t *object, const char *path, const char *text);

/* 0 if missing. */
uint64_t count_at(const json_t *object, const char *path);
json_t *json_format(const char *format, ...) PRINTF_LIKE(1);

bool array_has(const json_t *array, const json_t *value);
/* Takes the value, and drops it if the array has an equal one. */
void append_once(json_t *array, json_t *value);

bool starts_with(const char *text, const char *prefix);

/* Cuts white space off both ends, in place. */
char *trim(char *text);

/* Prints with control characters other than newlines replaced, so that no name drives a terminal.
 */
void print_plain(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* Text for HTML or XML, in an element or an attribute. */
void write_escaped(FILE *out, const char *text);
