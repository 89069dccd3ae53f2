/* What comes before any reader: gzip, zstd, UTF-16, and telling the formats apart. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(NULL, data, size);
}
