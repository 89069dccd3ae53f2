/* A constructed, seeded Spark job for the detector's tests. Each executor runs eight kinds of stage in random order,
 * for one to six windows each. A stage has ten functions of its own, and all share ten more.
 * Change the fields between runs to make things happen. */
#pragma once
#include "base/time.h"
#include "detect/detector.h"
#include "tests/unit/unit.h"

#define SIM_START_MS INT64_C(1767225600000)
#define SIM_KNOWN "job/Shared.f0"  /* about 8% of every window */
#define SIM_CALLEE "job/Shared.f1" /* as much again, and called by SIM_KNOWN */

enum { SIM_STAGES = 8, SIM_NIGHTLY = SIM_STAGES, SIM_EXECUTORS = 8, SIM_RECORDS = 512, SIM_EXTRAS = 3 };

typedef struct {
    const char *name;
    double share;
    int stages; /* a mask of those that run it; 0 for all */
} SimExtra;

typedef struct {
    uint64_t seed;
    FwDetectSettings settings;
    int executors;
    int64_t span_ms, time_ms;
    double samples;
    int jvm;    /* part of the files' names */
    int forced; /* 1 + the stage that every executor runs */

    SimExtra extras[SIM_EXTRAS];
    double known_factor;
    double spread_factor; /* of forty tiny functions that make up the area "Memory" and the rule "tiny" */
    double jit;           /* share of the JIT compiler */
    bool inlined;         /* SIM_CALLEE's time shows in SIM_KNOWN */
    bool arm;             /* the rule "tiny" is an ARM one */
    bool seeding, reload; /* the second makes a new detector from the saved records after every window */

    FwDetector *detector;
    FwAlertList events;
    FwBuffer records[SIM_RECORDS];
    size_t saved_bytes;
    int stage[SIM_EXECUTORS], left[SIM_EXECUTORS], visits[SIM_EXECUTORS];
} Sim;

/* One executor, and a window of 6,000 samples each minute. */
void sim_init(Sim *sim, uint64_t seed);
void sim_clear(Sim *sim);

FwWindow *sim_window(Sim *sim, int executor, int64_t time_ms);
/* Takes @window. */
FwWindowUse sim_feed(Sim *sim, FwWindow *window, int64_t now_ms);
void sim_run(Sim *sim, int steps);
/* Runs until there is one more event, and returns how many steps that took; fails the test after @limit. */
int sim_await(Sim *sim, int limit);
void sim_save(Sim *sim);
void sim_reload(Sim *sim);

const FwAlert *sim_last(const Sim *sim);
/* Fails the test, showing the events, unless there are @count. */
void sim_expect_events(const Sim *sim, size_t count);
