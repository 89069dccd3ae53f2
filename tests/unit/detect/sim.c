#include "sim.h"

#include "base/memory.h"
#include "base/text.h"

enum { OWN = 10, TINY = 40, MAX_PARTS = 3 * OWN + TINY + SIM_EXTRAS };

typedef struct {
    char name[48];
    const char *area, *rules, *stack;
    double weight;
} Part;

typedef struct {
    Part items[MAX_PARTS];
    size_t count;
    double sum;
} Parts;

void sim_init(Sim *sim, uint64_t seed) {
    *sim = (Sim){ .seed = seed,
                  .settings = fw_detect_defaults,
                  .executors = 1,
                  .span_ms = FW_MINUTE_MS,
                  .time_ms = SIM_START_MS,
                  .samples = 6000,
                  .known_factor = 1,
                  .spread_factor = 1 };
    sim->detector = fw_detector_new(&sim->settings, "host/sim");
}

void sim_clear(Sim *sim) {
    fw_detector_free(sim->detector);
    fw_alert_list_clear(&sim->events);
    for (size_t i = 0; i < SIM_RECORDS; i++)
        fw_buffer_clear(&sim->records[i]);
}

static double uniform(Sim *sim) {
    return (double)(test_random(&sim->seed) >> 11) / (double)(UINT64_C(1) << 53);
}

static Part *add_part(Sim *sim, Parts *parts, const char *area, double weight) {
    Part *part = &parts->items[parts->count++];
    *part = (Part){ .area = area, .stack = "job/Task.run", .weight = weight * (0.8 + 0.4 * uniform(sim)) };
    parts->sum += part->weight;
    return part;
}

static const char *const areas[] = { "Scan/IO", "Join", "Aggregate", "Sort", "Framework", "Expression", "Memory" };

static void add_stage(Sim *sim, Parts *parts, int stage, double share) {
    for (int i = 0; i < OWN; i++) {
        Part *part = add_part(sim, parts, areas[stage % 4], share / 2.93 / (i + 1));
        snprintf(part->name, sizeof(part->name), "job/Stage%d.f%d", stage, i);
    }
}

/* Returns the stage that fills most of the window. The first visits go through every kind. */
static int add_stages(Sim *sim, Parts *parts, int executor) {
    int before = sim->stage[executor];
    if (sim->left[executor]-- == 0) {
        bool first_pass = sim->visits[executor] < SIM_STAGES;
        sim->stage[executor] = (first_pass ? sim->visits[executor] + executor : (int)(uniform(sim) * 64)) % SIM_STAGES;
        sim->left[executor] = first_pass ? 1 + (int)(uniform(sim) * 3) : (int)(uniform(sim) * 6);
        sim->visits[executor]++;
    }
    int stage = sim->forced ? sim->forced - 1 : sim->stage[executor];
    double rest = before != stage && !sim->forced ? uniform(sim) / 2 : 0;
    add_stage(sim, parts, stage, 0.65 * (1 - rest));
    if (rest > 0)
        add_stage(sim, parts, before, 0.65 * rest);
    return stage;
}

static void add_common(Sim *sim, Parts *parts) {
    for (int i = 0; i < OWN; i++) {
        double weight = i < 2 ? 0.08 : 0.1 / (i + 1);
        if (i == 0)
            weight *= sim->known_factor + sim->inlined;
        Part *part = add_part(sim, parts, "Framework", i == 1 && sim->inlined ? 0 : weight);
        snprintf(part->name, sizeof(part->name), "job/Shared.f%d", i);
        part->stack = i == 1 ? "job/Task.run\n" SIM_KNOWN : part->stack;
    }
    for (int i = 0; i < TINY; i++) {
        Part *part = add_part(sim, parts, "Memory", 0.0012 * sim->spread_factor);
        snprintf(part->name, sizeof(part->name), "tiny%d", i);
        part->rules = "tiny";
    }
}

static void add_extras(Sim *sim, Parts *parts, int stage) {
    double base = parts->sum;
    for (const SimExtra *extra = sim->extras; extra < sim->extras + SIM_EXTRAS; extra++) {
        if (!extra->name || (extra->stages && !(extra->stages >> stage & 1)))
            continue;
        Part *part = add_part(sim, parts, "Expression", base * extra->share / (1 - extra->share));
        snprintf(part->name, sizeof(part->name), "%s", extra->name);
    }
}

