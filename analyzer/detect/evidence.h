/* detect/evidence.h: what each function, area and rule cost in the last few steps, beside what was expected.
 * Amounts are in samples, so a thin window weighs little. Zeroed means empty. */
#pragma once
#include "detect/blend.h"

enum { FW_EVIDENCE_STEPS = 16 };
#define FW_NEW_FACTOR 10.0 /* what costs this many times its expected share is new, whatever traces it left before */

typedef struct {
    uint32_t key;
    uint16_t caller;
    float seen;
    float usual;    /* what this mix of stages used to cost */
    float expected; /* the same, scaled, and with room for a JVM that is warming up: what @seen is judged by */
    char *name;     /* once it has been a hit in this step, else NULL */
} FwReading;

/* The windows of one step, added up. */
typedef struct {
    int64_t step; /* 0 in a free entry */
    int64_t time_ms;
    float work, total;
    float seconds;       /* the time that @total stands for; 0 when unknown */
    FwReading *readings; /* by rising key */
    size_t n_readings;
} FwStep;

typedef struct {
    FwStep steps[FW_EVIDENCE_STEPS];
    bool changed[FW_EVIDENCE_STEPS];
} FwEvidence;

/* When a rise is worth an alert. */
typedef struct {
    double min_rise; /* extra share of the work */
    double ratio;    /* of seen to expected */
    int hits;        /* steps that each show it ... */
    int horizon;     /* ... among this many of the latest */
} FwBar;

/* What a window may cost beyond its blend, while its JVM warms up. */
typedef struct {
    double factor;
    double function, group; /* extra shares, for each function, and each area or rule */
} FwRoom;

/* The latest steps, oldest first. It points into the evidence. */
typedef struct {
    const FwStep *steps[FW_EVIDENCE_STEPS];
    int count;
    FwBar bar;
} FwView;

/* One key, over part of a view. */
typedef struct {
    uint32_t key;
    const char *name; /* NULL if it never was a hit */
    uint16_t caller;
    int hits;
    bool hit_now;
    double seen, usual, expected, work, total;
    double lasting; /* seen less expected, without the two steps where that is largest: a blip leaves nothing */
} FwTally;

void fw_evidence_clear(FwEvidence *evidence);
/* Adds a window to @step, which takes the place of the oldest if it is new. */
void fw_evidence_add(FwEvidence *evidence, int64_t step, const FwWindow *window, const FwBlend *blend, FwRoom room,
                     FwBar bar);
/* The step that covers @time_ms, else 0. */
int64_t fw_evidence_step_at(const FwEvidence *evidence, int64_t time_ms, int64_t span_ms);
/* Makes it as if @key had always cost what was expected. */
void fw_evidence_forget(FwEvidence *evidence, uint32_t key);
void fw_evidence_forget_all(FwEvidence *evidence);

FwView fw_evidence_view(const FwEvidence *evidence, FwBar bar);
/* Whether the reading is above expectation by more than sampling explains, and by enough to matter. */
bool fw_reading_is_hit(const FwReading *reading, const FwStep *step, FwBar bar);

/* Over the view's steps from position @from on. */
FwTally fw_view_tally(const FwView *view, uint32_t key, int from);
/* The position at which the rise of @key most likely began. */
int fw_view_onset(const FwView *view, uint32_t key);
/* The position of the first step from @step on. */
int fw_view_position(const FwView *view, int64_t step);

static inline double fw_tally_excess(const FwTally *tally) {
    return tally->seen - tally->expected;
}

/* The smallest rise that counts for @key, as a share of the work. */
double fw_bar_min_rise(FwBar bar, uint32_t key);
int fw_bar_hits(FwBar bar, uint32_t key);
/* The lasting rise that @tally needs, in samples. */
double fw_tally_needed(const FwTally *tally, FwBar bar);
/* Whether @tally, which is over the whole view, is worth an alert. */
bool fw_view_passes(const FwView *view, const FwTally *tally);

/* Whether the rise of @function, tallied from @from, is cost that left its caller or its callees: the JIT's inlining
 * moves self time that way with no change in the code. */
bool fw_view_only_moved(const FwView *view, const FwTally *function, int from);

/* Whether, from position @from on, most of the work is unexplained even without the function that rose most. */
bool fw_view_is_other_workload(const FwView *view, int from);

void fw_step_encode(const FwStep *step, FwBuffer *out);
void fw_step_decode(FwStep *step, FwCursor *in);
