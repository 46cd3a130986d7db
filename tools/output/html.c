/* report.html: one file with no script and nothing to fetch. */
#include "output.h"

#include "../run/analysis.h"
#include "../run/result.h"
#include "../values.h"
#include "metrics.h"
#include "plots.h"
#include "record.h"
#include "text.h"

#include <math.h>
#include <string.h>
#include <time.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<style>\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2430;background:#f4f6f8;max-width:1120px;"
    "margin:0 auto;padding:20px;overflow-wrap:anywhere}\n"
    "header,section{background:#fff;border:1px solid #dde2e8;border-radius:8px;padding:16px 22px;"
    "margin-bottom:16px}\n"
    "header{border-left:8px solid var(--tone)}\n"
    "h1{font-size:26px;margin:0}h2{font-size:19px;margin:0 0 10px}b{color:var(--tone)}\n"
    ".pass{--tone:#1a7f37}.inconclusive{--tone:#9a6700}.fail,.error{--tone:#c62828}\n"
    "small,th,.legend{color:#566272;font-weight:400}ul{margin:8px 0 0;padding-left:20px}\n"
    ".tiles{display:flex;flex-wrap:wrap;gap:10px 36px;margin:12px 0 4px}\n"
    ".tiles strong{display:block;font-size:26px;line-height:1.2}\n"
    "table{border-collapse:collapse;width:100%;margin:10px 0;font-size:14px}\n"
    "th,td{text-align:left;vertical-align:top;padding:4px 16px 4px 0;border-top:1px solid #edf0f3;"
    "white-space:pre-wrap}th{width:190px}\n"
    ".plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(320px,100%),1fr));"
    "gap:8px 28px}\n"
    "figure{margin:8px 0;break-inside:avoid}figcaption{font-weight:600;font-size:14px}\n"
    "svg text{font-size:12px;fill:#566272}.grid{stroke:#e4e8ed}\n"
    "g{fill:currentColor}.line{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round}"
    "\n"
    ".level{stroke-dasharray:6 4}.legend{margin:0;font-size:13px}\n"
    ".legend span{margin-right:14px;display:inline-block}\n"
    "i{display:inline-block;width:18px;margin:0 5px 3px 0;border-top:3px solid}\n"
    "i.level{border-top-style:dotted}summary{cursor:pointer;color:#566272}\n"
    ".bar{height:9px;margin:2px 0;background:currentColor;min-width:1px}\n"
    ".c0{color:#0072b2}.c1{color:#d55e00}.c2{color:#009e73}.c3{color:#b05fa0}.c4{color:#e69f00}"
    ".c5{color:#56b4e9}.c6{color:#555}.c7{color:#8c564b}\n</style>\n";

static void write_element(FILE *out, const char *tag, const char *text)
{
    fprintf(out, "<%s>", tag);
    write_escaped(out, text);
    fprintf(out, "</%s>", tag);
}

static void write_row(FILE *out, const char *label, const char *text)
{
    fputs("<tr>", out);
    write_element(out, "th", label);
    write_element(out, "td", text);
    fputs("</tr>\n", out);
}

static void write_summary(FILE *out, const json_t *rows)
{
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        fputs(index ? "" : "<table>", out);
        write_row(out, text_of(json_array_get(row, 0)), text_of(json_array_get(row, 1)));
    }
    fputs(index ? "</table>\n" : "", out);
}

/* An object's texts, numbers, flags and lists of texts. */
static void write_facts(FILE *out, const json_t *facts)
{
    const char *key;
    size_t index;
    json_t *value, *item;
    json_object_foreach ((json_t *)facts, key, value) {
        char list[1024] = "";
        json_array_foreach (value, index, item)
            text_append_item(list, sizeof list, text_of(item));
        if (json_is_number(value))
            write_row(out, metric_title(key).text, show_metric(key, json_number_value(value)).text);
        else if (json_is_boolean(value))
            write_row(out, metric_title(key).text, json_is_true(value) ? "yes" : "no");
        else if (*text_of(value) || *list)
            write_row(out, starts_with(key, "ai_") ? key : metric_title(key).text,
                      *list ? list : text_of(value));
    }
}

static void write_tile(FILE *out, const char *title, const char *figure)
{
    fputs("<div>", out);
    write_element(out, "strong", figure);
    write_element(out, "small", title);
    fputs("</div>", out);
}

static void write_headlines(FILE *out, const json_t *job)
{
    size_t index;
    json_t *headline;
    json_array_foreach (member_at(job, "headline"), index, headline) {
        const char *metric = text_at(headline, "metric");
        struct title title = metric_title(metric);
        if (member_at(job, "repeat"))
            text_append(title.text, sizeof title.text, ", mean");
        write_tile(out, title.text, show_metric(metric, metric_of(job, metric)).text);
    }
}

static void write_search_answer(FILE *out, const json_t *search)
{
    char title[64];
    double best = number_at(search, "best");
    snprintf(title, sizeof title, "%s%s",
             text_is(search, "option", "ai_accelerators") ? "accelerators" : "arrivals per second",
             !(best > 0)                  ? ""
             : flag_at(search, "bounded") ? " at most"
                                          : " or more");
    if (search)
        write_tile(out, title, best > 0 ? show_metric("count", best).text : "none");
}

