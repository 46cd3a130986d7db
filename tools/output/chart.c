#include "chart.h"

#include "../values.h"
#include "metrics.h"

#include <math.h>

enum { WIDTH = 380, HEIGHT = 200, LEFT = 68, RIGHT = 356, TOP = 10, BOTTOM = 176 };
enum { COLOURS = 8, TICKS = 5 };

/* Of an axis, in its own units or their logarithms. */
struct scale {
    const struct axis *axis;
    double low, high, step;
    double from, to; /* on the page */
};

json_t *chart_trace(struct chart *chart, const char *name, enum trace_style style)
{
    json_t *trace = json_pack("{s:o, s:i, s:i, s:[]}", "name", json_text(name), "style", style,
                              "colour", (int)(json_array_size(chart->traces) % COLOURS), "points");
    if (!chart->traces)
        chart->traces = json_array();
    json_array_append_new(chart->traces, trace);
    return trace;
}

void trace_add(json_t *trace, double x, double y)
{
    if (fabs(x) < 1e30 && fabs(y) < 1e30)
        json_array_append_new(member_at(trace, "points"), json_pack("[f, f]", x, y));
}

static enum trace_style style_of(const json_t *trace)
{
    return (enum trace_style)json_integer_value(member_at(trace, "style"));
}

static double coordinate(const json_t *point, size_t dimension)
{
    return json_number_value(json_array_get(point, dimension));
}

static double transformed(const struct axis *axis, double value)
{
    return axis->logarithmic ? log10(fmax(value, 1e-9)) : value;
}

static struct scale fit_scale(const struct chart *chart, size_t dimension)
{
    const struct axis *axis = dimension ? &chart->y : &chart->x;
    double low = axis->logarithmic ? INFINITY : 0, high = -INFINITY;
    size_t index, at;
    json_t *trace, *point;
    json_array_foreach (chart->traces, index, trace) {
        json_array_foreach (member_at(trace, "points"), at, point) {
            if (dimension == 0 && style_of(trace) == TRACE_LEVEL)
                continue;
            low = fmin(low, transformed(axis, coordinate(point, dimension)));
            high = fmax(high, transformed(axis, coordinate(point, dimension)));
        }
    }
    if (axis->most > 0)
        high = transformed(axis, axis->most);
    if (axis->logarithmic)
        low = floor(low);
    high = high > low + 1e-9 ? high : low + 1;
    double rough = (high - low) / TICKS, power = pow(10, floor(log10(rough)));
    double step = axis->logarithmic ? ceil(rough)
                                    : power * (rough > 5 * power   ? 10
                                               : rough > 2 * power ? 5
                                               : rough > power     ? 2
                                                                   : 1);
    step = axis->logarithmic ? fmax(1, step) : step;
    double end = axis->logarithmic ? ceil(high)
                 : dimension       ? step * ceil(high / step - 1e-9)
                                   : high;
    return (struct scale){axis, low, end, step, dimension ? BOTTOM : LEFT, dimension ? TOP : RIGHT};
}

static double place(const struct scale *scale, double value)
{
    double share = (transformed(scale->axis, value) - scale->low) / (scale->high - scale->low);
    return scale->from + fmin(1, fmax(0, share)) * (scale->to - scale->from);
}

static void write_ticks(FILE *out, const struct scale *scale, bool vertical)
{
    for (int tick = 0; tick <= 2 * TICKS && scale->low + (tick - 0.01) * scale->step <= scale->high;
         tick++) {
        double value = scale->low + tick * scale->step;
        value = scale->axis->logarithmic ? pow(10, value) : value;
        double at = place(scale, value);
        if (vertical)
            fprintf(out,
                    "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
                    "text-anchor=\"end\">",
                    LEFT, at, RIGHT, LEFT - 6, at + 4);
        else
            fprintf(out,
                    "<path class=\"grid\" d=\"M%.1f %dV%d\"/><text x=\"%.1f\" y=\"%d\" "
                    "text-anchor=\"middle\">",
                    at, TOP, BOTTOM, at, BOTTOM + 18);
        fprintf(out, "%s</text>", show_metric(scale->axis->metric, value).text);
    }
}

