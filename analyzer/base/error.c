#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fw_error_write(FwError *err, const char *format, ...) {
    if (!err)
        return;
    FwError next; /* An argument may point into the old message. */
    va_list args;
    va_start(args, format);
    vsnprintf(next.message, sizeof(next.message), format, args);
    va_end(args);
    *err = next;
}

void fw_error_prepend(FwError *err, const char *format, ...) {
    if (!err)
        return;
    char prefix[sizeof(err->message) / 2]; /* A long path must leave room for the cause. */
    va_list args;
    va_start(args, format);
    int wanted = vsnprintf(prefix, sizeof(prefix), format, args);
    va_end(args);
    fw_error_write(err, "%s%s%s", prefix, wanted >= (int)sizeof(prefix) ? "...: " : "", err->message);
}
