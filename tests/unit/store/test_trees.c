/* Adding, trimming and packing trees. */
#include "base/memory.h"
#include "collector/store/internal.h"
#include "tests/unit/store/rig.h"

enum { N_WORDS = 40, MARKER = N_WORDS };

/* Long chains with a few wide nodes, and weights of every size. */
static FwStacks random_stacks(uint64_t *seed, size_t count, const uint32_t *words) {
    FwStacks stacks = { FW_NEW(FwNode, count), count, count };
    stacks.nodes[FW_ROOT] = (FwNode){ FW_NONE, FW_NONE, 3 };
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = test_random(seed) % 3 ? i - 1 : (uint32_t)(test_random(seed) % i);
        uint32_t word = (uint32_t)(test_random(seed) % N_WORDS);
        uint64_t self = test_random(seed) % 2 ? test_random(seed) >> (30 + test_random(seed) % 34) : 0;
        stacks.nodes[i] = (FwNode){ parent, words ? words[word] : word, self };
    }
    return stacks;
}

static void test_trimming_keeps_every_self_weight(void **state) {
    (void)state;
    for (uint64_t seed = 0, round = 0; round < 30; round++) {
        FW_AUTO(fw_tree_sum_clear) FwTreeSum sum = { 0 };
        uint64_t self[MARKER + 1] = { 0 };
        for (int i = 0; i < 3; i++) {
            FW_AUTO(fw_stacks_clear) FwStacks stacks = random_stacks(&seed, 3000, NULL);
            for (size_t node = 1; node < stacks.count; node++)
                self[stacks.nodes[node].frame] += stacks.nodes[node].self;
            fw_tree_sum_add(&sum, &stacks);
            size_t max_nodes = 30 + test_random(&seed) % 2000;
            assert_true(fw_tree_sum_trim(&sum, max_nodes, MARKER));
            assert_true(sum.stacks.count <= max_nodes + N_WORDS);
        }
        for (size_t i = 1; i < sum.stacks.count; i++) {
            const FwNode *node = &sum.stacks.nodes[i];
            assert_true(node->parent < i);
            assert_false(node->frame == MARKER && sum.stacks.nodes[node->parent].frame == MARKER);
            self[node->frame] -= node->self;
        }
        for (size_t word = 0; word <= MARKER; word++)
            assert_int_equal(self[word], 0);
        assert_int_equal(sum.stacks.nodes[FW_ROOT].self, 9);
        assert_false(fw_tree_sum_trim(&sum, sum.stacks.count, MARKER));
    }
}

static void test_damage_never_gives_a_wrong_tree(void **state) {
    Rig *rig = *state;
    FW_AUTO(fw_lexicon_unrefp) FwLexicon *lexicon = fw_store_lexicon(rig->store);
    uint32_t words[N_WORDS];
    for (int i = 0; i < N_WORDS; i++)
        words[i] = fw_lexicon_add(lexicon, (char[]){ 'f', (char)('A' + i) }, 2, FW_FRAME_NATIVE);
    FW_AUTO(fw_stacks_clear) FwStacks stacks = random_stacks(&rig->seed, 200, words);
    FW_AUTO(fw_tree_sum_clear) FwTreeSum wanted = { 0 };
    fw_tree_sum_add(&wanted, &stacks);
    FW_AUTO(fw_packed_clear) FwPacked packed = { 0 };
    MUST(fw_pack(lexicon, rig->store->database, &wanted.stacks, NULL, &(FwMeasures){ 0 }, &packed, &err));

    /* Adding what was read to the original must find every node there already. */
    size_t count = wanted.stacks.count, refused = 0;
    FwUnpackInto into = { .sum = &wanted };
    MUST(fw_unpack_tree(lexicon, fw_slice(&packed.tree), into, &err));
    for (size_t at = 0; at < packed.tree.size; at++) {
        assert_int_equal(fw_unpack_tree(lexicon, (FwSlice){ packed.tree.data, at }, into, NULL), -EIO);
        packed.tree.data[at] ^= 2;
        refused += fw_unpack_tree(lexicon, fw_slice(&packed.tree), into, NULL) == -EIO;
        packed.tree.data[at] ^= 2;
    }
    assert_int_equal(wanted.stacks.count, count);
    assert_true(refused + 8 >= packed.tree.size); /* A few bits of a zstd frame mean nothing. */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_trimming_keeps_every_self_weight),
        RIG_TEST(test_damage_never_gives_a_wrong_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
