/* The stored form, which a collector takes from the network. Its checksum would stop nearly every change, so the input
 * is also read as the packed form inside it, and as collapsed text to be packed and then damaged. */
#include "fuzz.h"

#include "model/stored.h"

static const FwStoredLimits limits = { 1 << 20, 20000 };

static void check_packed(const void *data, size_t size) {
    FW_AUTO(fw_profile_freep) FwProfile *profile = NULL;
    if (fw_stored_unpack(data, size, &limits, &profile, NULL) < 0)
        return;
    check_tree(profile);
    FW_AUTO(fw_buffer_clear) FwBuffer first = { 0 };
    FW_AUTO(fw_buffer_clear) FwBuffer second = { 0 };
    FW_AUTO(fw_profile_freep) FwProfile *again = NULL;
    fw_stored_pack(profile, &first);
    REQUIRE(fw_stored_unpack(first.data, first.size, NULL, &again, NULL) == 0 && again->total == profile->total);
    fw_stored_pack(again, &second);
    REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    check_outputs(profile, size);
}

static void check_damaged(const uint8_t *data, size_t size) {
    FW_AUTO(fw_profile_freep) FwProfile *profile = NULL;
    FwReadInput input = { .name = "input", .data = data, .size = size };
    if (!size || fw_read(&input, &(FwReadOptions){ .limits = fuzz_limits }, &profile, NULL, NULL) < 0)
        return;
    FW_AUTO(fw_buffer_clear) FwBuffer packed = { 0 };
    fw_stored_pack(profile, &packed);
    uint64_t hash = fw_hash_stable(data, size, 0);
    packed.data[(hash >> 8) % packed.size] = (char)hash;
    check_packed(packed.data, packed.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FW_AUTO(fw_profile_freep) FwProfile *profile = NULL;
    if (fw_stored_read(data, size, &limits, &profile, NULL) == 0)
        check_tree(profile);
    check_packed(data, size);
    check_damaged(data, size);
    return 0;
}
