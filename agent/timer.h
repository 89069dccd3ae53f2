/* agent/timer.h: one-shot timers on the monotonic clock. */
#pragma once
#include "base/time.h"

#include <systemd/sd-event.h>

/* It starts switched off. */
static inline int fw_timer_new(sd_event *loop, sd_event_time_handler_t handler, void *context, sd_event_source **out) {
    int r = sd_event_add_time(loop, out, CLOCK_MONOTONIC, UINT64_MAX - 1, 0, handler, context);
    return r < 0 ? r : sd_event_source_set_enabled(*out, SD_EVENT_OFF);
}

/* A long delay may run a little late, so that timers share a wake-up. */
static inline void fw_timer_set(sd_event_source *timer, int64_t delay_ms) {
    int64_t delay = FW_MAX(delay_ms, 0), slack_us = 1 + FW_MIN(delay * 50, 2000000);
    sd_event_source_set_time(timer, (uint64_t)(fw_time_monotonic_ms() + delay) * 1000);
    sd_event_source_set_time_accuracy(timer, (uint64_t)slack_us);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static inline void fw_timer_stop(sd_event_source *timer) {
    sd_event_source_set_enabled(timer, SD_EVENT_OFF);
}

static inline bool fw_timer_is_set(sd_event_source *timer) {
    int enabled = SD_EVENT_OFF;
    sd_event_source_get_enabled(timer, &enabled);
    return enabled != SD_EVENT_OFF;
}
