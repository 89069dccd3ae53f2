/* model/tree.h: walking a profile's tree. */
#pragma once
#include "model/profile.h"

/* The nodes that have weight under them, depth first, the root included. Children go in order of name, so the walk
 * does not depend on the order in which stacks were added. */
typedef struct {
    uint32_t *order; /* n nodes, starting with the root */
    uint32_t n;
    uint32_t *depth; /* by node; 0 at the root */
    uint64_t *total; /* by node: its weight with all that it calls */
    uint32_t max_depth;
} FwTree;

void fw_tree_init(FwTree *tree, const FwProfile *profile);
void fw_tree_clear(FwTree *tree);

/* Just the totals, by node. The caller frees them. */
uint64_t *fw_tree_totals(const FwProfile *profile);
/* Every frame's number, in order of name, type and location. The caller frees them. */
uint32_t *fw_tree_sorted_frames(const FwProfile *profile);
/* fw_tree_init for a caller that has the sorted frames already. */
void fw_tree_init_sorted(FwTree *tree, const FwProfile *profile, const uint32_t *sorted_frames);
