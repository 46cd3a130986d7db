/* A result as Markdown, for a CI system's summary page. */
#include "../run/result.h"
#include "../values.h"
#include "output.h"
#include "record.h"
#include <ctype.h>
#include <string.h>

static void write_markdown_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\`*_[]<>|#&~$!@", *text))
            fputc('\\', out);
        fputc(iscntrl((unsigned char)*text) ? ' ' : *text, out);
    }
}

static void write_markdown_rows(FILE *out, const json_t *rows)
{
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        fputs(index ? "| " : "\n| | |\n|---|---|\n| ", out);
        write_markdown_text(out, text_of(json_array_get(row, 0)));
        fputs(" | ", out);
        write_markdown_text(out, text_of(json_array_get(row, 1)));
        fputs(" |\n", out);
    }
}

void write_markdown(FILE *out, const json_t *result)
{
    size_t index;
    json_t *item;
    fputs("## ", out);
    write_markdown_text(out, text_at(result, "job"));
    fprintf(out, ": %s, %scomparable\n", record_verdict(result),
            flag_at(result, "comparable") ? "" : "not ");
    json_array_foreach (member_at(result, "reasons"), index, item) {
        fputs(index ? "- " : "\n- ", out);
        write_markdown_text(out, text_of(item));
        fputc('\n', out);
    }
    write_markdown_rows(out, member_at(result, "summary"));
    json_array_foreach (result_jobs(result), index, item) {
        if (json_array_size(result_jobs(result)) > 1) {
            fputs("\n### ", out);
            write_markdown_text(out, text_at(item, "name"));
            fprintf(out, ": %s\n", record_verdict(item));
        }
        write_markdown_rows(out, member_at(item, "summary"));
    }
}