static void write_line(FILE *out, const json_t *trace, const struct scale *x, const struct scale *y)
{
    size_t index;
    json_t *point, *points = member_at(trace, "points");
    fputs("<path class=\"line\" d=\"", out);
    json_array_foreach (points, index, point)
        fprintf(out, "%c%.1f %.1f", index ? 'L' : 'M', place(x, coordinate(point, 0)),
                place(y, coordinate(point, 1)));
    fputs("\"/>", out);
    json_array_foreach (points, index, point) {
        if (style_of(trace) == TRACE_POINTS || json_array_size(points) == 1)
            fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/>",
                    place(x, coordinate(point, 0)), place(y, coordinate(point, 1)));
    }
}

static void write_bars(FILE *out, const json_t *trace, const struct scale *x,
                       const struct scale *rows)
{
    const json_t *points = member_at(trace, "points");
    double height = (BOTTOM - TOP) / (rows->high - rows->low);
    for (size_t index = 0; index + 1 < json_array_size(points); index += 2) {
        const json_t *start = json_array_get(points, index),
                     *end = json_array_get(points, index + 1);
        double left = place(x, coordinate(start, 0));
        fprintf(out, "<rect x=\"%.1f\" y=\"%.2f\" width=\"%.1f\" height=\"%.2f\"/>", left,
                TOP + (coordinate(start, 1) - rows->low + 0.1) * height,
                fmax(0.5, place(x, coordinate(end, 0)) - left), 0.8 * height);
    }
}

/* Rows run down the page, from the least y to the greatest. */
static struct scale write_rows(FILE *out, const struct chart *chart)
{
    struct scale rows = {&chart->y, INFINITY, -INFINITY, .step = 1};
    size_t index, at;
    json_t *trace, *point;
    json_array_foreach (chart->traces, index, trace) {
        json_array_foreach (member_at(trace, "points"), at, point) {
            rows.low = fmin(rows.low, coordinate(point, 1));
            rows.high = fmax(rows.high, coordinate(point, 1) + 1);
        }
    }
    double count = fmax(1, rows.high - rows.low), stride = ceil(count / (2 * TICKS));
    for (int label = 0; label * stride < count; label++)
        fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s %.0f</text>", LEFT - 6,
                TOP + (label * stride + 0.5) * (BOTTOM - TOP) / count + 4, chart->y.metric,
                rows.low + label * stride);
    return rows;
}

static void write_trace(FILE *out, const json_t *trace, const struct scale *x,
                        const struct scale *y)
{
    if (style_of(trace) == TRACE_LEVEL)
        fprintf(out, "<path class=\"line level\" d=\"M%d %.1fH%d\"/>", LEFT,
                place(y, coordinate(json_array_get(member_at(trace, "points"), 0), 1)), RIGHT);
    else if (style_of(trace) == TRACE_BARS)
        write_bars(out, trace, x, y);
    else
        write_line(out, trace, x, y);
}

static void write_figure(FILE *out, const struct chart *chart)
{
    size_t index;
    json_t *trace;
    fputs("<figure><figcaption>", out);
    write_escaped(out, chart->title);
    fprintf(out, "</figcaption><svg role=\"img\" viewBox=\"0 0 %d %d\">", WIDTH, HEIGHT);
    struct scale x = fit_scale(chart, 0), y = fit_scale(chart, 1);
    write_ticks(out, &x, false);
    if (style_of(json_array_get(chart->traces, 0)) == TRACE_BARS)
        y = write_rows(out, chart);
    else
        write_ticks(out, &y, true);
    json_array_foreach (chart->traces, index, trace) {
        fprintf(out, "<g class=\"c%.0f\">", number_at(trace, "colour"));
        write_trace(out, trace, &x, &y);
        fputs("</g>", out);
    }
    fputs("</svg><p class=\"legend\">", out);
    json_array_foreach (chart->traces, index, trace) {
        fprintf(out, "<span><i class=\"c%.0f%s\"></i>", number_at(trace, "colour"),
                style_of(trace) == TRACE_LEVEL ? " level" : "");
        write_escaped(out, text_at(trace, "name"));
        fputs("</span>", out);
    }
    fputs("</p></figure>\n", out);
}

void chart_write(FILE *out, struct chart *chart)
{
    bool has_data = false;
    for (size_t index = json_array_size(chart->traces); index-- > 0;) {
        const json_t *trace = json_array_get(chart->traces, index);
        if (!json_array_size(member_at(trace, "points")))
            json_array_remove(chart->traces, index);
        else
            has_data |= style_of(trace) != TRACE_LEVEL;
    }
    if (has_data)
        write_figure(out, chart);
    json_decref(chart->traces);
}
