#include "fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct fault *fault_set(struct fault *fault, enum fault_kind kind, int error_number,
                        const char *format, ...)
{
    if (fault->kind != FAULT_NONE)
        return fault;
    fault->kind = kind;
    fault->error_number = error_number;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
    return fault;
}

struct fault *fault_from_errno(struct fault *fault, const char *action, const char *path)
{
    int number = errno;
    return fault_set(fault, FAULT_IO, number, "cannot %s %s: %s", action, path, strerror(number));
}
