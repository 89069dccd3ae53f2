/* The life cycle of a change: one alert when it comes, one event when it goes, and nothing in between. */
#include "detect/series.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"

#define SAME_STAGE 0.45 /* two windows of one stage are closer than this */

enum {
    /* A cause that is no longer up recovers after four steps in a stage that used to show it, or 32 in others. */
    CALM_TO_RECOVER = 32,
    CALM_IN_ITS_STAGE = 8,
    RETURNS_TO_LEARN = 2, /* what has come and gone three times is part of the job */
    SETTLING_STEPS = 48,
};

void fw_cause_clear(FwCause *cause) {
    fw_alert_free(cause->alert);
    *cause = (FwCause){ 0 };
}

static void touch(FwDetector *detector, const FwCause *cause) {
    detector->cause_changed[cause - detector->causes] = true;
}

/* It is going on, and is not normal. */
static bool is_open(const FwCause *cause) {
    return cause->state == FW_CAUSE_FIRING || cause->state == FW_CAUSE_PARKED || cause->state == FW_CAUSE_RETURNED;
}

static bool is_spoken_for(const FwCause *cause) {
    return cause->state == FW_CAUSE_FIRING || cause->state == FW_CAUSE_SETTLING;
}

static bool any_cause(const FwDetector *detector, bool (*test)(const FwCause *)) {
    for (size_t i = 0; i < FW_MAX_CAUSES; i++)
        if (test(&detector->causes[i]))
            return true;
    return false;
}

static bool is_active(const FwCause *cause) {
    return is_open(cause) || cause->state == FW_CAUSE_SETTLING;
}

static bool is_active_and_slow(const FwCause *cause) {
    return is_active(cause) && cause->lane == FW_LANE_SLOW;
}

static bool has_member(const FwCause *cause, uint32_t key) {
    for (size_t i = 0; i < cause->n_members; i++)
        if (cause->members[i] == key)
            return true;
    return false;
}

static void add_member(FwCause *cause, uint32_t key) {
    if (cause->n_members < FW_CAUSE_MEMBERS && !has_member(cause, key))
        cause->members[cause->n_members++] = key;
}

/* When there is no room, the last of the others makes way. */
static void add_to_core(FwCause *cause, uint32_t key) {
    add_member(cause, key);
    size_t at = 0;
    while (at < cause->n_members - 1 && cause->members[at] != key)
        at++;
    if (at < cause->n_core)
        return;
    cause->members[at] = cause->members[cause->n_core];
    cause->members[cause->n_core++] = key;
}

const FwCause *fw_causes_owner(const FwDetector *detector, uint32_t key) {
    const FwCause *owner = NULL;
    for (const FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++)
        if (has_member(cause, key) && (!owner || is_spoken_for(cause) || owner->state == FW_CAUSE_PAST))
            owner = cause;
    return owner;
}

static bool is_excluded(const void *context, uint32_t key, const char *name) {
    const FwCause *owner = fw_causes_owner(context, key);
    return (owner && is_spoken_for(owner)) || fw_detector_ignores(context, name);
}

/* The rows from this step on may show an open cause. They include those that were still waiting when it opened. */
static int64_t first_held_step(const FwDetector *detector) {
    int64_t first = INT64_MAX;
    for (const FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++)
        if (is_open(cause))
            first = FW_MIN(first, cause->opened_step - FW_MEMORY_WAIT + 1);
    return first;
}

void fw_causes_mark(const FwDetector *detector, FwRow *row) {
    if (!any_cause(detector, is_active))
        return;
    row->episode = detector->episode;
    row->held = any_cause(detector, is_open);
    row->settled |= !row->held;
}

static void hold_rows(FwDetector *detector) {
    int64_t first = first_held_step(detector);
    for (FwRow *row = detector->memory.rows; row < detector->memory.rows + FW_MEMORY_ROWS; row++) {
        if (row->shares && !row->held && !row->settled && row->step >= first) {
            row->held = true;
            fw_memory_touch(&detector->memory, row);
        }
    }
}

