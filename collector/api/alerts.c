#include "collector/api/alerts.h"

#include "collector/api/handlers.h"
#include "collector/api/selection.h"
#include "collector/fleet/rows.h"

static const FwStorePage first_hundred = { .limit = 100 };

/* @rows start with an event and its incident. */
static json_t *alert_json(FwRows *rows) {
    json_t *alert = fw_rows_json(rows, 0);
    json_object_set_new(alert, "incident", json_string(fw_rows_text(rows, 1)));
    return alert;
}

/* An alert lasts from its onset until it is resolved. */
static void select_alerts(FwFilter *filter, const FwSelection *selection) {
    if (selection->from)
        fw_filter_add(filter, "state = 'firing' OR updated >= ?", fw_sql_int(selection->from));
    if (selection->to)
        fw_filter_add(filter, "since < ?", fw_sql_int(selection->to));
    if (selection->event)
        fw_filter_add(filter, "event IN ('', ?)", fw_sql_text(selection->event));
    fw_filter_labels(filter, selection);
}

int fw_get_alerts(FwRequest *request, FwError *err) {
    FwSelected selected;
    FwStorePage page;
    int state = -1;
    int r = fw_selected_read(&selected, request, "", err);
    if (r >= 0)
        r = fw_request_page(request, &page, err);
    if (r >= 0)
        r = fw_request_choice(request, "state", fw_alert_state_names, &state, err);
    if (r < 0)
        return r;

    FW_AUTO(fw_filter_clear) FwFilter filter = { 0 };
    const char *incident = fw_request_get(request, "incident", NULL);
    select_alerts(&filter, &selected.selection);
    if (state >= 0)
        fw_filter_add(&filter, "state = ?", fw_sql_text(fw_alert_state_names[state]));
    if (incident)
        fw_filter_add(&filter, "incident = ?", fw_sql_text(incident));

    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(request->collector->database, FW_SQL_READ);
    json_t *list = fw_filter_page(sql, &filter, "alerts");
    FwRows *rows =
        fw_filter_query(sql, &filter, "SELECT last_event, incident FROM alerts", "ORDER BY raised DESC, id", page);
    while (fw_rows_next(rows))
        fw_page_add(list, alert_json(rows));
    return fw_reply_rows(request, sql, list, err);
}

int fw_get_alert(FwRequest *request, FwError *err) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(request->collector->database, FW_SQL_READ);
    FwRows *rows = fw_sql_query(sql, "SELECT last_event, incident FROM alerts WHERE id = ?", fw_sql_text(request->id));
    if (fw_rows_next(rows))
        return fw_reply_json(request, alert_json(rows));
    return fw_sql_check(sql, err)
               ?: fw_error_set(err, -ENOENT, "there is no alert '%.100s': it has expired, or has yet to arrive",
                               request->id);
}

json_t *fw_alerts_of_incident(FwSql *sql, const char *incident) {
    json_t *alerts = json_array();
    FwRows *rows = fw_sql_query(sql,
                                "SELECT last_event, incident, first_event FROM alerts WHERE incident = ?"
                                " AND late_until = 0 ORDER BY rise DESC, id LIMIT ?",
                                fw_sql_text(incident), fw_sql_int(first_hundred.limit));
    while (fw_rows_next(rows)) {
        json_auto_t *fired = fw_rows_json(rows, 2);
        json_t *alert = alert_json(rows);
        json_object_set(alert, "before", json_object_get(fired, "before"));
        json_object_set(alert, "after", json_object_get(fired, "after"));
        json_array_append_new(alerts, alert);
    }
    return alerts;
}

static json_t *first_event(FwSql *sql, const char *id) {
    json_t *event = NULL;
    for (FwRows *rows = fw_sql_query(sql, "SELECT first_event FROM alerts WHERE id = ?", fw_sql_text(id));
         fw_rows_next(rows);)
        event = fw_rows_json(rows, 0);
    return event;
}

static FwRows *incidents_in(FwSql *sql, const FwSelection *selection) {
    FW_AUTO(fw_filter_clear) FwFilter filter = { 0 };
    select_alerts(&filter, selection);
    /* 'firing' sorts before 'resolved'. */
    return fw_filter_query(
        sql, &filter, "SELECT MIN(id), incident, MIN(state), MIN(since), MIN(raised), COUNT(DISTINCT host) FROM alerts",
        "GROUP BY incident ORDER BY MIN(since) DESC, incident", first_hundred);
}

json_t *fw_alerts_marks(FwSql *sql, const FwSelection *selection) {
    json_t *marks = json_array();
    for (FwRows *rows = incidents_in(sql, selection); fw_rows_next(rows);) {
        json_auto_t *event = first_event(sql, fw_rows_text(rows, 0));
        json_array_insert_new(
            marks, 0,
            json_pack("{s:s, s:s, s:s, s:o, s:o, s:I, s:s, s:s, s:s}", "id", fw_rows_text(rows, 0), "incident",
                      fw_rows_text(rows, 1), "state", fw_rows_text(rows, 2), "since",
                      fw_json_seconds(fw_rows_int(rows, 3)), "time", fw_json_seconds(fw_rows_int(rows, 4)), "hosts",
                      (json_int_t)fw_rows_int(rows, 5), "kind", fw_json_get_text(event, "kind", ""), "severity",
                      fw_json_get_text(event, "severity", ""), "function", fw_json_get_text(event, "function", "")));
    }
    return marks;
}

json_t *fw_alerts_events(FwSql *sql, const FwSelection *selection) {
    json_t *events = json_array();
    for (FwRows *rows = incidents_in(sql, selection); fw_rows_next(rows);)
        json_array_insert_new(events, 0, first_event(sql, fw_rows_text(rows, 0)));
    return events;
}
