/* collector/store/stacks.h: call trees over the lexicon's words, so that adding them up never touches a name. */
#pragma once

#include "model/profile.h"

/* As in a profile, node 0 is the root and parents come first; a node's frame is a word. Zeroed means empty. */
typedef struct {
    FwNode *nodes;
    size_t count, capacity;
} FwStacks;

void fw_stacks_clear(FwStacks *stacks);
/* By node: its weight with all that it calls. The caller frees them. */
uint64_t *fw_stacks_totals(const FwStacks *stacks);

/* A sum of trees. Zeroed means empty. */
typedef struct {
    FwStacks stacks;
    uint32_t *first_child; /* five nodes in six are a first child, which needs no hashing */
    size_t first_child_capacity;
    uint32_t *slots; /* the other children; 0 is free */
    size_t n_slots, n_hashed;
} FwTreeSum;

void fw_tree_sum_clear(FwTreeSum *sum);
void fw_tree_sum_add(FwTreeSum *sum, const FwStacks *stacks);
/* Adds each stack as "@marker; leaf". */
void fw_tree_sum_add_leaves(FwTreeSum *sum, const FwStacks *stacks, uint32_t marker);

/* If there are over @max_nodes, shortens the lightest stacks to "callers that are kept; @marker; leaf", and returns
 * true. The total and each word's self weight stay as they were, so the result may exceed @max_nodes by the number
 * of distinct leaves. */
bool fw_tree_sum_trim(FwTreeSum *sum, size_t max_nodes, uint32_t marker);
