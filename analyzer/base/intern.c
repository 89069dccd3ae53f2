#include "base/intern.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

void fw_interner_clear(FwInterner *interner) {
    free(interner->items);
    free(interner->slots);
    fw_arena_clear(&interner->arena);
    *interner = (FwInterner){ 0 };
}

static uint32_t hash_of(const void *data, size_t size, uint32_t tag) {
    return (uint32_t)fw_hash_quick(data, size) + tag * 0x9e3779b1U;
}

/* The pair's slot, or the free one where it belongs. */
static uint64_t *slot_of(const FwInterner *interner, uint32_t hash, const void *data, size_t size, uint32_t tag) {
    for (size_t i = hash;; i++) {
        uint64_t *slot = &interner->slots[i & (interner->n_slots - 1)];
        if (!*slot)
            return slot;
        if (*slot >> 32 != hash)
            continue;
        const FwInterned *item = &interner->items[(uint32_t)*slot - 1];
        if (item->size == size && item->tag == tag && (!size || memcmp(item->text, data, size) == 0))
            return slot;
    }
}

static void grow_slots(FwInterner *interner) {
    size_t n_slots = FW_MAX(interner->n_slots * 2, 64);
    uint64_t *slots = FW_NEW(uint64_t, n_slots);
    for (size_t old = 0; old < interner->n_slots; old++) {
        if (!interner->slots[old])
            continue;
        size_t i = interner->slots[old] >> 32;
        while (slots[i & (n_slots - 1)])
            i++;
        slots[i & (n_slots - 1)] = interner->slots[old];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->n_slots = n_slots;
}

uint32_t fw_interner_add(FwInterner *interner, const void *data, size_t size, uint32_t tag) {
    if (interner->count * 2 >= interner->n_slots)
        grow_slots(interner);
    uint32_t hash = hash_of(data, size, tag);
    uint64_t *slot = slot_of(interner, hash, data, size, tag);
    if (!*slot) {
        FW_GROW(interner->items, interner->capacity, interner->count + 1);
        interner->items[interner->count++] =
            (FwInterned){ fw_arena_copy(&interner->arena, data, size), (uint32_t)size, tag };
        *slot = (uint64_t)hash << 32 | interner->count;
    }
    return (uint32_t)*slot - 1;
}

uint32_t fw_interner_find(const FwInterner *interner, const void *data, size_t size, uint32_t tag) {
    if (!interner->count)
        return FW_NONE;
    return (uint32_t)*slot_of(interner, hash_of(data, size, tag), data, size, tag) - 1;
}
