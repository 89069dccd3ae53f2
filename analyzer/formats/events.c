#include "formats/events.h"

#include "base/text.h"

#include <strings.h>

const char *fw_event_name(const char *name) {
    static const struct {
        const char *own, *ours;
    } names[] = {
        { "cpu", "cpu" },          { "cycles", "cpu" },     { "cpu-cycles", "cpu" }, { "cpu_cycles", "cpu" },
        { "cpu-clock", "cpu" },    { "task-clock", "cpu" }, { "itimer", "cpu" },     { "ctimer", "cpu" },
        { "wall", "wall" },        { "alloc", "alloc" },    { "lock", "lock" },      { "nativemem", "nativemem" },
        { "malloc", "nativemem" },
    };
    /* perf adds modifiers and a PMU: "cycles:ppp", "armv8_pmuv3_0/cycles/u". */
    const char *slash = strchr(name, '/'), *bare = slash ? slash + 1 : name;
    size_t size = strcspn(bare, ":/,");
    for (size_t i = 0; i < FW_COUNT(names); i++)
        if (strlen(names[i].own) == size && strncasecmp(bare, names[i].own, size) == 0)
            return names[i].ours;
    return name;
}

bool fw_event_is_time(const char *name) {
    return fw_text_equal(name, "cpu") || fw_text_equal(name, "wall");
}

int fw_event_rank(const char *name) {
    return fw_text_equal(name, "cpu") ? 0 : fw_text_equal(name, "wall") ? 1 : 2;
}

const char *fw_event_period_unit(const char *own_name) {
    return strstr(own_name, "-clock") ? "ns" : strstr(own_name, "cycles") ? "cycles" : "events";
}

int fw_events_add(FwReading *reading, const char *name, const char *own_name, const char *metrics, size_t *out) {
    FwReadInfo *info = reading->info;
    FwEventInfo event = { 0 };
    snprintf(event.name, sizeof(event.name), "%s", name);
    snprintf(event.own_name, sizeof(event.own_name), "%s", own_name);
    snprintf(event.metrics, sizeof(event.metrics), "%s", metrics);
    bool name_taken = false;
    for (*out = 0; *out < info->n_events; ++*out) {
        const FwEventInfo *known = &info->events[*out];
        bool same_name = fw_text_equal(known->name, event.name);
        if (fw_text_equal(known->own_name, event.own_name) && (*own_name || same_name))
            return 0;
        name_taken |= same_name;
    }
    if (info->n_events == FW_READ_MAX_EVENTS)
        return fw_error_set(reading->err, FW_READ_TOO_LARGE, "it has more kinds of event than the limit of %d",
                            FW_READ_MAX_EVENTS);
    if (name_taken && *own_name)
        memcpy(event.name, event.own_name, sizeof(event.name));
    info->events[info->n_events++] = event;
    return 0;
}

/* Lower is better, and negative is no match. */
static int match(const FwEventInfo *event, const char *asked) {
    if (!asked)
        return fw_event_rank(event->name);
    size_t size = strlen(asked);
    if (strcasecmp(event->own_name, asked) == 0)
        return 0;
    if (strcasecmp(event->name, asked) == 0)
        return 1;
    if (strncasecmp(event->own_name, asked, size) == 0 && event->own_name[size] == ':')
        return 2;
    if (*event->own_name)
        return fw_text_equal(fw_event_name(event->own_name), asked) ? 3 : -1;
    return fw_text_equal(event->name, fw_event_name(asked)) ? 3 : -1;
}

static size_t best_event(const FwReading *reading) {
    size_t best = SIZE_MAX;
    int best_score = INT32_MAX;
    for (size_t i = 0; i < reading->info->n_events; i++) {
        int score = match(&reading->info->events[i], reading->options.event);
        if (score >= 0 && score < best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

bool fw_events_wanted(const FwReading *reading, size_t event) {
    return (reading->windowing && !reading->options.event) || best_event(reading) == event;
}

int fw_events_check(FwReading *reading) {
    if (!reading->options.event || best_event(reading) != SIZE_MAX)
        return 0;
    FW_AUTO(fw_buffer_clear) FwBuffer list = { 0 };
    for (size_t i = 0; i < reading->info->n_events; i++) {
        const FwEventInfo *event = &reading->info->events[i];
        fw_buffer_printf(&list, "%s%s", i ? ", " : "", event->name);
        if (*event->own_name && !fw_text_equal(event->own_name, event->name))
            fw_buffer_printf(&list, " (%s)", event->own_name);
    }
    return fw_error_set(reading->err, FW_READ_NO_EVENT, "it has no %s event; it holds %s", reading->options.event,
                        list.size ? list.data : "no samples");
}

bool fw_metric_is(const FwReading *reading, const char *name) {
    return reading->options.metric && strcasecmp(reading->options.metric, name) == 0;
}

bool fw_metric_is_count(const FwReading *reading) {
    return fw_metric_is(reading, "samples") || fw_metric_is(reading, "count");
}

int fw_metric_missing(FwReading *reading, size_t event) {
    const FwEventInfo *info = &reading->info->events[event];
    return fw_error_set(reading->err, FW_READ_NO_EVENT, "its %s event has no metric '%s'; it has %s", info->name,
                        reading->options.metric, info->metrics);
}
