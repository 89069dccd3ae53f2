/* collector/tracking/tables.c: the tables, and what the passing of time does to them. Times are seconds. */
#include "collector/tracking/tracking.h"

enum { KEEP_RUNS_SEC = 90 * 86400, KEEP_TRACKERS_SEC = 7 * 86400, LOST_AFTER_SEC = 600 };

static const char *const steps[] = {
    "CREATE TABLE trackers (host TEXT PRIMARY KEY, seen INTEGER NOT NULL, silent_at INTEGER NOT NULL,"
    " directories TEXT NOT NULL, max_duration INTEGER NOT NULL, wanted_until INTEGER NOT NULL DEFAULT 0,"
    " listed INTEGER NOT NULL DEFAULT 0, processes TEXT NOT NULL DEFAULT '[]');"
    "CREATE TABLE tracking_runs (id TEXT PRIMARY KEY, number INTEGER NOT NULL, host TEXT NOT NULL,"
    " pid INTEGER NOT NULL, pid_start INTEGER NOT NULL, events INTEGER NOT NULL, duration INTEGER NOT NULL,"
    " directory TEXT NOT NULL, process TEXT NOT NULL, asked_by TEXT NOT NULL, state TEXT NOT NULL,"
    " requested INTEGER NOT NULL, expires INTEGER NOT NULL, started INTEGER NOT NULL DEFAULT 0,"
    " ended INTEGER NOT NULL DEFAULT 0, stopped_by TEXT, tool TEXT NOT NULL DEFAULT '',"
    " reason TEXT NOT NULL DEFAULT '', note TEXT NOT NULL DEFAULT '', windows INTEGER NOT NULL DEFAULT 0,"
    " taken INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX tracking_runs_by_end ON tracking_runs (ended, host)",
};

const FwSqlSchema fw_tracking_schema = { "tracking", steps, FW_COUNT(steps) };

#define EXPIRED "ended = 0 AND taken = 0 AND expires <= ?"
#define LOST "ended = 0 AND taken = 1 AND host NOT IN (SELECT host FROM trackers WHERE silent_at > ?)"

/* Most calls find nothing to do, and then write nothing. */
static int is_due(FwDatabase *database, int64_t now_sec, FwError *err) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_READ);
    int64_t count =
        fw_sql_number(sql, "SELECT COUNT(*) FROM tracking_runs WHERE " EXPIRED, fw_sql_int(now_sec)) +
        fw_sql_number(sql, "SELECT COUNT(*) FROM tracking_runs WHERE " LOST, fw_sql_int(now_sec - LOST_AFTER_SEC)) +
        fw_sql_number(sql, "SELECT COUNT(*) FROM tracking_runs WHERE ended > 0 AND ended < ?",
                      fw_sql_int(now_sec - KEEP_RUNS_SEC)) +
        fw_sql_number(sql, "SELECT COUNT(*) FROM trackers WHERE seen < ?", fw_sql_int(now_sec - KEEP_TRACKERS_SEC));
    int r = fw_sql_check(sql, err);
    return r < 0 ? r : count > 0;
}

int fw_tracking_sweep(FwDatabase *database, int64_t now_sec, FwError *err) {
    int r = is_due(database, now_sec, err);
    if (r <= 0)
        return r;
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_WRITE);
    fw_sql_lock(sql, "tracking");
    fw_sql_run(sql, "UPDATE tracking_runs SET state = 'failed', ended = ?, reason = ? WHERE " EXPIRED,
               fw_sql_int(now_sec), fw_sql_text("the request expired before the host's tracker took it"),
               fw_sql_int(now_sec));
    fw_sql_run(sql, "UPDATE tracking_runs SET state = 'failed', ended = ?, reason = ? WHERE " LOST, fw_sql_int(now_sec),
               fw_sql_text("the host's tracker has stopped calling; profiling ends there at the deadline"),
               fw_sql_int(now_sec - LOST_AFTER_SEC));
    fw_sql_run(sql, "DELETE FROM tracking_runs WHERE ended > 0 AND ended < ?", fw_sql_int(now_sec - KEEP_RUNS_SEC));
    fw_sql_run(sql, "DELETE FROM trackers WHERE seen < ?", fw_sql_int(now_sec - KEEP_TRACKERS_SEC));
    return fw_sql_commit(sql, err);
}
