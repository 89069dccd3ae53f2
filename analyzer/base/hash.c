#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

uint64_t fw_hash_quick(const void *data, size_t size) {
#if XXH_VERSION_NUMBER >= 800
    return XXH3_64bits(data, size);
#else
    return XXH64(data, size, 0);
#endif
}

uint64_t fw_hash_stable(const void *data, size_t size, uint64_t seed) {
    return XXH64(data, size, seed);
}

void fw_hash_id(const void *data, size_t size, char id[static FW_ID_SIZE]) {
    snprintf(id, FW_ID_SIZE, "%016" PRIx64 "%016" PRIx64, fw_hash_stable(data, size, 1), fw_hash_stable(data, size, 2));
}
