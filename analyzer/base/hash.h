/* base/hash.h: xxHash for tables and for identities. None of it resists forgery. */
#pragma once
#include "base/macros.h"

/* For tables in memory only: the value may differ between builds. */
uint64_t fw_hash_quick(const void *data, size_t size);
/* XXH64: the same everywhere and in every release, so it may be stored. */
uint64_t fw_hash_stable(const void *data, size_t size, uint64_t seed);

#define FW_ID_SIZE 33

/* A stable identity of 32 hexadecimal digits. */
void fw_hash_id(const void *data, size_t size, char id[static FW_ID_SIZE]);
