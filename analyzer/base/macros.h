/* base/macros.h: scope-based cleanup and other small helpers that every layer uses. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The exit statuses of all three programs. */
enum { FW_EXIT_OK = 0, FW_EXIT_FAILED = 1, FW_EXIT_USAGE = 2, FW_EXIT_LIMIT = 3 };

#define FW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FW_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Both evaluate an argument twice. */
#define FW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FW_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define FW_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Calls @fn with the variable's address when it leaves scope. Initialise the variable, and do not jump past it. */
#define FW_AUTO(fn) __attribute__((cleanup(fn), unused))

/* Moves a pointer out of an FW_AUTO variable. */
#define FW_TAKE(p)                                                                                                     \
    __extension__({                                                                                                    \
        __typeof__(p) taken_ = (p);                                                                                    \
        (p) = NULL;                                                                                                    \
        taken_;                                                                                                        \
    })

/* Defines FREEp for FW_AUTO, from a destructor that accepts NULL. */
#define FW_DEFINE_FREEP(type, free_fn)                                                                                 \
    static inline void free_fn##p(type **p) { /* NOLINT(bugprone-macro-parentheses) */                                 \
        free_fn(*p);                                                                                                   \
    }