static bool row_shows(const FwRow *row, const FwCause *cause) {
    double share = 0;
    for (size_t i = 0; i < cause->n_core; i++)
        share += fw_row_share(row, cause->members[i]);
    return row->step >= cause->onset_step && row->step <= cause->shown_step && share >= cause->level / 4;
}

/* Once @cause has closed, the rows that show it become normal or are forgotten. Others wait only for open causes. */
static void release_rows(FwDetector *detector, const FwCause *cause, bool learn) {
    int64_t first = first_held_step(detector);
    for (FwRow *row = detector->memory.rows; row < detector->memory.rows + FW_MEMORY_ROWS; row++) {
        if (!row->shares || (!row->held && (row->settled || !learn || cause->lane != FW_LANE_SLOW)))
            continue;
        if (!learn && row_shows(row, cause)) {
            fw_memory_drop(&detector->memory, row);
        } else if (row->step < first) {
            row->held = false;
            row->settled |= learn;
            row->used_ms = detector->cadence.clock_ms;
            fw_memory_touch(&detector->memory, row);
        }
    }
}

static void forget_evidence(FwDetector *detector, const FwCause *cause) {
    for (size_t lane = 0; lane < FW_LANES; lane++)
        for (size_t i = 0; i < cause->n_members; i++)
            fw_evidence_forget(&detector->evidence[lane], cause->members[i]);
    if (!any_cause(detector, is_active_and_slow))
        fw_evidence_forget_all(&detector->evidence[FW_LANE_SLOW]);
}

static void leave(FwDetector *detector, FwCause *cause, FwCauseState next, FwAlertReason reason, int64_t time_ms,
                  FwAlertList *events) {
    if (cause->state == FW_CAUSE_FIRING) {
        fw_alert_resolve(cause->alert, reason, time_ms);
        fw_alert_list_add(events, fw_alert_copy(cause->alert));
    }
    cause->state = next;
    cause->calm = 0;
    touch(detector, cause);
}

static void accept(FwDetector *detector, FwCause *cause, FwAlertList *events) {
    leave(detector, cause, FW_CAUSE_SETTLING, FW_ALERT_ACCEPTED, detector->cadence.latest_ms, events);
    release_rows(detector, cause, true);
}

static void recover(FwDetector *detector, FwCause *cause, FwAlertList *events) {
    cause->stay = FW_MAX(cause->stay, cause->shown_step - cause->onset_step + 1);
    bool learn = cause->state == FW_CAUSE_RETURNED && ++cause->returns >= RETURNS_TO_LEARN;
    leave(detector, cause, FW_CAUSE_PAST, FW_ALERT_RECOVERED, detector->cadence.latest_ms, events);
    release_rows(detector, cause, learn);
    forget_evidence(detector, cause);
}

bool fw_causes_accept(FwDetector *detector, const char *id, FwAlertList *events) {
    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++) {
        if (cause->state == FW_CAUSE_FIRING && fw_text_equal(cause->alert->id, id)) {
            accept(detector, cause, events);
            return true;
        }
    }
    return false;
}

void fw_causes_age(FwDetector *detector, FwAlertList *events) {
    int64_t limit_ms = detector->settings->accept_after_sec * FW_SECOND_MS;
    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES && limit_ms; cause++)
        if (is_open(cause) && !cause->calm && detector->cadence.clock_ms - cause->opened_ms >= limit_ms)
            accept(detector, cause, events);
}

void fw_causes_end(FwDetector *detector, int64_t time_ms, FwAlertList *events) {
    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++) {
        if (cause->state == FW_CAUSE_FIRING) {
            leave(detector, cause, FW_CAUSE_PARKED, FW_ALERT_ENDED, time_ms, events);
            forget_evidence(detector, cause);
        }
    }
}

