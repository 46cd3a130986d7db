/* The report's plots. Each writes nothing if the result lacks its data. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void plot_job(FILE *out, const json_t *job);
void plot_search(FILE *out, const json_t *result);
void plot_tenants(FILE *out, const json_t *result);
