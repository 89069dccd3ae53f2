#include "collector/fleet/hosts.h"

#include "base/memory.h"
#include "base/text.h"
#include "collector/fleet/rows.h"
#include "collector/store/series.h"

#include <inttypes.h>

enum {
    MISSED_BEATS = 3,
    USUAL_INTERVAL_SEC = 60,
    LONGEST_INTERVAL_SEC = 86400,
    DROPPING_SEC = 3600, /* how long a host is shown as dropping after its last drop */
};

const char *const fw_host_state_names[] = { "silent", "dropping", "idle", "reporting", NULL };

/* The hosts with a column for their FwHostState. It takes three values. */
#define HOSTS_WITH_STATE                                                                                               \
    "(SELECT hosts.*, CASE WHEN silent_at > 0 AND silent_at < ? THEN 0 WHEN dropped_at > ? THEN 1"                     \
    " WHEN profiled < ? THEN 2 ELSE 3 END AS state FROM hosts) AS known"

static void begin_filter(FwFilter *filter, const FwFleetSettings *settings, int64_t now_sec) {
    fw_filter_value(filter, fw_sql_int(now_sec));
    fw_filter_value(filter, fw_sql_int(now_sec - DROPPING_SEC));
    fw_filter_value(filter, fw_sql_int(now_sec - settings->idle_after_sec));
}

static char *label_column(const char *host, const char *arch, const json_t *others) {
    FW_AUTO(fw_labels_clear) FwLabels labels = { 0 };
    if (others)
        fw_labels_from_json(&labels, others, NULL);
    fw_labels_set(&labels, "host", host, NULL);
    fw_labels_set(&labels, "arch", arch, NULL);
    return fw_column_of_labels(&labels);
}

static int add_if_new(FwSql *sql, int64_t max_hosts, const char *host, const char *arch, FwError *err) {
    if (fw_sql_number(sql, "SELECT COUNT(*) FROM hosts WHERE host = ?", fw_sql_text(host)) > 0)
        return 0;
    if (fw_sql_number(sql, "SELECT COUNT(*) FROM hosts") >= max_hosts)
        return fw_error_set(err, -EDQUOT, "the collector already knows %" PRId64 " hosts (max_hosts)", max_hosts);
    FW_AUTO(fw_freep) char *labels = label_column(host, arch, NULL);
    fw_sql_run(sql, "INSERT INTO hosts (host, arch, labels, seen) VALUES (?, ?, ?, 0) ON CONFLICT (host) DO NOTHING",
               fw_sql_text(host), fw_sql_text(arch), fw_sql_text(labels));
    return 0;
}

int fw_hosts_put_heartbeat(FwDatabase *database, const FwCollectorSettings *settings, const FwHeartbeat *beat,
                           int64_t now_sec, FwError *err) {
    FW_AUTO(fw_freep) char *labels = label_column(beat->host, beat->arch, beat->labels);
    FW_AUTO(fw_freep) char *body = fw_column_of_json(beat->head);
    int64_t interval_sec =
        beat->interval_sec > 0 ? FW_MIN(beat->interval_sec, LONGEST_INTERVAL_SEC) : USUAL_INTERVAL_SEC;

    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_WRITE);
    int r = add_if_new(sql, settings->limits.max_hosts, beat->host, beat->arch, err);
    if (r < 0)
        return r;
    fw_sql_run(sql,
               "UPDATE hosts SET arch = ?, labels = ?, seen = ?, silent_at = ?, heartbeat = ?,"
               " dropped_at = CASE WHEN ? > dropped THEN ? ELSE dropped_at END, dropped = ? WHERE host = ?",
               fw_sql_text(beat->arch), fw_sql_text(labels), fw_sql_int(now_sec),
               fw_sql_int(now_sec + MISSED_BEATS * interval_sec), fw_sql_text(body), fw_sql_int(beat->dropped),
               fw_sql_int(now_sec), fw_sql_int(beat->dropped), fw_sql_text(beat->host));
    return fw_sql_commit(sql, err);
}

int fw_hosts_note_profile(FwDatabase *database, const FwCollectorSettings *settings, const char *host, const char *arch,
                          int64_t now_sec, FwError *err) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_WRITE);
    int r = add_if_new(sql, settings->limits.max_hosts, host, arch, err);
    if (r < 0)
        return r;
    /* An agent that is working off a backlog is not silent, though its heartbeat waits in the same queue. */
    fw_sql_run(sql,
               "UPDATE hosts SET silent_at = CASE WHEN silent_at > 0 THEN silent_at - seen + ? ELSE 0 END,"
               " seen = ?, profiled = ? WHERE host = ?",
               fw_sql_int(now_sec), fw_sql_int(now_sec), fw_sql_int(now_sec), fw_sql_text(host));
    return fw_sql_commit(sql, err);
}

int fw_hosts_forget(FwDatabase *database, const char *host, FwError *err) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(database, FW_SQL_WRITE);
    int64_t removed = fw_sql_run(sql, "DELETE FROM hosts WHERE host = ?", fw_sql_text(host));
    int r = fw_sql_commit(sql, err);
    return r == 0 && removed == 0 ? fw_error_set(err, -ENOENT, "there is no host '%.100s'", host) : r;
}

typedef struct {
    FwHostState state;
    int64_t seen, profiled, dropped, dropped_at;
    json_t *heartbeat; /* NULL without an agent */
} Host;

