/* Metrics as people read them. A metric's name ends in its unit. */
#pragma once

#include "units.h"

struct title {
    char text[96];
};

/* "read_bytes_per_second" gives "read bandwidth" and "1.72 GB/s". */
struct title metric_title(const char *metric);
struct shown show_metric(const char *metric, double value);

/* "3.2% worse" or "3.2% better". */
struct shown show_change(double percent_worse);
