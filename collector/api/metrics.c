/* Prometheus text. Label values come from fixed lists, the settings and the catalogue, but for job names, of which
 * only the heaviest few appear. */
#include "base/text.h"
#include "collector/api/handlers.h"
#include "collector/fleet/hosts.h"

enum { SHARE_WINDOW_SEC = 900, MAX_ARCH_NAMES = 4 };

typedef struct {
    FwBuffer *out;
    const char *name;
} Family;

static Family family(FwBuffer *out, const char *name, const char *type, const char *help) {
    fw_buffer_printf(out, "# HELP flamewatch_%s %s\n# TYPE flamewatch_%s %s\n", name, help, name, type);
    return (Family){ out, name };
}

/* @labels are names and values in turn, ended by NULL. */
static void add_sample(Family of, double value, const char *const *labels) {
    fw_buffer_printf(of.out, "flamewatch_%s", of.name);
    for (size_t i = 0; labels[i]; i += 2) {
        fw_buffer_printf(of.out, "%c%s=\"", i ? ',' : '{', labels[i]);
        for (const char *at = labels[i + 1]; *at; at++) {
            if (*at == '"' || *at == '\\')
                fw_buffer_add_byte(of.out, '\\');
            fw_buffer_add_byte(of.out, (uint8_t)*at);
        }
        fw_buffer_add_byte(of.out, '"');
    }
    fw_buffer_printf(of.out, "%s %.15g\n", labels[0] ? "}" : "", value);
}

#define SAMPLE(of, value, ...) add_sample((of), (double)(value), (const char *const[]){ __VA_ARGS__, NULL })

static void single(FwBuffer *out, const char *name, const char *help, double value) {
    SAMPLE(family(out, name, fw_ends_with(name, "_total") ? "counter" : "gauge", help), value, NULL);
}

static void add_process(FwBuffer *out, FwCollector *collector) {
    FwCounts *counts = &collector->counts;
    SAMPLE(family(out, "build_info", "gauge", "The collector's version."), 1, "version", FW_VERSION);
    single(out, "start_time_seconds", "When this process started.", (double)collector->started_sec);
    single(out, "failed_reloads_total", "Reloads that kept the old settings.", fw_counted(&counts->failed_reloads));
    single(out, "connections", "Open connections.", fw_counted(&counts->connections));
    single(out, "slow_clients_total", "Connections cut for being too slow.", fw_counted(&counts->slow_clients));
    single(out, "request_seconds_total", "Time from requests to their replies.", fw_counted(&counts->request_ms) / 1e3);

    Family replies = family(out, "requests_total", "counter", "Requests by the status of their reply.");
    for (size_t status = 0; status < FW_COUNT(counts->replies); status++) {
        char code[FW_NUMBER_SIZE];
        if (fw_counted(&counts->replies[status]) > 0 || status == 200)
            SAMPLE(replies, fw_counted(&counts->replies[status]), "code", fw_format_count(status, code));
    }
    Family pushes = family(out, "pushes_total", "counter", "Pushes; deferred ones were told to come again.");
    SAMPLE(pushes, fw_counted(&counts->stored), "result", "stored");
    SAMPLE(pushes, fw_counted(&counts->repeated), "result", "repeated");
    SAMPLE(pushes, fw_counted(&counts->refused), "result", "refused");
    SAMPLE(pushes, fw_counted(&counts->deferred), "result", "deferred");
    Family attempts = family(out, "webhook_attempts_total", "counter", "Calls to webhooks.");
    SAMPLE(attempts, fw_counted(&counts->delivered), "result", "delivered");
    SAMPLE(attempts, fw_counted(&counts->retried), "result", "failed");
    SAMPLE(attempts, fw_counted(&counts->abandoned), "result", "refused");
}

static int add_store(FwBuffer *out, const FwRequest *request) {
    FwStoreStats stats;
    int r = fw_store_stats(request->collector->store, &stats, NULL);
    if (r < 0)
        return r;
    SAMPLE(family(out, "store_bytes", "gauge", "The size that max_bytes limits."), stats.bytes, "engine", stats.engine);
    single(out, "store_full", "1 while pushes are refused for lack of space.", stats.full);
    single(out, "store_commits_total", "Commits of profiles by this process.", stats.commits);
    single(out, "store_pending_profiles", "Profiles not yet in the fleet's roll-ups.", stats.pending);
    Family items = family(out, "store_items", "gauge", "What the store holds.");
    SAMPLE(items, stats.profiles, "kind", "profiles");
    SAMPLE(items, stats.rollups, "kind", "rollups");
    SAMPLE(items, stats.reports, "kind", "reports");
    SAMPLE(items, stats.series, "kind", "series");
    return 0;
}