static const char *age(int64_t then_sec, int64_t now_sec, char out[static FW_NUMBER_SIZE]) {
    return fw_format_duration(FW_MAX(now_sec - then_sec, 1) * INT64_C(1000000000), out);
}

static char *describe(const Host *host, int64_t now_sec) {
    char time[FW_NUMBER_SIZE], count[FW_NUMBER_SIZE];
    switch (host->state) {
    case FW_HOST_SILENT:
        return fw_format("Nothing for %s: the host or its agent is down, or cannot reach the collector.",
                         age(host->seen, now_sec, time));
    case FW_HOST_DROPPING:
        return fw_format("The agent has dropped %s items in all, the latest %s ago.",
                         fw_format_count((uint64_t)host->dropped, count), age(host->dropped_at, now_sec, time));
    case FW_HOST_IDLE:
        if (!host->heartbeat)
            return fw_format("No agent has called from it; its last profile was pushed %s ago.",
                             age(host->profiled, now_sec, time));
        if (!host->profiled)
            return fw_strdup("The agent calls, but has sent no profile yet.");
        return fw_format("The agent calls, but has sent no profile for %s.", age(host->profiled, now_sec, time));
    default:
        return fw_strdup("Profiles are arriving.");
    }
}

static json_t *host_json(FwRows *rows, int64_t now_sec) {
    const Host host = {
        .state = (FwHostState)fw_rows_int(rows, 2),
        .seen = fw_rows_int(rows, 3),
        .profiled = fw_rows_int(rows, 4),
        .dropped = fw_rows_int(rows, 5),
        .dropped_at = fw_rows_int(rows, 6),
        .heartbeat = fw_rows_is_null(rows, 7) ? NULL : fw_rows_json(rows, 7),
    };
    FW_AUTO(fw_freep) char *reason = describe(&host, now_sec);
    json_t *problems = json_object_get(host.heartbeat, "problems");
    json_t *json = json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:o}", "id", fw_rows_text(rows, 0), "host",
                             fw_rows_text(rows, 0), "arch", fw_rows_text(rows, 1), "state",
                             fw_host_state_names[host.state], "reason", reason, "last_seen", fw_json_seconds(host.seen),
                             "problems", json_is_array(problems) ? json_incref(problems) : json_array());
    if (host.profiled)
        json_object_set_new(json, "last_profile", fw_json_seconds(host.profiled));
    if (host.heartbeat)
        json_object_set_new(json, "heartbeat", host.heartbeat);
    return json;
}

/* A host matches by its profiles. Where only labels are asked for, its own will do, as it may have sent none. */
static void filter_hosts(FwFilter *filter, const FwSelection *selection) {
    bool by_profiles = selection->from || selection->to || (selection->event && *selection->event);
    if (!by_profiles && !selection->n_labels)
        return;
    fw_buffer_add_text(&filter->text, by_profiles ? " AND (1 = 0" : " AND (1 = 1");
    fw_filter_labels(filter, selection);
    FW_AUTO(fw_statement_clear) FwStatement senders = { 0 };
    fw_select_hosts(&senders, selection);
    fw_buffer_printf(&filter->text, " OR host IN (%s))", senders.text.data);
    for (size_t i = 0; i < senders.count; i++)
        fw_filter_value(filter, senders.values[i]);
}

json_t *fw_hosts_list(FwSql *sql, const FwFleetSettings *settings, const FwHostQuery *query, int64_t now_sec) {
    FW_AUTO(fw_filter_clear) FwFilter filter = { 0 };
    begin_filter(&filter, settings, now_sec);
    filter_hosts(&filter, query->selection);
    if (query->state >= 0)
        fw_filter_add(&filter, "state = ?", fw_sql_int(query->state));

    json_t *page = fw_filter_page(sql, &filter, HOSTS_WITH_STATE);
    FwRows *rows = fw_filter_query(
        sql, &filter, "SELECT host, arch, state, seen, profiled, dropped, dropped_at, heartbeat FROM " HOSTS_WITH_STATE,
        "ORDER BY state, host", query->page);
    while (fw_rows_next(rows))
        fw_page_add(page, host_json(rows, now_sec));
    return page;
}

void fw_hosts_count(FwSql *sql, const FwFleetSettings *settings, int64_t now_sec,
                    int64_t counts[static FW_HOST_STATES]) {
    FW_AUTO(fw_filter_clear) FwFilter filter = { 0 };
    begin_filter(&filter, settings, now_sec);
    memset(counts, 0, FW_HOST_STATES * sizeof(*counts));
    FwRows *rows = fw_filter_query(sql, &filter, "SELECT state, COUNT(*) FROM " HOSTS_WITH_STATE, "GROUP BY state",
                                   (FwStorePage){ .limit = FW_HOST_STATES });
    while (fw_rows_next(rows))
        counts[fw_rows_int(rows, 0)] = fw_rows_int(rows, 1);
}

json_t *fw_hosts_facts(FwSql *sql, const char *host) {
    FwRows *rows = fw_sql_query(sql, "SELECT heartbeat FROM hosts WHERE host = ?", fw_sql_text(host));
    json_auto_t *heartbeat = fw_rows_next(rows) ? fw_rows_json(rows, 0) : NULL;
    return json_incref(json_object_get(heartbeat, "facts"));
}
