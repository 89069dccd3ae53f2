#include "collector/fleet/marks.h"

#include "base/memory.h"
#include "base/text.h"
#include "collector/fleet/rows.h"

#define MARKS "marks JOIN incidents ON incidents.id = marks.incident"
#define SELECT_MARKS "SELECT marks.incident, author, marks.reason, made, expires, summary FROM " MARKS

enum { INCIDENT, AUTHOR, REASON, MADE, EXPIRES, SUMMARY };

static const char *const kind_names[] = { "acknowledged", "silenced" };

/* The marks in force, the longest-lasting last. */
static FwRows *in_force(FwSql *sql, FwMarkKind kind, int64_t now_sec) {
    return fw_sql_query(sql, SELECT_MARKS " WHERE kind = ? AND expires > ? ORDER BY expires",
                        fw_sql_text(kind_names[kind]), fw_sql_int(now_sec));
}

static bool covers(FwRows *rows, const FwIncident *incident, FwMarkKind kind) {
    if (fw_text_equal(fw_rows_text(rows, INCIDENT), incident->id))
        return true;
    FW_AUTO(fw_alert_freep) FwAlert *marked = kind == FW_MARK_SILENCED ? fw_rows_alert(rows, SUMMARY) : NULL;
    return marked && fw_alert_same_cause(marked, incident->summary);
}

static json_t *mark_json(FwRows *rows) {
    return json_pack("{s:s, s:s, s:o, s:o}", "by", fw_rows_text(rows, AUTHOR), "reason", fw_rows_text(rows, REASON),
                     "time", fw_json_seconds(fw_rows_int(rows, MADE)), "expires",
                     fw_json_seconds(fw_rows_int(rows, EXPIRES)));
}

void fw_marks_remove(FwSql *sql, const FwIncident *incident, FwMarkKind kind, int64_t now_sec) {
    FW_AUTO(fw_text_list_clear) FwTextList owners = { 0 };
    fw_text_list_add(&owners, incident->id);
    for (FwRows *rows = in_force(sql, kind, now_sec); fw_rows_next(rows);)
        if (covers(rows, incident, kind))
            fw_text_list_add(&owners, fw_rows_text(rows, INCIDENT));
    for (size_t i = 0; i < owners.count; i++)
        fw_sql_run(sql, "DELETE FROM marks WHERE incident = ? AND kind = ?", fw_sql_text(owners.items[i]),
                   fw_sql_text(kind_names[kind]));
    /* A message that was held back waits for the silence's expiry, so each is looked at again now. */
    if (kind == FW_MARK_SILENCED)
        fw_sql_run(sql, "UPDATE incidents SET due = ? WHERE resolved = 0 AND due > ?", fw_sql_int(now_sec),
                   fw_sql_int(now_sec));
}

void fw_marks_set(FwSql *sql, const FwIncident *incident, FwMarkKind kind, const FwMark *mark) {
    fw_marks_remove(sql, incident, kind, mark->made);
    fw_sql_run(sql, "INSERT INTO marks (incident, kind, author, reason, made, expires) VALUES (?, ?, ?, ?, ?, ?)",
               fw_sql_text(incident->id), fw_sql_text(kind_names[kind]), fw_sql_text(mark->author),
               fw_sql_text(mark->reason), fw_sql_int(mark->made), fw_sql_int(mark->expires));
}

json_t *fw_marks_find(FwSql *sql, const FwIncident *incident, FwMarkKind kind, int64_t now_sec) {
    json_t *found = NULL;
    for (FwRows *rows = in_force(sql, kind, now_sec); fw_rows_next(rows);) {
        if (covers(rows, incident, kind)) {
            json_decref(found);
            found = mark_json(rows);
        }
    }
    return found;
}

int64_t fw_marks_until(FwSql *sql, const FwIncident *incident, FwMarkKind kind, int64_t now_sec) {
    int64_t until = 0;
    for (FwRows *rows = in_force(sql, kind, now_sec); fw_rows_next(rows);)
        if (covers(rows, incident, kind))
            until = fw_rows_int(rows, EXPIRES);
    return until;
}

json_t *fw_marks_list_silences(FwSql *sql, FwStorePage page, int64_t now_sec) {
    FW_AUTO(fw_filter_clear) FwFilter filter = { 0 };
    fw_filter_add(&filter, "kind = 'silenced' AND expires > ?", fw_sql_int(now_sec));
    json_t *list = fw_filter_page(sql, &filter, MARKS);
    FwRows *rows = fw_filter_query(sql, &filter, SELECT_MARKS, "ORDER BY expires, marks.incident", page);
    while (fw_rows_next(rows)) {
        json_auto_t *summary = fw_rows_json(rows, SUMMARY);
        json_t *item = mark_json(rows);
        json_object_set_new(item, "incident", json_string(fw_rows_text(rows, INCIDENT)));
        json_object_set_new(item, "title", json_string(fw_json_get_text(summary, "title", "")));
        fw_page_add(list, item);
    }
    return list;
}
