#include "collector/fleet/sessions.h"

int fw_session_end(FwDatabase *database, const FwIdentity *who, FwError *err) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_WRITE);
    fw_sql_run(sql, "INSERT INTO ended_sessions (id, expires) VALUES (?, ?) ON CONFLICT (id) DO NOTHING",
               fw_sql_text(who->session), fw_sql_int(who->expires_sec));
    return fw_sql_commit(sql, err);
}

int fw_session_check(FwDatabase *database, FwRole needed, FwIdentity *who, FwError *err) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_READ);
    bool ended = fw_sql_number(sql, "SELECT COUNT(*) FROM ended_sessions WHERE id = ?", fw_sql_text(who->session));
    int r = fw_sql_check(sql, err);
    if (r < 0 || !ended)
        return r;
    *who = (FwIdentity){ .role = FW_ROLE_NONE, .name = "" };
    return needed == FW_ROLE_NONE ? 0 : fw_error_set(err, -ENOKEY, "the session has ended; log in again");
}