/* Functions that began with the cause, but were too rare to be counted when it opened. */
static void take_in_stragglers(FwDetector *detector, FwCause *cause, const FwView *view) {
    int onset = fw_view_position(view, cause->onset_step), late = fw_view_position(view, cause->opened_step + 3);
    const FwStep *now = view->steps[view->count - 1];
    for (size_t i = 0; i < now->n_readings && onset < late; i++) {
        const FwReading *reading = &now->readings[i];
        if (!reading->name || is_excluded(detector, reading->key, NULL))
            continue;
        FwTally own = fw_view_tally(view, reading->key, fw_view_onset(view, reading->key));
        if (fw_tally_excess(&own) > cause->level / 2 * own.total)
            continue; /* What is this large is judged by itself, or a small alert could hide a grave one. */
        FwTally since = fw_view_tally(view, reading->key, onset);
        if (since.hits > fw_view_tally(view, reading->key, late).hits && fw_rise_may_join(view, reading->key, onset))
            add_member(cause, reading->key);
    }
}

/* A function is absent both when it was fixed and when its stage is not running. Only the first is a recovery. */
static bool is_in_its_stage(const FwDetector *detector, const FwCause *cause, const FwRow *window) {
    for (const FwRow *row = detector->memory.rows; row < detector->memory.rows + FW_MEMORY_ROWS; row++)
        if (row->held && row_shows(row, cause) &&
            fw_row_distance(window, row, cause->members, cause->n_members) < SAME_STAGE)
            return true;
    return false;
}

/* It stays up down to about a third of the bar that it had to pass. */
static bool is_up(const FwTally *tally, FwBar bar) {
    return tally->hits >= 2 && fw_tally_excess(tally) >= bar.min_rise / 3 * tally->work &&
           tally->seen >= (1 + (bar.ratio - 1) * 0.4) * tally->expected;
}

static void follow(FwDetector *detector, FwCause *cause, const FwView *view, const FwTurn *turn) {
    int from = fw_view_position(view, cause->onset_step);
    int recent = FW_MAX(from, view->count - view->bar.hits);
    bool up = false;
    double seen = 0, excess = 0, total = 1;
    for (size_t i = 0; i < cause->n_core; i++) {
        FwTally tally = fw_view_tally(view, cause->members[i], from);
        bool member_up = is_up(&tally, view->bar);
        up |= member_up;
        if (member_up && tally.hit_now && tally.hits >= view->bar.hits - 1)
            cause->shown_step = detector->cadence.step;
        seen += fw_view_tally(view, cause->members[i], recent).seen;
        excess += fw_tally_excess(&tally);
        total = FW_MAX(tally.total, 1);
    }
    if (cause->state != FW_CAUSE_RETURNED)
        cause->level = FW_MAX(cause->level, (float)(excess / total));
    cause->alert->after = FW_MIN(seen / FW_MAX(fw_view_tally(view, 0, recent).total, 1), 1);

    if (up)
        cause->calm = 0;
    else if (turn->begins_step)
        cause->calm += is_in_its_stage(detector, cause, turn->row) ? CALM_IN_ITS_STAGE : 1;
    if (cause->calm >= CALM_TO_RECOVER)
        recover(detector, cause, turn->events);
}

static void settle(FwDetector *detector, FwCause *cause) {
    /* Nothing is learnt while another cause is open. */
    if (any_cause(detector, is_open) || ++cause->calm < SETTLING_STEPS)
        return;
    cause->state = FW_CAUSE_FREE;
    forget_evidence(detector, cause);
    fw_cause_clear(cause);
}

/* A function's class, or the prefix of a C name: "ZSTD" in "ZSTD_compressBlock". */
static size_t family_size(const char *name) {
    const char *end = NULL;
    for (const char *scope = name; (scope = strstr(scope, "::")); scope += 2)
        end = scope;
    if (!end && strchr(name, '/'))
        end = strrchr(name, '.');
    if (!end)
        end = strchr(name + strspn(name, "_"), '_');
    return end && end - name >= 3 ? (size_t)(end - name) : 0;
}

static bool same_family(const char *a, const char *b) {
    size_t size = family_size(a);
    return size && size == family_size(b) && memcmp(a, b, size) == 0;
}

