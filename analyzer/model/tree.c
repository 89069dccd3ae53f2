#include "model/tree.h"

#include "base/memory.h"

#include <string.h>

uint64_t *fw_tree_totals(const FwProfile *profile) {
    uint64_t *total = FW_NEW(uint64_t, profile->n_nodes);
    for (uint32_t node = profile->n_nodes - 1; node > FW_ROOT; node--) {
        total[node] += profile->nodes[node].self;
        total[profile->nodes[node].parent] += total[node];
    }
    total[FW_ROOT] += profile->nodes[FW_ROOT].self;
    return total;
}

static int compare_frames(const void *left, const void *right, void *profile) {
    FwFrame a = fw_profile_frame(profile, *(const uint32_t *)left),
            b = fw_profile_frame(profile, *(const uint32_t *)right);
    int order = strcmp(a.name, b.name);
    if (!order)
        order = FW_COMPARE(a.type, b.type);
    return order ? order : strcmp(a.location ? a.location : "", b.location ? b.location : "");
}

uint32_t *fw_tree_sorted_frames(const FwProfile *profile) {
    uint32_t n_frames = fw_profile_n_frames(profile), *frames = FW_NEW(uint32_t, n_frames);
    for (uint32_t frame = 0; frame < n_frames; frame++)
        frames[frame] = frame;
    qsort_r(frames, n_frames, sizeof(*frames), compare_frames, (void *)profile);
    return frames;
}

/* Fills the lists of children, which end with 0. Going through the nodes frame by frame sorts them in linear time. */
static void link_children(const FwProfile *profile, const uint64_t *total, const uint32_t *sorted_frames,
                          uint32_t *first, uint32_t *next) {
    FW_AUTO(fw_freep) uint32_t *of_frame = FW_NEW(uint32_t, fw_profile_n_frames(profile));
    for (uint32_t node = 1; node < profile->n_nodes; node++) {
        if (total[node]) {
            next[node] = of_frame[profile->nodes[node].frame];
            of_frame[profile->nodes[node].frame] = node;
        }
    }
    for (uint32_t rank = fw_profile_n_frames(profile); rank--;) {
        for (uint32_t node = of_frame[sorted_frames[rank]], following; node; node = following) {
            following = next[node];
            next[node] = first[profile->nodes[node].parent];
            first[profile->nodes[node].parent] = node;
        }
    }
}

void fw_tree_init_sorted(FwTree *tree, const FwProfile *profile, const uint32_t *sorted_frames) {
    *tree = (FwTree){ .order = FW_NEW(uint32_t, profile->n_nodes),
                      .n = 1,
                      .depth = FW_NEW(uint32_t, profile->n_nodes),
                      .total = fw_tree_totals(profile) };
    FW_AUTO(fw_freep) uint32_t *first = FW_NEW(uint32_t, profile->n_nodes);
    FW_AUTO(fw_freep) uint32_t *next = FW_NEW(uint32_t, profile->n_nodes);
    link_children(profile, tree->total, sorted_frames, first, next);

    for (uint32_t node = first[FW_ROOT]; node;) {
        tree->order[tree->n++] = node;
        tree->depth[node] = tree->depth[profile->nodes[node].parent] + 1;
        tree->max_depth = FW_MAX(tree->max_depth, tree->depth[node]);
        if (first[node]) {
            node = first[node];
            continue;
        }
        while (node && !next[node])
            node = profile->nodes[node].parent;
        node = next[node];
    }
}

void fw_tree_init(FwTree *tree, const FwProfile *profile) {
    FW_AUTO(fw_freep) uint32_t *sorted_frames = fw_tree_sorted_frames(profile);
    fw_tree_init_sorted(tree, profile, sorted_frames);
}

void fw_tree_clear(FwTree *tree) {
    free(tree->order);
    free(tree->depth);
    free(tree->total);
    *tree = (FwTree){ 0 };
}
