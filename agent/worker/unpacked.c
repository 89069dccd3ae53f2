#include "agent/worker/unpacked.h"

#include "base/memory.h"
#include "formats/source.h"

#include <inttypes.h>
#include <xxhash.h>

enum { MAX_WINDOW_BYTES = 256 << 20 }; /* of zstd: what the readers allow by default */

void fw_unpacked_id(int fd, const FwReadLimits *limits, char id[static FW_ID_SIZE]) {
    const FwReadInput input = { .name = "", .fd = fd };
    FwReadOptions options = { .limits = *limits };
    options.limits.max_held_bytes = limits->max_held_bytes ?: MAX_WINDOW_BYTES;
    FwError err; /* Reading the profile meets the same fault, and reports it. */
    FW_AUTO(fw_source_close) FwSource source = { 0 };
    if (fw_source_open(&source, &input, &options, 0, &err) < 0 || !source.compression)
        return;
    FwStream *content = source.stream;
    if (fw_is_plain_jfr(fw_stream_bytes(content), fw_stream_size(content)))
        return;

    XXH64_state_t *hash = XXH64_createState();
    if (!hash)
        fw_out_of_memory();
    XXH64_reset(hash, 0);
    int r;
    while ((r = fw_stream_peek(content, FW_HEAD_SIZE)) >= 0 && fw_stream_size(content)) {
        XXH64_update(hash, fw_stream_bytes(content), fw_stream_size(content));
        content->start = content->end;
    }
    if (r >= 0)
        snprintf(id, FW_ID_SIZE, "%016" PRIx64 "%016" PRIx64, (uint64_t)XXH64_digest(hash), content->pulled);
    XXH64_freeState(hash);
}
