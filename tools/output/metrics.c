#include "metrics.h"

#include "text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct title metric_title(const char *metric)
{
    static const char *const endings[][2] = {{"au_percent", "AU"},
                                             {"bytes_per_second", "bandwidth"},
                                             {"_percent", ""},
                                             {"deploy_seconds", "deploy"},
                                             {"_seconds", " time"},
                                             {"_ms", ""},
                                             {"", ""}};
    struct title title;
    size_t row = 0;
    while (!text_ends_with(metric, endings[row][0]))
        row++;
    snprintf(title.text, sizeof title.text, "%.*s%s",
             (int)(strlen(metric) - strlen(endings[row][0])), metric, endings[row][1]);
    for (char *gap; (gap = strpbrk(title.text, "_."));)
        *gap = ' ';
    return title;
}

struct shown show_metric(const char *metric, double value)
{
    struct shown shown = {"unknown"};
    if (!isfinite(value))
        return shown;
    if (strstr(metric, "bytes_per_second")) {
        shown = show_bytes(value);
        text_append(shown.text, sizeof shown.text, "/s");
    } else if (text_ends_with(metric, "bytes")) {
        shown = show_bytes(value);
    } else if (text_ends_with(metric, "seconds") || text_ends_with(metric, "_ms")) {
        shown = show_seconds(text_ends_with(metric, "_ms") ? value / 1e3 : value);
    } else if (text_ends_with(metric, "percent")) {
        /* Down, so that a miss never reads as the target. */
        snprintf(shown.text, sizeof shown.text, "%g%%", floor(100 * value + 1e-6) / 100);
    } else {
        snprintf(shown.text, sizeof shown.text, value >= 1000 ? "%.0f" : "%.4g", value);
    }
    return shown;
}

struct shown show_change(double percent_worse)
{
    struct shown shown = {"no figure"};
    const char *direction = percent_worse > 0 ? "worse" : "better";
    if (percent_worse == 0)
        snprintf(shown.text, sizeof shown.text, "the same");
    else if (isinf(percent_worse))
        snprintf(shown.text, sizeof shown.text, "%s", direction);
    else if (!isnan(percent_worse))
        snprintf(shown.text, sizeof shown.text, "%.1f%% %s", fabs(percent_worse), direction);
    return shown;
}
