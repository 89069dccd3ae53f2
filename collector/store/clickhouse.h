/* collector/store/clickhouse.h: blobs on a sharded ClickHouse cluster, over HTTP, and sums computed there.
 *
 * A row is a blob with its functions' weights as arrays. Every read checks that it met each row that it asked for, so
 * a shard that is down or has lost data gives -EAGAIN and never a smaller answer. Every call is thread-safe. */
#pragma once

#include "collector/store/blobs.h"
#include "collector/store/items.h"

int fw_clickhouse_check_settings(const FwStoreSettings *settings, FwError *err);
/* NULL if the settings name no server. */
FwClickHouse *fw_clickhouse_new(const FwStoreSettings *settings);
void fw_clickhouse_free(FwClickHouse *clickhouse);
/* Names the table, and makes it on each server that lacks it. Call it before the rest. */
int fw_clickhouse_attach(FwClickHouse *clickhouse, const char *table, FwError *err);

/* Returns once the shards have the rows. Safe to repeat. */
int fw_clickhouse_insert(FwClickHouse *clickhouse, const FwBlob *blobs, size_t count, FwError *err);

typedef int FwClickHouseBlob(int64_t id, FwSlice data, void *context, FwError *err);
/* Visits those of @ids that exist, in order of id. */
int fw_clickhouse_read(FwClickHouse *clickhouse, const int64_t *ids, size_t count, FwClickHouseBlob *visit,
                       void *context, FwError *err);

/* Adds the functions of @items, whose books must be loaded, to @sum. */
int fw_clickhouse_sum(FwClickHouse *clickhouse, FwLexicon *lexicon, const FwItems *items, bool with_totals,
                      FwWeights *sum, FwError *err);

typedef void FwClickHouseWeight(uint32_t group, uint32_t word, FwWeight weight, void *context);
/* Gives the weight of each of the words of @wanted in each group of @items, perhaps in several parts. */
int fw_clickhouse_history(FwClickHouse *clickhouse, FwLexicon *lexicon, const FwItems *items, const FwWeights *wanted,
                          FwClickHouseWeight *visit, void *context, FwError *err);

/* Appends, as int64_t, the blobs of @shelf that rows still name. It may stop after @limit. */
typedef int FwLiveBlobs(int64_t shelf, size_t limit, FwBuffer *ids, void *context, FwError *err);
/* Drops the shelves that are no longer needed, and thins out those that mostly are not. */
int fw_clickhouse_sweep(FwClickHouse *clickhouse, int64_t now, FwLiveBlobs *find, void *context, FwError *err);