static void add_queues(FwBuffer *out, FwSql *sql, const FwRequest *request) {
    const FwWebhooks *webhooks = &request->config->settings.webhooks;
    Family queued = family(out, "queued_notifications", "gauge", "Messages that wait for a webhook.");
    int64_t oldest = request->now_sec;
    for (size_t i = 0; i < webhooks->count; i++) {
        const char *name = webhooks->items[i].name;
        FwRows *rows =
            fw_sql_query(sql, "SELECT COUNT(*), MIN(queued) FROM notifications WHERE webhook = ?", fw_sql_text(name));
        while (fw_rows_next(rows)) {
            SAMPLE(queued, fw_rows_int(rows, 0), "webhook", name);
            if (fw_rows_int(rows, 0) > 0)
                oldest = FW_MIN(oldest, fw_rows_int(rows, 1));
        }
    }
    single(out, "oldest_notification_age_seconds", "How long the oldest has waited.", request->now_sec - oldest);
}

static int add_fleet(FwBuffer *out, const FwRequest *request) {
    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(request->collector->database, FW_SQL_READ);
    int64_t counts[FW_HOST_STATES];
    fw_hosts_count(sql, &request->config->settings.fleet, request->now_sec, counts);
    Family hosts = family(out, "hosts", "gauge", "Hosts by state.");
    for (size_t state = 0; state < FW_HOST_STATES; state++)
        SAMPLE(hosts, counts[state], "state", fw_host_state_names[state]);

    Family incidents = family(out, "open_incidents", "gauge", "Incidents that are not resolved.");
    static const char *const states[] = { "pending", "firing" };
    for (size_t i = 0; i < FW_COUNT(states); i++)
        SAMPLE(incidents,
               fw_sql_number(sql, "SELECT COUNT(*) FROM incidents WHERE resolved = 0 AND state = ?",
                             fw_sql_text(states[i])),
               "state", states[i]);
    add_queues(out, sql, request);
    return fw_sql_check(sql, NULL);
}

static void add_job(Family areas, Family rules, const FwCatalogue *catalogue, const json_t *job, const char *arch) {
    const char *name = fw_json_get_text(job, "name", "");
    double total = json_number_value(json_object_get(job, "total"));
    for (uint32_t i = 0; total > 0 && i < catalogue->n_areas; i++) {
        const char *area = catalogue->areas[i].name;
        double weight = json_number_value(json_object_get(json_object_get(job, "areas"), area));
        if (weight > 0)
            SAMPLE(areas, weight / total, "job_name", name, "arch", arch, "area", area);
    }
    for (uint32_t i = 0; total > 0 && i < catalogue->n_rules; i++) {
        const FwRule *rule = &catalogue->rules[i];
        double weight = json_number_value(json_object_get(json_object_get(job, "rules"), rule->id));
        if (weight > 0)
            SAMPLE(rules, weight / total, "job_name", name, "arch", arch, "rule", rule->id, "arm",
                   fw_rule_is_arm(rule, fw_arch_parse(arch)) ? "true" : "false");
    }
}

static int add_shares(FwBuffer *out, const FwRequest *request) {
    FwStore *store = request->collector->store;
    size_t max_jobs = (size_t)request->config->settings.metrics_jobs;
    FwStoreLabel arch = { .key = "arch" };
    FwSelection recent = { .from = request->now_sec - SHARE_WINDOW_SEC, .event = "cpu", .labels = &arch };
    json_auto_t *by_arch = NULL;
    int r = max_jobs ? fw_store_totals(store, &recent, "arch", &by_arch, NULL) : 0;
    const json_t *arches = json_object_get(by_arch, "groups");

    FW_AUTO(fw_buffer_clear) FwBuffer later = { 0 }; /* as a family's samples must stand together */
    Family areas = family(out, "area_share_ratio", "gauge", "An area's share of a job's CPU over 15 minutes.");
    Family rules = family(&later, "rule_share_ratio", "gauge", "A rule's share of a job's CPU over 15 minutes.");
    recent.n_labels = 1;
    for (size_t a = 0; r == 0 && a < FW_MIN(json_array_size(arches), MAX_ARCH_NAMES); a++) {
        json_auto_t *by_job = NULL;
        arch.value = fw_json_get_text(json_array_get(arches, a), "name", "");
        r = *arch.value ? fw_store_totals(store, &recent, "job", &by_job, NULL) : 0;
        const json_t *jobs = json_object_get(by_job, "groups");
        for (size_t j = 0; j < FW_MIN(json_array_size(jobs), max_jobs); j++)
            add_job(areas, rules, request->config->catalogue, json_array_get(jobs, j), arch.value);
    }
    fw_buffer_add(out, later.data, later.size);
    return r;
}

/* A part that cannot be read is left out, as its zeros would be believed. The process's own figures are needed most
 * just then. */
int fw_get_metrics(FwRequest *request, FwError *err) {
    int (*const parts[])(FwBuffer *, const FwRequest *) = { add_fleet, add_store, add_shares };
    FwBuffer *out = &request->reply.body;
    bool up = true;
    (void)err;
    add_process(out, request->collector);
    for (size_t i = 0; up && i < FW_COUNT(parts); i++) {
        size_t start = out->size;
        int r = parts[i](out, request);
        if (r < 0)
            fw_buffer_truncate(out, start);
        up = r == 0 || r == -E2BIG;
    }
    single(out, "database_up", "1 if the store answered this scrape.", up);
    request->reply.type = "text/plain; version=0.0.4; charset=utf-8";
    return 0;
}
