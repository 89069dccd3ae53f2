/* base/compress.h: zstd over whole buffers. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"

/* Appends one frame, with its size and a checksum. @level 3 is quick, 19 is small. */
void fw_compress(FwBuffer *out, const void *data, size_t size, int level);
/* Appends the content; -EFBIG if it is over @max_bytes, -EBADMSG if it is cut or damaged. */
int fw_decompress(FwBuffer *out, const void *data, size_t size, size_t max_bytes, FwError *err);

/* Appends a gzip stream, for a reader that knows no zstd. @size is under 2 GiB; @level runs from 1 to 9. */
void fw_gzip(FwBuffer *out, const void *data, size_t size, int level);