/* Whether a later rise is more of the same: a part of the risen group, a callee, or a sibling in a new library. */
static bool is_kin(const FwCause *cause, const FwRise *rise, const FwWindow *window) {
    const FwAlert *alert = cause->alert;
    for (size_t i = 0; i < cause->n_core; i++) {
        const FwCost *core = fw_window_find(window, cause->members[i]);
        if ((core && fw_cost_is_in(rise->lead, core)) || fw_cost_caller(rise->lead) == fw_short_key(cause->members[i]))
            return true;
    }
    if (alert->before >= cause->level / 4)
        return false;
    bool kin = same_family(alert->function, rise->lead->name);
    for (size_t i = 0; i < alert->related.count && !kin; i++)
        kin = same_family(alert->related.items[i], rise->lead->name);
    return kin;
}

/* A new release or a nightly run brings several unknown stages, one after the other. They are one piece of news. */
static FwCause *find_wholesale(FwDetector *detector, const FwView *view, int onset) {
    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++)
        if (is_active(cause) && cause->wholesale && fw_view_is_other_workload(view, onset))
            return cause;
    return NULL;
}

/* The cause that has most of the rise among its members, or is its kin. */
static FwCause *find_known(FwDetector *detector, const FwRise *rise, const FwWindow *window) {
    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++) {
        if (is_spoken_for(cause) && is_kin(cause, rise, window))
            return cause;
        if (rise->group && has_member(cause, rise->group->key) && has_member(cause, rise->lead->key))
            return cause;
        double known = 0, all = 0;
        for (const FwTally *member = rise->members; member < rise->members + rise->n_members; member++) {
            double excess = fw_key_kind(member->key) == FW_COST_FUNCTION ? fw_tally_excess(member) : 0;
            all += excess;
            known += has_member(cause, member->key) ? excess : 0;
        }
        if (known > all / 2)
            return cause;
    }
    return NULL;
}

/* A free entry, else the past cause that was seen longest ago. */
static FwCause *find_room(FwDetector *detector) {
    FwCause *room = NULL;
    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++)
        if (!is_active(cause) && (!room || cause->shown_step < room->shown_step))
            room = cause;
    if (room)
        fw_cause_clear(room);
    return room;
}

/* The core is what the alert's shares were measured on. Earlier members follow, as far as there is room. */
static void set_members(FwCause *cause, const FwRise *rise) {
    FwCause earlier = *cause;
    cause->n_members = 0;
    if (rise->group)
        add_member(cause, rise->group->key);
    for (size_t i = 0; i < rise->n_members && !rise->group; i++)
        if (fw_rise_counts(rise, &rise->members[i]))
            add_member(cause, rise->members[i].key);
    cause->n_core = cause->n_members;
    add_member(cause, rise->lead->key);
    for (size_t i = 0; i < rise->n_members; i++)
        add_member(cause, rise->members[i].key);
    for (size_t i = 0; i < earlier.n_members; i++)
        add_member(cause, earlier.members[i]);
}

static void begin_visit(FwDetector *detector, FwCause *cause, FwCauseState state, const FwRise *rise,
                        const FwView *view) {
    if (!any_cause(detector, is_open))
        detector->episode++;
    cause->state = state;
    cause->wholesale |= fw_view_is_other_workload(view, rise->onset);
    cause->onset_step = view->steps[rise->onset]->step;
    cause->opened_step = cause->shown_step = detector->cadence.step;
    cause->opened_ms = detector->cadence.clock_ms;
    cause->calm = 0;
    set_members(cause, rise);
    hold_rows(detector);
}

static void announce(FwDetector *detector, FwCause *cause, const FwRise *rise, const FwView *view, const FwTurn *turn) {
    FwAlert *alert = fw_rise_describe(rise, view, turn->window, detector->cadence.span_ms);
    if (cause->state == FW_CAUSE_RETURNED) {
        alert->since_ms = cause->alert->since_ms;
        cause->opened_ms = detector->cadence.clock_ms;
    }
    FW_AUTO(fw_freep) char *source = fw_format("%s\n%lld", detector->series, (long long)detector->cadence.step);
    fw_alert_set_id(alert, source);
    if (turn->labels)
        fw_labels_add_all(&alert->labels, turn->labels, NULL);
    fw_alert_free(cause->alert);
    cause->alert = alert;
    cause->state = FW_CAUSE_FIRING;
    cause->calm = 0;
    cause->level = FW_MAX(cause->level, (float)fw_rise_level(rise));
    set_members(cause, rise);
    fw_alert_list_add(turn->events, fw_alert_copy(alert));
}

