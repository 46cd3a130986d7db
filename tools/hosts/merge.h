/* One entry from the records of a section's hosts. docs/hosts.md gives the rules. */
#pragma once

#include "report.h"

/* In a host's entry: what the host list or MPI calls it. */
#define HOST_ADDRESS_KEY "address"

/* That, or else its own name. */
const char *merge_host_name(const json_t *entry);

/* Takes the entries, which are in order of rank, and puts them under "hosts". One stays as it is.
 */
json_t *merge_hosts(json_t *entries);

/* The same where a host's record is missing: an error, and no totals. */
json_t *merge_without(json_t *entries, size_t absent);

/* One host's entry for saves and the restores after them. `plan` is of the undivided section. */
json_t *merge_phases(json_t *saves, json_t *restores, const json_t *plan);

/* figures.c: the metrics that have a rule, from an array of entries. */
void merge_figures(json_t *merged, const json_t *entries);

/* distributions.c: "latency" and "series". Entries lie side by side in time, or `in_turn`. */
void merge_latencies(struct report *report, const json_t *entries);
void merge_series(struct report *report, const json_t *entries, bool in_turn);
