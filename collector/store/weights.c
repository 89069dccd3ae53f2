#include "collector/store/weights.h"

#include "base/memory.h"

#include <string.h>

void fw_weights_clear(FwWeights *weights) {
    free(weights->by_word);
    free(weights->words);
    *weights = (FwWeights){ 0 };
}

void fw_weights_reset(FwWeights *weights) {
    for (size_t i = 0; i < weights->count; i++)
        weights->by_word[weights->words[i]] = (FwWeight){ 0 };
    weights->count = 0;
}

static void make_room(FwWeights *weights, uint32_t word) {
    size_t old = weights->n_words, n = (size_t)word + word / 4 + 64;
    weights->by_word = fw_realloc(weights->by_word, n, sizeof(FwWeight));
    memset(weights->by_word + old, 0, (n - old) * sizeof(FwWeight));
    weights->n_words = n;
}

static inline void add(FwWeights *weights, uint32_t word, uint64_t self, uint64_t total) {
    FwWeight *weight = &weights->by_word[word];
    if (!(weight->self | weight->total) && (self | total)) {
        FW_GROW(weights->words, weights->capacity, weights->count + 1);
        weights->words[weights->count++] = word;
    }
    weight->self = fw_add_capped(weight->self, self);
    weight->total = fw_add_capped(weight->total, total);
}

void fw_weights_add(FwWeights *weights, uint32_t word, uint64_t self, uint64_t total) {
    if (word >= weights->n_words)
        make_room(weights, word);
    add(weights, word, self, total);
}

void fw_weights_add_tree(FwWeights *weights, const FwStacks *stacks, const uint32_t *functions) {
    FW_AUTO(fw_freep) struct { uint64_t weight, nodes; } *below = fw_alloc(stacks->count, sizeof(*below));
    for (size_t i = stacks->count; i-- > 1;) {
        const FwNode *node = &stacks->nodes[i];
        below[node->parent].weight += below[i].weight + node->self;
        below[node->parent].nodes += below[i].nodes + 1;
        if (functions[i] >= weights->n_words)
            make_room(weights, functions[i]);
        __builtin_prefetch(&weights->by_word[functions[i]]);
    }
    for (size_t i = 1; i < stacks->count; i++) {
        uint64_t self = stacks->nodes[i].self, position = weights->position + i;
        uint64_t *until = &weights->by_word[functions[i]].counted_until;
        bool outermost = position >= *until;
        *until = outermost ? position + below[i].nodes + 1 : *until;
        add(weights, functions[i], self, outermost ? below[i].weight + self : 0);
    }
    weights->position += stacks->count;
}

void fw_measures_clear(FwMeasures *measures) {
    free(measures->items);
    *measures = (FwMeasures){ 0 };
}

void fw_measures_add(FwMeasures *measures, uint32_t word, uint64_t weight) {
    for (size_t i = 0; i < measures->count; i++) {
        if (measures->items[i].word == word) {
            measures->items[i].weight = fw_add_capped(measures->items[i].weight, weight);
            return;
        }
    }
    FW_GROW(measures->items, measures->capacity, measures->count + 1);
    measures->items[measures->count++] = (FwMeasure){ word, weight };
}

FwMeasures fw_measures_of(const FwWeights *weights) {
    FwMeasures measures = { FW_NEW(FwMeasure, weights->count + 1), weights->count, weights->count + 1 };
    for (size_t i = 0; i < weights->count; i++)
        measures.items[i] = (FwMeasure){ weights->words[i], weights->by_word[weights->words[i]].self };
    return measures;
}
