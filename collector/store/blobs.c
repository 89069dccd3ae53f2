#include "collector/store/blobs.h"

#include "base/memory.h"
#include "collector/store/clickhouse.h"
#include "collector/store/series.h"

enum { CHUNK_BLOBS = 1000, CHUNK_BYTES = 8 << 20 };

int64_t fw_shelf_sec(int64_t shelf) {
    return fw_level_sec[shelf % FW_SHELF_CLASSES >= FW_SHELF_HOURS ? FW_LEVEL_DAY : FW_LEVEL_HOUR];
}

int64_t fw_shelf(int level, int64_t written) {
    int64_t kind = level == FW_LEVEL_PROFILE ? FW_SHELF_PROFILES
                   : level == FW_LEVEL_HOUR  ? FW_SHELF_HOURS
                   : level == FW_LEVEL_DAY   ? FW_SHELF_DAYS
                                             : FW_SHELF_MINUTES;
    return written / fw_shelf_sec(kind) * FW_SHELF_CLASSES + kind;
}

int fw_blobs_send(FwStore *store, const FwBlob *blobs, size_t count, FwError *err) {
    return store->clickhouse && count ? fw_clickhouse_insert(store->clickhouse, blobs, count, err) : 0;
}

void fw_blobs_insert(FwStore *store, FwSql *sql, const FwBlob *blobs, size_t count) {
    for (size_t i = 0; i < count && !store->clickhouse; i++)
        fw_sql_run(sql, "INSERT INTO blobs VALUES (?, ?)", fw_sql_int(blobs[i].id),
                   fw_sql_blob(blobs[i].data.data, blobs[i].data.size));
}

void fw_blobs_delete(FwStore *store, FwSql *sql, int64_t first, int64_t last) {
    if (!store->clickhouse)
        fw_sql_run(sql, "DELETE FROM blobs WHERE id BETWEEN ? AND ?", fw_sql_int(first), fw_sql_int(last));
}

static int missing(FwError *err) {
    return fw_error_set(err, -EAGAIN, "some stored profiles cannot be found, so the answer would be incomplete");
}

typedef struct {
    const FwBlobRequest *requests;
    int64_t ids[CHUNK_BLOBS];
    size_t count, done;
    FwBlobVisit *visit;
    void *context;
} Chunk;

static int take(int64_t id, FwSlice data, void *context, FwError *err) {
    Chunk *chunk = context;
    if (chunk->done == chunk->count || chunk->ids[chunk->done] != id)
        return missing(err);
    return chunk->visit(&chunk->requests[chunk->done++], data, chunk->context, err);
}

static int read_from_sql(FwSql *sql, Chunk *chunk, FwError *err) {
    FW_AUTO(fw_statement_clear) FwStatement statement = { 0 };
    fw_buffer_add_text(&statement.text, "SELECT id, data FROM blobs WHERE id IN ");
    fw_statement_add_ids(&statement, chunk->ids, chunk->count);
    fw_buffer_add_text(&statement.text, " ORDER BY id");
    for (FwRows *rows = fw_statement_query(sql, &statement); fw_rows_next(rows);) {
        FwSlice data;
        data.data = fw_rows_blob(rows, 1, &data.size);
        int r = take(fw_rows_int(rows, 0), data, chunk, err);
        if (r < 0)
            return r;
    }
    return fw_sql_check(sql, err);
}

static int by_id(const void *a, const void *b) {
    return FW_COMPARE(((const FwBlobRequest *)a)->id, ((const FwBlobRequest *)b)->id);
}

int fw_blobs_read(FwStore *store, FwSql *sql, FwBlobRequest *requests, size_t count, FwBlobVisit *visit, void *context,
                  FwError *err) {
    int r = fw_sql_check(sql, err);
    qsort(requests, count, sizeof(*requests), by_id);
    for (size_t at = 0; at < count && r == 0;) {
        Chunk chunk = { .requests = requests + at, .visit = visit, .context = context };
        for (size_t bytes = 0; at < count && chunk.count < CHUNK_BLOBS && bytes < CHUNK_BYTES; at++) {
            chunk.ids[chunk.count++] = requests[at].id;
            bytes += requests[at].size;
        }
        r = store->clickhouse ? fw_clickhouse_read(store->clickhouse, chunk.ids, chunk.count, take, &chunk, err)
                              : read_from_sql(sql, &chunk, err);
        if (r == 0 && chunk.done < chunk.count)
            r = missing(err);
    }
    return r;
}
