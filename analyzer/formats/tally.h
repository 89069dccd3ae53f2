/* formats/tally.h: adds up samples by event, window, thread and stack, then delivers a profile for each event and
 * window. All stacks share one tree, so memory follows the distinct stacks and not the number of samples. */
#pragma once
#include "formats/filter.h"

enum { FW_MAX_WINDOWS = 100000 };

typedef struct {
    uint32_t event, window;
    uint32_t thread; /* from fw_tally_thread */
    uint32_t stack;  /* a node of FwTally.stacks; FW_NONE for an idle thread that is left out */
} FwTallyKey;

typedef struct {
    int64_t start_ms, end_ms;
} FwSpan;

typedef struct {
    FwReading *reading;
    FwProfile *stacks; /* without weights: add frames and nodes to it */
    FwInterner keys;
    struct FwTallySum *sums; /* by key */
    size_t capacity;
    FwProfileMeta events[FW_READ_MAX_EVENTS]; /* no name in those that are not described */
    FwBuffer scratch;
} FwTally;

FwTally fw_tally_new(FwReading *reading);
void fw_tally_clear(FwTally *tally);

/* Only events that are described, and still wanted by then, are delivered. */
void fw_tally_describe(FwTally *tally, size_t event, const char *unit, int64_t interval_ns);
/* The frame of the sample's thread if stacks are to start with it; else FW_NONE. */
int fw_tally_thread(FwTally *tally, const FwSampleContext *context, uint32_t *out);
/* @n_samples is 0 if unknown. */
int fw_tally_add(FwTally *tally, FwTallyKey key, uint64_t weight, uint64_t n_samples);
/* @spans is by window. With only one, each event is delivered even if nothing was added to it. */
int fw_tally_deliver(FwTally *tally, const FwSpan *spans, size_t n_spans, const FwChunk *chunk);

/* The window of a sample that lies @elapsed_ns into a recording which is cut every window_ms from its start. */
int fw_tally_window(FwTally *tally, int64_t elapsed_ns, uint32_t *out);
/* Delivers such a recording. Its times may be on any clock: see fw_tally_anchor. */
int fw_tally_deliver_cut(FwTally *tally, int64_t start_ns, int64_t end_ns);
/* Moves spans that are not in calendar time so that the last one ends at the file's time. */
void fw_tally_anchor(const FwTally *tally, FwSpan *spans, size_t n_spans);
/* FW_READ_CANNOT_FILTER if the filter has a date, and @time_ns shows that the recording has another clock. */
int fw_tally_check_clock(const FwTally *tally, int64_t time_ns);
