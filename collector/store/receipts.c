#include "collector/store/receipts.h"

#include "base/hash.h"

#include <string.h>

static FwSqlValue hash(const char *push_id) {
    return fw_sql_int((int64_t)(fw_hash_stable(push_id, strlen(push_id), 0) >> 1));
}

void fw_receipt_add(FwSql *sql, const char *push_id, int64_t time, int64_t arrived) {
    fw_sql_run(sql, "INSERT INTO receipts VALUES (?, ?, ?) ON CONFLICT (time, hash) DO NOTHING", fw_sql_int(time),
               hash(push_id), fw_sql_int(arrived));
}

bool fw_receipt_exists(FwSql *sql, const char *push_id, int64_t time) {
    return fw_sql_number(sql, "SELECT COUNT(*) FROM receipts WHERE time = ? AND hash = ?", fw_sql_int(time),
                         hash(push_id));
}

int64_t fw_receipts_expire(FwSql *sql, int64_t cutoff) {
    /* A profile arrives after its time, so the key bounds the search and no second index is needed. One stamped in
     * the future keeps its receipt until then. */
    return fw_sql_run(sql,
                      "DELETE FROM receipts WHERE (time, hash) IN"
                      " (SELECT time, hash FROM receipts WHERE time < ? AND arrived < ? LIMIT 5000)",
                      fw_sql_int(cutoff), fw_sql_int(cutoff));
}
