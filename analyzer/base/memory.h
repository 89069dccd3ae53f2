/* base/memory.h: allocation that never returns NULL.
 * Whatever input can grow has a stated limit that is checked first, so running out of memory ends the process. */
#pragma once
#include "base/macros.h"

#include <stdarg.h>
#include <stdlib.h>

/* @count zeroed items. */
void *fw_alloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *fw_realloc(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
/* Returns @items with room for @wanted of them, doubling *capacity as needed. New items are not zeroed. */
void *fw_grow(void *items, size_t *capacity, size_t wanted, size_t size) __attribute__((returns_nonnull));

#define FW_NEW(type, count) ((type *)fw_alloc((count), sizeof(type)))
#define FW_GROW(items, capacity, wanted) ((items) = fw_grow((items), &(capacity), (wanted), sizeof(*(items))))

/* NULL gives NULL. */
char *fw_strdup(const char *text);
/* Copies exactly @size bytes and adds a NUL. */
char *fw_memdup(const void *data, size_t size) __attribute__((returns_nonnull));
char *fw_format(const char *format, ...) FW_PRINTF(1, 2) __attribute__((returns_nonnull));
char *fw_vformat(const char *format, va_list args) FW_PRINTF(1, 0) __attribute__((returns_nonnull));

void fw_out_of_memory(void) __attribute__((noreturn));

/* For FW_AUTO on any pointer from malloc. */
static inline void fw_freep(void *p) {
    free(*(void **)p);
}