static void write_verdict(FILE *out, const json_t *result)
{
    size_t index;
    json_t *item;
    const json_t *first = json_array_get(result_jobs(result), 0);
    char when[64] = "";
    struct tm utc;
    time_t started = (time_t)fmin(fmax(number_at(first, "started_at"), 0), 1e11);
    if (started)
        strftime(when, sizeof when, "%Y-%m-%d %H:%M UTC, ", gmtime_r(&started, &utc));
    fprintf(out, "<header class=\"%s\"><h1>", status_names[record_status(result)]);
    write_escaped(out, text_at(result, "job"));
    fprintf(out,
            ": <b>%s</b></h1><small>%s; %sfio-ai " FIO_AI_VERSION "</small>\n<div class=\"tiles\">",
            record_verdict(result), flag_at(result, "comparable") ? "Comparable" : "Not comparable",
            when);
    write_search_answer(out, member_at(result, "search"));
    if (json_array_size(result_jobs(result)) == 1)
        write_headlines(out, first);
    fputs("</div><ul>", out);
    json_array_foreach (member_at(result, "reasons"), index, item)
        write_element(out, "li", text_of(item));
    json_array_foreach (result_jobs(result), index, item) {
        json_t *line =
            json_format("%s was limited by %s", text_at(item, "name"), text_at(item, "limit.text"));
        if (member_at(item, "limit"))
            write_element(out, "li", text_of(line));
        json_decref(line);
    }
    fputs("</ul></header>\n", out);
}

static void write_tenant(FILE *out, const json_t *job)
{
    const char *metric = text_at(json_array_get(member_at(job, "headline"), 0), "metric");
    const json_t *isolation = json_array_get(member_at(job, "isolation"), 0);
    double together = metric_of(job, metric), alone = number_at(isolation, "alone");
    fprintf(out, "<tr class=\"%s\">", status_names[record_status(job)]);
    write_element(out, "th", text_at(job, "name"));
    fprintf(out, "<td><b>%s</b></td>", record_verdict(job));
    write_element(out, "td", metric_title(metric).text);
    write_element(out, "td", *metric ? show_metric(metric, together).text : "");
    if (fmax(alone, together) > 0 && isfinite(alone + together))
        fprintf(out,
                "<td>alone %s</td><td>%s</td><td width=\"25%%\"><div class=\"bar c0\" "
                "title=\"together\" style=\"width:%.1f%%\"></div><div class=\"bar c6\" "
                "title=\"alone\" style=\"width:%.1f%%\"></div></td>",
                show_metric(metric, alone).text,
                show_change(number_at(isolation, "slowdown_percent")).text,
                100 * together / fmax(alone, together), 100 * alone / fmax(alone, together));
    fputs("</tr>\n", out);
}

static void write_overview(FILE *out, const json_t *result)
{
    size_t index;
    json_t *job;
    bool several = json_array_size(result_jobs(result)) > 1;
    if (!several && !json_array_size(member_at(result, "summary")))
        return;
    fputs("<section><h2>In all</h2>", out);
    write_summary(out, member_at(result, "summary"));
    if (several) {
        fputs("<table>", out);
        json_array_foreach (result_jobs(result), index, job)
            write_tenant(out, job);
        fputs("</table>", out);
    }
    fputs("<div class=\"plots\">", out);
    plot_search(out, result);
    if (several)
        plot_tenants(out, result);
    fputs("</div></section>\n", out);
}

static void write_job(FILE *out, const json_t *job, bool one_of_several)
{
    fprintf(out, "<section class=\"%s\"><h2>", status_names[record_status(job)]);
    write_escaped(out, text_at(job, "name"));
    fprintf(out, ": <b>%s</b> ", record_verdict(job));
    write_element(out, "small", text_at(job, "engine"));
    fputs("</h2>", out);
    if (one_of_several) {
        fputs("<div class=\"tiles\">", out);
        write_headlines(out, job);
        fputs("</div>", out);
    }
    fputs("<div class=\"plots\">\n", out);
    plot_job(out, job);
    fputs("</div>", out);
    write_summary(out, member_at(job, "summary"));
    fputs("<details><summary>Plan, setup and options</summary>", out);
    write_summary(out, member_at(job, "plan.summary"));
    fputs("<table>", out);
    write_facts(out, member_at(job, "setup"));
    write_facts(out, member_at(job, "setup.options"));
    fputs("</table></details></section>\n", out);
}

static void write_system(FILE *out, const json_t *system)
{
    size_t index;
    json_t *storage, *machine = json_copy((json_t *)system);
    json_object_del(machine, "storage");
    fputs("<section><h2>System</h2><table>", out);
    write_facts(out, machine);
    json_array_foreach (member_at(system, "storage"), index, storage)
        write_facts(out, storage);
    fputs("</table></section>\n", out);
    json_decref(machine);
}

void write_html(FILE *out, const json_t *result)
{
    size_t index;
    json_t *job;
    fputs(head, out);
    write_element(out, "title", text_at(result, "job"));
    fputs("</head><body>\n", out);
    write_verdict(out, result);
    write_overview(out, result);
    json_array_foreach (result_jobs(result), index, job)
        write_job(out, job, json_array_size(result_jobs(result)) > 1);
    if (json_object_size(member_at(result, "system")))
        write_system(out, member_at(result, "system"));
    fputs("</body></html>\n", out);
}