static void add_groups(const Sim *sim, FwWindow *window) {
    size_t n_functions = window->n_costs;
    for (size_t g = 0; g <= FW_COUNT(areas); g++) {
        FwCost group = { .kind = FW_COST_RULE, .name = "tiny", .advice = "Allocate less.", .arm = sim->arm };
        if (g < FW_COUNT(areas))
            group = (FwCost){ .kind = FW_COST_AREA, .name = areas[g] };
        for (size_t i = 0; i < n_functions; i++) {
            if (fw_cost_is_in(&window->costs[i], &group)) {
                group.work = group.weight += window->costs[i].weight;
                group.top = group.top ? group.top : window->costs[i].name;
            }
        }
        if (group.weight)
            fw_window_add(window, &group);
    }
}

FwWindow *sim_window(Sim *sim, int executor, int64_t time_ms) {
    Parts parts = { .count = 0 };
    int stage = add_stages(sim, &parts, executor);
    add_common(sim, &parts);
    add_extras(sim, &parts, stage);

    char file[96];
    snprintf(file, sizeof(file), "/spool/job@app-%d_%d_77_20260101-%06d.html", sim->jvm, executor,
             (int)(time_ms / FW_SECOND_MS % 1000000));
    FwWindow *window = fw_window_new("cpu", "samples", file, time_ms);
    for (const Part *part = parts.items; part < parts.items + parts.count; part++) {
        uint64_t weight = (uint64_t)(part->weight / parts.sum * sim->samples * (1 - sim->jit) + uniform(sim));
        FwCost cost = { .name = part->name,
                        .weight = weight,
                        .work = weight,
                        .area = part->area,
                        .rules = part->rules,
                        .stack = part->stack };
        if (weight)
            fw_window_add(window, &cost);
        window->work += weight;
    }
    add_groups(sim, window);
    uint64_t jit = (uint64_t)(sim->jit * sim->samples);
    if (jit)
        fw_window_add(window, &(FwCost){ .kind = FW_COST_AREA, .name = "JIT", .weight = jit, .top = "Compile::run" });
    window->samples = window->total = window->work + jit;
    window->interval_ns = 10000000;
    fw_window_finish(window);
    return window;
}

static int put(void *context, uint32_t record, const void *data, size_t size, FwError *err) {
    (void)err;
    Sim *sim = context;
    assert_in_range(record, 0, SIM_RECORDS - 1);
    fw_buffer_clear(&sim->records[record]);
    if (data)
        fw_buffer_add(&sim->records[record], data, size);
    sim->saved_bytes += size;
    return 0;
}

void sim_save(Sim *sim) {
    assert_int_equal(fw_detector_save(sim->detector, put, sim, NULL), 0);
}

void sim_reload(Sim *sim) {
    sim_save(sim);
    fw_detector_free(sim->detector);
    sim->detector = fw_detector_new(&sim->settings, "host/sim");
    FwError err;
    for (uint32_t i = 0; i < SIM_RECORDS; i++)
        if (sim->records[i].size &&
            fw_detector_load(sim->detector, i, sim->records[i].data, sim->records[i].size, &err) < 0)
            fail_msg("%s", err.message);
}

FwWindowUse sim_feed(Sim *sim, FwWindow *window, int64_t now_ms) {
    FW_AUTO(fw_labels_clear) FwLabels labels = { 0 };
    fw_labels_set(&labels, "job", "etl", NULL);
    FwWindowUse use = sim->seeding ? fw_detector_seed(sim->detector, window, now_ms)
                                   : fw_detector_step(sim->detector, window, &labels, now_ms, &sim->events);
    fw_window_free(window);
    if (sim->reload)
        sim_reload(sim);
    return use;
}

void sim_run(Sim *sim, int steps) {
    for (int step = 0; step < steps; step++) {
        for (int executor = 0; executor < sim->executors; executor++) {
            int64_t time_ms = sim->time_ms + sim->span_ms * executor / 9;
            sim_feed(sim, sim_window(sim, executor, time_ms), time_ms);
        }
        sim->time_ms += sim->span_ms;
    }
}

int sim_await(Sim *sim, int limit) {
    size_t before = sim->events.count;
    int steps = 0;
    for (; steps < limit && sim->events.count == before; steps++)
        sim_run(sim, 1);
    sim_expect_events(sim, before + 1);
    return steps;
}

const FwAlert *sim_last(const Sim *sim) {
    assert_true(sim->events.count > 0);
    return sim->events.items[sim->events.count - 1];
}

void sim_expect_events(const Sim *sim, size_t count) {
    for (size_t i = 0; i < sim->events.count && sim->events.count != count; i++) {
        FW_AUTO(fw_freep) char *title = fw_alert_title(sim->events.items[i]);
        print_error("step %lld: %s\n", (long long)((sim->events.items[i]->time_ms - SIM_START_MS) / sim->span_ms),
                    title);
    }
    assert_int_equal(sim->events.count, count);
}
