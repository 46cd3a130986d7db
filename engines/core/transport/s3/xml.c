#ifdef HAVE_CURL
#include "client.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

struct reading {
    XML_Parser parser;
    void (*visit)(void *context, const char *name, const char *text);
    void *context;
    size_t used;
    char text[S3_QUERY_BYTES];
};

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)name;
    (void)attributes;
    ((struct reading *)context)->used = 0;
}

static void on_text(void *context, const char *text, int length)
{
    struct reading *reading = context;
    if (reading->used + (size_t)length >= sizeof reading->text) {
        XML_StopParser(reading->parser, XML_FALSE);
        return;
    }
    memcpy(reading->text + reading->used, text, (size_t)length);
    reading->used += (size_t)length;
}

static void on_end(void *context, const char *name)
{
    struct reading *reading = context;
    reading->text[reading->used] = '\0';
    reading->used = 0;
    reading->visit(reading->context, name, reading->text);
}

bool s3_xml_visit(const char *xml, size_t bytes,
                  void (*visit)(void *context, const char *name, const char *text), void *context)
{
    /* A store that is slow to complete an upload sends blanks first, to keep the line open. */
    size_t blanks = strspn(xml, " \t\r\n");
    struct reading reading = {XML_ParserCreate(NULL), visit, context, .used = 0};
    if (!reading.parser)
        return false;
    XML_SetUserData(reading.parser, &reading);
    XML_SetElementHandler(reading.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reading.parser, on_text);
    bool parsed = bytes <= INT_MAX && XML_Parse(reading.parser, xml + blanks, (int)(bytes - blanks),
                                                XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(reading.parser);
    return parsed;
}

struct search {
    const char *name;
    char *text;
    size_t size;
    bool found;
};

static void take_match(void *context, const char *name, const char *text)
{
    struct search *search = context;
    size_t bytes = strlen(text) + 1;
    if (strcmp(name, search->name) == 0 && (search->found = bytes <= search->size))
        memcpy(search->text, text, bytes);
}

bool s3_xml_find(const char *xml, size_t bytes, const char *name, char *text, size_t size)
{
    struct search search = {name, text, size, false};
    return s3_xml_visit(xml, bytes, take_match, &search) && search.found;
}
#endif
