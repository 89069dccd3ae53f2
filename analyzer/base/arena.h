/* base/arena.h: many small allocations that never move and are freed together. */
#pragma once
#include "base/macros.h"

typedef struct FwArenaBlock FwArenaBlock;

/* Zeroed means empty. */
typedef struct {
    FwArenaBlock *block;
    size_t used;  /* of the newest block */
    size_t bytes; /* handed out in all */
} FwArena;

void fw_arena_clear(FwArena *arena);
/* Zeroed, and aligned to 8 bytes. */
void *fw_arena_alloc(FwArena *arena, size_t size) __attribute__((returns_nonnull));
/* Copies @size bytes and adds a NUL. */
char *fw_arena_copy(FwArena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
