/* base/error.h: a failure is a negative errno plus a message, to which each layer adds what it knows.
 * Libraries return errors; one caller prints them. @err may be NULL. */
#pragma once
#include "base/macros.h"

#include <errno.h>

typedef struct {
    char message[1024];
} FwError;

void fw_error_write(FwError *err, const char *format, ...) FW_PRINTF(2, 3);
void fw_error_prepend(FwError *err, const char *format, ...) FW_PRINTF(2, 3);

/* Both yield @code, which is evaluated first, so `return fw_error_set(err, -errno, "%s: %m", path)` is right.
 * They are macros so that the compiler and the linter see that the result is the failure. */
#define fw_error_set(err, code, ...)                                                                                   \
    __extension__({                                                                                                    \
        int set_code_ = (code);                                                                                        \
        fw_error_write((err), __VA_ARGS__);                                                                            \
        set_code_;                                                                                                     \
    })
#define fw_error_prefix(err, code, ...)                                                                                \
    __extension__({                                                                                                    \
        int prefix_code_ = (code);                                                                                     \
        fw_error_prepend((err), __VA_ARGS__);                                                                          \
        prefix_code_;                                                                                                  \
    })
