/* base/intern.h: numbers each distinct (bytes, tag) pair 0, 1, 2 ... in order of arrival.
 * With an array beside it, this is the project's hash map. */
#pragma once
#include "base/arena.h"

#define FW_NONE UINT32_MAX

typedef struct {
    const char *text; /* NUL-terminated; stays where it is until the interner is cleared */
    uint32_t size, tag;
} FwInterned;

/* Zeroed means empty. */
typedef struct {
    FwInterned *items;
    size_t count, capacity;
    uint64_t *slots; /* 32 bits of hash, then id + 1; 0 is free */
    size_t n_slots;
    FwArena arena;
} FwInterner;

void fw_interner_clear(FwInterner *interner);
/* The pair is new if the id equals the count before the call. @size must be under 4 GiB. */
uint32_t fw_interner_add(FwInterner *interner, const void *data, size_t size, uint32_t tag);
/* FW_NONE if absent. */
uint32_t fw_interner_find(const FwInterner *interner, const void *data, size_t size, uint32_t tag);

/* About how much memory it holds. */
static inline size_t fw_interner_bytes(const FwInterner *interner) {
    return interner->arena.bytes + interner->count * sizeof(FwInterned) + interner->n_slots * sizeof(uint64_t);
}
