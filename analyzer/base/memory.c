#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void fw_out_of_memory(void) {
    fputs("flamewatch: out of memory\n", stderr);
    _exit(FW_EXIT_FAILED);
}

void *fw_alloc(size_t count, size_t size) {
    void *items = calloc(FW_MAX(count, 1), FW_MAX(size, 1));
    if (!items)
        fw_out_of_memory();
    return items;
}

void *fw_realloc(void *items, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        fw_out_of_memory();
    items = realloc(items, FW_MAX(bytes, 1));
    if (!items)
        fw_out_of_memory();
    return items;
}

void *fw_grow(void *items, size_t *capacity, size_t wanted, size_t size) {
    if (items && wanted <= *capacity)
        return items;
    *capacity = FW_MAX(FW_MAX(wanted, *capacity * 2), 16);
    return fw_realloc(items, *capacity, size);
}

char *fw_strdup(const char *text) {
    return text ? fw_memdup(text, strlen(text)) : NULL;
}

char *fw_memdup(const void *data, size_t size) {
    char *copy = fw_realloc(NULL, size + 1, 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *fw_vformat(const char *format, va_list args) {
    char *text;
    if (vasprintf(&text, format, args) < 0)
        fw_out_of_memory();
    return text;
}

char *fw_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = fw_vformat(format, args);
    va_end(args);
    return text;
}
