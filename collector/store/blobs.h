/* collector/store/blobs.h: the bulk data, in the table `blobs` or in ClickHouse.
 *
 * A blob never changes, and counts only while an SQL row names it. So it can be written to ClickHouse before the
 * commit, as often as it takes: what a failed push leaves there is never read, and is swept up later. */
#pragma once

#include "collector/store/internal.h"

/* Blobs that expire together, which ClickHouse keeps in one partition: a period of writing, times 4, plus a class. */
enum { FW_SHELF_PROFILES, FW_SHELF_MINUTES, FW_SHELF_HOURS, FW_SHELF_DAYS, FW_SHELF_CLASSES };

int64_t fw_shelf(int level, int64_t written);
/* The length of its period, which starts at shelf / FW_SHELF_CLASSES times that. */
int64_t fw_shelf_sec(int64_t shelf);

typedef struct {
    int64_t id, shelf;
    FwSlice data;
    FwSlice functions; /* for ClickHouse to compute on; may be empty */
} FwBlob;

/* A writer calls both: the first before its transaction, and the second inside it. */
int fw_blobs_send(FwStore *store, const FwBlob *blobs, size_t count, FwError *err);
void fw_blobs_insert(FwStore *store, FwSql *sql, const FwBlob *blobs, size_t count);
/* Deletes the blobs from @first to @last. ClickHouse's wait for the sweep. */
void fw_blobs_delete(FwStore *store, FwSql *sql, int64_t first, int64_t last);

typedef struct {
    int64_t id;
    size_t size; /* a guess */
    const void *owner;
} FwBlobRequest;

typedef int FwBlobVisit(const FwBlobRequest *request, FwSlice data, void *context, FwError *err);

/* Sorts @requests by id and visits each in that order, holding a few megabytes at a time. A missing one is an error. */
int fw_blobs_read(FwStore *store, FwSql *sql, FwBlobRequest *requests, size_t count, FwBlobVisit *visit, void *context,
                  FwError *err);
