#include "collector/store/stacks.h"

#include "base/memory.h"

void fw_stacks_clear(FwStacks *stacks) {
    free(stacks->nodes);
    *stacks = (FwStacks){ 0 };
}

uint64_t *fw_stacks_totals(const FwStacks *stacks) {
    uint64_t *total = FW_NEW(uint64_t, stacks->count + 1);
    for (size_t i = stacks->count; i-- > 0;) {
        total[i] += stacks->nodes[i].self;
        if (i != FW_ROOT)
            total[stacks->nodes[i].parent] += total[i];
    }
    return total;
}

void fw_tree_sum_clear(FwTreeSum *sum) {
    fw_stacks_clear(&sum->stacks);
    free(sum->first_child);
    free(sum->slots);
    *sum = (FwTreeSum){ 0 };
}

/* Makes sure of the root, and of room for @more nodes. */
static void reserve(FwTreeSum *sum, size_t more) {
    FW_GROW(sum->stacks.nodes, sum->stacks.capacity, sum->stacks.count + more + 1);
    FW_GROW(sum->first_child, sum->first_child_capacity, sum->stacks.count + more + 1);
    if (sum->stacks.count == 0) {
        sum->stacks.nodes[sum->stacks.count++] = (FwNode){ FW_NONE, FW_NONE, 0 };
        sum->first_child[FW_ROOT] = 0;
    }
}

