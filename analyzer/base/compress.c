#include "base/compress.h"

#include "base/memory.h"
#include "base/text.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

FW_DEFINE_FREEP(ZSTD_CCtx, ZSTD_freeCCtx)
FW_DEFINE_FREEP(ZSTD_DCtx, ZSTD_freeDCtx)

void fw_compress(FwBuffer *out, const void *data, size_t size, int level) {
    FW_AUTO(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        fw_out_of_memory();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t room = ZSTD_compressBound(size);
    size_t packed = ZSTD_compress2(context, fw_buffer_reserve(out, room), room, data, size);
    if (ZSTD_isError(packed))
        fw_out_of_memory(); /* With room for the worst case, nothing else can fail. */
    fw_buffer_commit(out, packed);
}

static int too_large(size_t max_bytes, FwError *err) {
    char limit[FW_NUMBER_SIZE];
    return fw_error_set(err, -EFBIG, "unpacks to more than the limit of %s", fw_format_size(max_bytes, limit));
}

int fw_decompress(FwBuffer *out, const void *data, size_t size, size_t max_bytes, FwError *err) {
    unsigned long long declared = ZSTD_getFrameContentSize(data, size);
    if (declared == ZSTD_CONTENTSIZE_ERROR)
        return fw_error_set(err, -EBADMSG, "not zstd data");
    if (declared != ZSTD_CONTENTSIZE_UNKNOWN && declared > max_bytes)
        return too_large(max_bytes, err);
    FW_AUTO(ZSTD_freeDCtxp) ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        fw_out_of_memory();

    /* With room for all of it, zstd decodes in one pass and needs no window of its own. */
    size_t start = out->size, step = declared == ZSTD_CONTENTSIZE_UNKNOWN ? ZSTD_DStreamOutSize() : declared + 1;
    for (ZSTD_inBuffer in = { data, size, 0 };; step = ZSTD_DStreamOutSize()) {
        ZSTD_outBuffer room = { fw_buffer_reserve(out, step), step, 0 };
        size_t pending = ZSTD_decompressStream(context, &room, &in);
        fw_buffer_commit(out, room.pos);
        if (ZSTD_isError(pending))
            return fw_error_set(err, -EBADMSG, "damaged zstd data: %s", ZSTD_getErrorName(pending));
        if (out->size - start > max_bytes)
            return too_large(max_bytes, err);
        if (in.pos == in.size && !pending)
            return 0;
        if (in.pos == in.size && room.pos < room.size)
            return fw_error_set(err, -EBADMSG, "the zstd data is cut short");
    }
}

void fw_gzip(FwBuffer *out, const void *data, size_t size, int level) {
    enum { GZIP_HEADER = 16 };
    z_stream stream = { .next_in = data, .avail_in = (uInt)size };
    if (deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + GZIP_HEADER, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        fw_out_of_memory();
    stream.avail_out = (uInt)deflateBound(&stream, size);
    stream.next_out = (Bytef *)fw_buffer_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    fw_buffer_commit(out, stream.total_out);
    deflateEnd(&stream);
}
