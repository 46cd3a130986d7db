/* Plots as inline SVG. The page's style sheet gives classes c0 to c7 their colours. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct axis {
    const char *metric; /* its ending gives the unit, as in metrics.h */
    bool logarithmic;
    double most; /* 0 follows the data */
};

struct chart {
    const char *title;
    struct axis x, y;
    json_t *traces;
};

enum trace_style {
    TRACE_LINE,
    TRACE_POINTS, /* a line with its points marked */
    TRACE_LEVEL,  /* dashed across the plot, at the height of its one point */
    TRACE_BARS,   /* each two points span a bar, on the row of a whole y */
};

/* Traces take their colours in this order, also those that stay empty and are not drawn. */
json_t *chart_trace(struct chart *chart, const char *name, enum trace_style style);

/* Skips a point that is not finite. */
void trace_add(json_t *trace, double x, double y);

/* Writes the chart unless it has no data, and releases its traces. */
void chart_write(FILE *out, struct chart *chart);
