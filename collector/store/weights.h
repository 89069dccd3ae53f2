/* collector/store/weights.h: sums by word: of functions, or of classes, areas and rules.
 * They stop at INT64_MAX, which queries refuse to pass off as a sum. */
#pragma once

#include "collector/store/stacks.h"

typedef struct {
    uint64_t self, total;
    uint64_t counted_until; /* the position at which its outermost call ends */
} FwWeight;

/* Zeroed means empty. */
typedef struct {
    FwWeight *by_word;
    size_t n_words;
    uint32_t *words; /* those with any weight */
    size_t count, capacity;
    uint64_t position; /* counts the nodes of all the trees added */
} FwWeights;

void fw_weights_clear(FwWeights *weights);
/* Empties it, in time that depends only on what it held. */
void fw_weights_reset(FwWeights *weights);
void fw_weights_add(FwWeights *weights, uint32_t word, uint64_t self, uint64_t total);
/* Adds a tree whose nodes are in depth-first order, given each node's function. Recursion counts once. */
void fw_weights_add_tree(FwWeights *weights, const FwStacks *stacks, const uint32_t *functions);

/* Classes, areas and rules as a plain list. A profile has a few dozen, and an array by word is as long as the lexicon.
 */
typedef struct {
    uint32_t word;
    uint64_t weight;
} FwMeasure;

typedef struct {
    FwMeasure *items;
    size_t count, capacity;
} FwMeasures;

void fw_measures_clear(FwMeasures *measures);
void fw_measures_add(FwMeasures *measures, uint32_t word, uint64_t weight);
/* The self weights of @weights. */
FwMeasures fw_measures_of(const FwWeights *weights);