static bool is_news(const FwDetector *detector, const FwCause *cause, const FwRise *rise) {
    if (cause->state != FW_CAUSE_RETURNED)
        return !is_spoken_for(cause);
    return detector->cadence.step - cause->onset_step > 2 * cause->stay + FW_EVIDENCE_STEPS ||
           fw_rise_level(rise) > 2 * cause->level;
}

static void take_rise(FwDetector *detector, FwLane lane, const FwRise *rise, const FwView *view, const FwTurn *turn) {
    FwCause *cause = find_known(detector, rise, turn->window);
    if (!cause || cause->state == FW_CAUSE_PAST) {
        FwCause *wholesale = find_wholesale(detector, view, rise->onset);
        cause = wholesale ? wholesale : cause;
    }
    if (!cause) {
        cause = find_room(detector);
        if (!cause)
            return;
        cause->lane = lane;
        begin_visit(detector, cause, FW_CAUSE_FIRING, rise, view);
        announce(detector, cause, rise, view, turn);
    } else if (cause->state == FW_CAUSE_PAST) {
        cause->lane = lane;
        begin_visit(detector, cause, FW_CAUSE_RETURNED, rise, view);
        cause->alert->since_ms = view->steps[rise->onset]->time_ms;
    }
    if (is_news(detector, cause, rise))
        announce(detector, cause, rise, view, turn);
    for (size_t i = 0; i < rise->n_members; i++)
        add_member(cause, rise->members[i].key);
    if (cause->wholesale)
        add_to_core(cause, rise->lead->key);
    touch(detector, cause);
}

static int largest_first(const void *left, const void *right) {
    const FwTally *a = left, *b = right;
    return a->lasting != b->lasting ? FW_COMPARE(b->lasting, a->lasting) : FW_COMPARE(a->key, b->key);
}

static void look_for_rises(FwDetector *detector, FwLane lane, const FwView *view, const FwTurn *turn) {
    const FwStep *now = view->steps[view->count - 1];
    FW_AUTO(fw_freep) FwTally *triggers = FW_NEW(FwTally, now->n_readings + 1);
    size_t count = 0;
    for (size_t i = 0; i < now->n_readings; i++) {
        if (!now->readings[i].name)
            continue;
        triggers[count] = fw_view_tally(view, now->readings[i].key, 0);
        count += triggers[count].hit_now && fw_view_passes(view, &triggers[count]);
    }
    qsort(triggers, count, sizeof(*triggers), largest_first);

    for (size_t i = 0; i < count; i++) {
        FwRise rise;
        if (!is_excluded(detector, triggers[i].key, triggers[i].name) &&
            fw_rise_find(&rise, view, turn->window, triggers[i].key, is_excluded, detector))
            take_rise(detector, lane, &rise, view, turn);
    }
}

void fw_causes_judge(FwDetector *detector, FwLane lane, const FwTurn *turn) {
    FwView view = fw_evidence_view(&detector->evidence[lane], fw_detector_bar(detector, lane));
    if (view.count &&
        (lane == FW_LANE_FAST || !any_cause(detector, is_active) || any_cause(detector, is_active_and_slow)))
        look_for_rises(detector, lane, &view, turn);

    for (FwCause *cause = detector->causes; cause < detector->causes + FW_MAX_CAUSES; cause++) {
        if (!is_active(cause) || (cause->state == FW_CAUSE_SETTLING ? FW_LANE_FAST : cause->lane) != lane)
            continue;
        touch(detector, cause);
        view = fw_evidence_view(&detector->evidence[lane], view.bar); /* Closing a cause can empty the slow lane. */
        if (view.count)
            take_in_stragglers(detector, cause, &view);
        if (is_open(cause))
            follow(detector, cause, &view, turn);
        else if (turn->begins_step)
            settle(detector, cause);
    }
}
