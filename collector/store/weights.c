#include "collector/store/weights.h"

#include "base/memory.h"

#include <string.h>

void fw_weights_clear(FwWeights *weights) {
    free(weights->by_word);
    free(weights->words);
    free(weights->counted_until);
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
    weights->counted_until = fw_realloc(weights->counted_until, n, sizeof(uint32_t));
    memset(weights->by_word + old, 0, (n - old) * sizeof(FwWeight));
    memset(weights->counted_until + old, 0, (n - old) * sizeof(uint32_t));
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
    FW_AUTO(fw_freep) uint64_t *total = fw_stacks_totals(stacks);
    FW_AUTO(fw_freep) uint32_t *below = FW_NEW(uint32_t, stacks->count + 1);
    for (size_t i = stacks->count; i-- > 1;) {
        below[stacks->nodes[i].parent] += below[i] + 1;
        if (functions[i] >= weights->n_words)
            make_room(weights, functions[i]);
    }
    for (uint32_t i = 1; i < stacks->count; i++) {
        uint32_t *until = &weights->counted_until[functions[i]];
        bool outermost = i >= *until;
        if (outermost)
            *until = i + below[i] + 1;
        add(weights, functions[i], stacks->nodes[i].self, outermost ? total[i] : 0);
    }
    for (size_t i = 1; i < stacks->count; i++)
        weights->counted_until[functions[i]] = 0;
}
