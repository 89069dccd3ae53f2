#include "base/arena.h"

#include "base/memory.h"

#include <string.h>

enum { SMALLEST_BLOCK = 1024, LARGEST_BLOCK = 256 * 1024 };

struct FwArenaBlock {
    FwArenaBlock *older;
    size_t size;
    char data[];
};

void fw_arena_clear(FwArena *arena) {
    while (arena->block) {
        FwArenaBlock *older = arena->block->older;
        free(arena->block);
        arena->block = older;
    }
    *arena = (FwArena){ 0 };
}

static char *take(FwArena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (!arena->block || size > arena->block->size - arena->used) {
        size_t usual = FW_MIN(arena->bytes + SMALLEST_BLOCK, LARGEST_BLOCK), room = FW_MAX(size, usual);
        FwArenaBlock *block = fw_realloc(NULL, 1, sizeof(*block) + room);
        block->older = arena->block;
        block->size = room;
        arena->block = block;
        arena->used = 0;
    }
    arena->used += size;
    arena->bytes += size;
    return arena->block->data + arena->used - size;
}

void *fw_arena_alloc(FwArena *arena, size_t size) {
    return memset(take(arena, size), 0, size);
}

char *fw_arena_copy(FwArena *arena, const void *data, size_t size) {
    char *copy = take(arena, size + 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}
