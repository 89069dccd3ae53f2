/* What agents post. Each is answered after its commit, and a repeat changes nothing. */
#include "base/hash.h"
#include "base/text.h"
#include "base/time.h"
#include "collector/api/handlers.h"
#include "collector/fleet/grouping.h"
#include "collector/fleet/hosts.h"
#include "collector/fleet/schema.h"

enum {
    USUAL_BYTES = 2 << 20, /* a push that unpacks to more waits its turn */
    BYTES_PER_NODE = 32,   /* of memory, so that max_unpacked bounds the tree too */
    NOTE_HOST_SEC = 60,
};

typedef int Decoder(const FwBuffer *body, size_t max_bytes, FwPush *out, FwError *err);
typedef int Keeper(FwRequest *request, const FwPush *push, FwError *err);

static int decode_profile(const FwBuffer *body, size_t max_bytes, FwPush *out, FwError *err) {
    const FwStoredLimits limits = { max_bytes, (uint32_t)FW_MIN(max_bytes / BYTES_PER_NODE, FW_PROFILE_MAX_NODES) };
    return fw_push_decode_profile(fw_buffer_text(body), body->size, &limits, out, err);
}

static int decode_report(const FwBuffer *body, size_t max_bytes, FwPush *out, FwError *err) {
    return fw_push_decode_report(fw_buffer_text(body), body->size, max_bytes, out, err);
}

/* Keeps the host list current with one write a minute. A failure costs only that, so the push still counts. */
static void note_host(FwRequest *request, const json_t *labels) {
    const char *host = fw_json_get_text(labels, "host", "");
    uint64_t hash = fw_hash_quick(host, strlen(host));
    uint64_t *slot = &request->collector->recent_hosts[hash % FW_RECENT_HOSTS];
    uint64_t minute = ((uint64_t)request->now_sec + hash % NOTE_HOST_SEC) / NOTE_HOST_SEC; /* staggered by host */
    if (__atomic_exchange_n(slot, hash + minute, __ATOMIC_RELAXED) != hash + minute)
        fw_hosts_note_profile(request->collector->database, &request->config->settings, host,
                              fw_json_get_text(labels, "arch", ""), request->now_sec, NULL);
}

static int keep_profile(FwRequest *request, const FwPush *push, FwError *err) {
    const FwStoreProfile profile = { push->id, push->time_ms / FW_SECOND_MS, push->labels, push->summary, push->tree };
    int r = fw_store_put_profile(request->collector->store, &profile, request->now_sec, err);
    if (r >= 0)
        note_host(request, push->labels);
    return r;
}

static int keep_report(FwRequest *request, const FwPush *push, FwError *err) {
    const FwStoreReport report = {
        .id = push->id,
        .time = push->time_ms / FW_SECOND_MS,
        .labels = push->labels,
        .kind = push->kind,
        .event = push->event,
        .name = push->name,
        .alert = push->alert,
        .body = push->payload,
        .size = push->payload_size,
    };
    return fw_store_put_report(request->collector->store, &report, request->now_sec, err);
}

/* Sets *too_large if it unpacks to more than @max_bytes. */
static int take_within(FwRequest *request, Decoder *decode, Keeper *keep, size_t max_bytes, bool *too_large,
                       FwError *err) {
    FW_AUTO(fw_push_clear) FwPush push = { 0 };
    int r = decode(&request->body, max_bytes, &push, err);
    *too_large = r == -EFBIG;
    if (r >= 0)
        r = keep(request, &push, err);
    return r < 0 ? r : fw_reply_accepted(request, push.id, r > 0);
}

static int take(FwRequest *request, Decoder *decode, Keeper *keep, FwError *err) {
    size_t limit = (size_t)request->config->settings.limits.max_unpacked;
    bool too_large;
    int r = take_within(request, decode, keep, FW_MIN(limit, USUAL_BYTES), &too_large, err);
    if (too_large && limit > USUAL_BYTES) {
        pthread_mutex_lock(&request->collector->large_push);
        r = take_within(request, decode, keep, limit, &too_large, err);
        pthread_mutex_unlock(&request->collector->large_push);
    }
    return too_large ? fw_error_prefix(err, r, "too large for max_unpacked: ") : r;
}

int fw_post_profile(FwRequest *request, FwError *err) {
    return take(request, decode_profile, keep_profile, err);
}

int fw_post_report(FwRequest *request, FwError *err) {
    return take(request, decode_report, keep_report, err);
}

int fw_post_alert(FwRequest *request, FwError *err) {
    json_auto_t *json = NULL;
    FW_AUTO(fw_alert_freep) FwAlert *alert = NULL;
    int r = fw_request_json(request, &json, err);
    if (r >= 0)
        r = fw_alert_from_json(json, &alert, err);
    if (r < 0)
        return r;

    FW_AUTO(fw_sql_endp) FwSql *sql = fw_sql_begin(request->collector->database, FW_SQL_WRITE);
    fw_sql_lock(sql, FW_FLEET_LOCK);
    bool stored = fw_grouping_put(sql, &request->config->settings.fleet, alert, request->now_sec);
    r = fw_sql_commit(sql, err);
    return r < 0 ? r : fw_reply_accepted(request, alert->id, stored);
}

int fw_post_heartbeat(FwRequest *request, FwError *err) {
    FW_AUTO(fw_heartbeat_clear) FwHeartbeat beat = { 0 };
    int r = fw_heartbeat_decode(fw_buffer_text(&request->body), request->body.size, &beat, err);
    if (r >= 0)
        r = fw_hosts_put_heartbeat(request->collector->database, &request->config->settings, &beat, request->now_sec,
                                   err);
    return r < 0 ? r : fw_reply_accepted(request, beat.host, true);
}
