/* detect/threshold.h: the user's plain limits on a share, for one series. Zeroed means no history. */
#pragma once
#include "base/pattern.h"
#include "detect/cadence.h"
#include "detect/settings.h"

enum { FW_GAUGE_BUCKETS = 16 };

/* Whole steps, of at least an eighth of the threshold's period. */
typedef struct {
    int64_t time_ms, clock_ms; /* at its start */
    int64_t steps;
    float part, total;
} FwBucket;

typedef struct {
    uint64_t identity; /* of the threshold's settings; 0 in a free entry */
    int64_t last_step;
    FwBucket buckets[FW_GAUGE_BUCKETS]; /* newest first */
    FwAlert *alert;                     /* while it fires */
    FwPattern *pattern;                 /* compiled on first use, and not stored */
} FwGauge;

typedef struct {
    FwGauge *gauges[FW_MAX_THRESHOLDS];
    bool changed[FW_MAX_THRESHOLDS];
} FwGauges;

void fw_gauges_clear(FwGauges *gauges);

/* Adds a window to each threshold that applies. One that was changed or removed since the last window is resolved. */
void fw_gauges_step(FwGauges *gauges, const FwDetectSettings *settings, const char *series, const FwCadence *cadence,
                    const FwWindow *window, const FwLabels *labels, FwAlertList *events);

/* Resolves the alert @id, or with NULL all of them. An accepted one stays quiet until its share has fallen. */
bool fw_gauges_resolve(FwGauges *gauges, const char *id, FwAlertReason reason, int64_t time_ms, FwAlertList *events);
uint32_t fw_gauges_firing(const FwGauges *gauges);

void fw_gauge_encode(const FwGauge *gauge, FwBuffer *out);
void fw_gauge_decode(FwGauges *gauges, size_t slot, FwCursor *in);