static inline uint32_t *find_slot(const FwTreeSum *sum, uint32_t parent, uint32_t word) {
    size_t at = (((uint64_t)parent << 32 | word) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
    for (;; at++) {
        uint32_t *slot = &sum->slots[at & (sum->n_slots - 1)];
        const FwNode *node = &sum->stacks.nodes[*slot];
        if (!*slot || (node->parent == parent && node->frame == word))
            return slot;
    }
}

static void grow_slots(FwTreeSum *sum) {
    free(sum->slots);
    sum->n_slots = FW_MAX(sum->n_slots * 4, 4096);
    sum->slots = FW_NEW(uint32_t, sum->n_slots);
    for (uint32_t i = 1; i < sum->stacks.count; i++) {
        const FwNode *node = &sum->stacks.nodes[i];
        if (sum->first_child[node->parent] != i)
            *find_slot(sum, node->parent, node->frame) = i;
    }
}

/* The node for @word under @parent. There must be room for it. */
static inline uint32_t child(FwTreeSum *sum, uint32_t parent, uint32_t word) {
    uint32_t *link = &sum->first_child[parent];
    if (*link && sum->stacks.nodes[*link].frame != word) {
        if (sum->n_hashed * 2 >= sum->n_slots)
            grow_slots(sum);
        link = find_slot(sum, parent, word);
        sum->n_hashed += !*link;
    }
    if (!*link) {
        *link = (uint32_t)sum->stacks.count++;
        sum->stacks.nodes[*link] = (FwNode){ parent, word, 0 };
        sum->first_child[*link] = 0;
    }
    return *link;
}

void fw_tree_sum_add(FwTreeSum *sum, const FwStacks *stacks) {
    reserve(sum, stacks->count);
    if (stacks->count == 0)
        return;
    FW_AUTO(fw_freep) uint32_t *place = fw_realloc(NULL, stacks->count, sizeof(*place));
    place[FW_ROOT] = FW_ROOT;
    sum->stacks.nodes[FW_ROOT].self += stacks->nodes[FW_ROOT].self;
    for (size_t i = 1; i < stacks->count; i++) {
        const FwNode *node = &stacks->nodes[i];
        place[i] = child(sum, place[node->parent], node->frame);
        sum->stacks.nodes[place[i]].self += node->self;
    }
}

void fw_tree_sum_add_leaves(FwTreeSum *sum, const FwStacks *stacks, uint32_t marker) {
    reserve(sum, stacks->count + 1);
    uint32_t under = child(sum, FW_ROOT, marker);
    for (size_t i = 0; i < stacks->count; i++) {
        const FwNode *node = &stacks->nodes[i];
        if (!node->self)
            continue;
        uint32_t place = i == FW_ROOT ? FW_ROOT : child(sum, under, node->frame);
        sum->stacks.nodes[place].self += node->self;
    }
}

/* Counts weights in steps of about 6%. */
enum { STEP_BITS = 4, N_STEPS = 64 << STEP_BITS };

typedef struct {
    uint32_t counts[N_STEPS];
    uint64_t largest[N_STEPS];
} Histogram;

static inline void histogram_add(Histogram *histogram, uint64_t weight) {
    int shift = FW_MAX(63 - __builtin_clzll(weight | 1) - STEP_BITS, 0);
    size_t step = ((size_t)shift << STEP_BITS) + (weight >> shift);
    histogram->counts[step]++;
    histogram->largest[step] = FW_MAX(histogram->largest[step], weight);
}

/* A weight that at most @count of those added exceed. */
static uint64_t histogram_cut(const Histogram *histogram, size_t count) {
    size_t above = 0;
    for (size_t step = N_STEPS; step-- > 0;)
        if ((above += histogram->counts[step]) > count)
            return histogram->largest[step];
    return 0;
}

typedef struct {
    uint32_t marker;
    uint64_t keep_above; /* a node with a larger total stays as it is */
    uint64_t leaf_above; /* of the rest, a larger self weight hangs under its nearest kept caller */
    uint64_t hub_above;  /* and a smaller one under the nearest caller with a larger total than this */
} Cuts;

static void fold(const FwStacks *in, const uint64_t *total, Cuts cuts, FwTreeSum *out) {
    FW_AUTO(fw_freep) uint32_t *nearest = fw_realloc(NULL, in->count, sizeof(uint32_t));
    FW_AUTO(fw_freep) uint32_t *hub = fw_realloc(NULL, in->count, sizeof(uint32_t));
    nearest[FW_ROOT] = hub[FW_ROOT] = FW_ROOT;
    reserve(out, 0);
    out->stacks.nodes[FW_ROOT].self = in->nodes[FW_ROOT].self;
    for (size_t i = 1; i < in->count; i++) {
        const FwNode *node = &in->nodes[i];
        nearest[i] = nearest[node->parent];
        hub[i] = hub[node->parent];
        bool kept = total[i] > cuts.keep_above;
        if (!kept && !node->self)
            continue;

        if (out->stacks.count + 2 > FW_MIN(out->stacks.capacity, out->first_child_capacity))
            reserve(out, 2);
        uint32_t caller = kept || node->self > cuts.leaf_above ? nearest[i] : hub[i];
        bool parent_kept = node->parent == FW_ROOT || total[node->parent] > cuts.keep_above;
        if (!(parent_kept && caller == nearest[i]) && out->stacks.nodes[caller].frame != cuts.marker)
            caller = child(out, caller, cuts.marker);
        uint32_t place = child(out, caller, node->frame);
        out->stacks.nodes[place].self += node->self;
        if (kept)
            nearest[i] = place;
        if (kept && total[i] > cuts.hub_above)
            hub[i] = place;
    }
}

static void replace(FwTreeSum *sum, FwTreeSum *with) {
    fw_tree_sum_clear(sum);
    *sum = *with;
    *with = (FwTreeSum){ 0 };
}

/* Keeps the heavy nodes, and hangs every other leaf under the nearest of them. */
static void cut_light_callers(FwTreeSum *sum, size_t n_kept, Cuts *cuts) {
    FW_AUTO(fw_freep) uint64_t *total = fw_stacks_totals(&sum->stacks);
    FW_AUTO(fw_freep) Histogram *totals = FW_NEW(Histogram, 1);
    for (size_t i = 1; i < sum->stacks.count; i++)
        histogram_add(totals, total[i]);
    cuts->keep_above = histogram_cut(totals, n_kept);
    FwTreeSum folded = { 0 };
    fold(&sum->stacks, total, *cuts, &folded);
    replace(sum, &folded);
}

/* Gathers the lightest leaves under ever fewer callers, until the tree fits. */
static void gather_light_leaves(FwTreeSum *sum, size_t max_nodes, Cuts cuts) {
    FW_AUTO(fw_freep) uint64_t *total = fw_stacks_totals(&sum->stacks);
    FW_AUTO(fw_freep) Histogram *leaves = FW_NEW(Histogram, 1);
    for (size_t i = 1; i < sum->stacks.count; i++)
        if (total[i] <= cuts.keep_above)
            histogram_add(leaves, sum->stacks.nodes[i].self);
    cuts.leaf_above = histogram_cut(leaves, max_nodes / 5);
    cuts.hub_above = cuts.keep_above + 1;

    FwTreeSum folded = { 0 };
    do {
        cuts.hub_above = cuts.hub_above > total[FW_ROOT] / 16 ? total[FW_ROOT] : cuts.hub_above * 16;
        fw_tree_sum_clear(&folded);
        fold(&sum->stacks, total, cuts, &folded);
    } while (folded.stacks.count > max_nodes && cuts.hub_above < total[FW_ROOT]);
    replace(sum, &folded);
}

bool fw_tree_sum_trim(FwTreeSum *sum, size_t max_nodes, uint32_t marker) {
    if (sum->stacks.count <= max_nodes)
        return false;
    Cuts cuts = { .marker = marker };
    cut_light_callers(sum, max_nodes / 3, &cuts);
    if (sum->stacks.count > max_nodes)
        gather_light_leaves(sum, max_nodes, cuts);
    return true;
}
