#include "../unit.h"

#include "analysis/hotspots.h"
#include "model/merge.h"
#include "model/stored.h"

#include <string.h>

enum { STACKS = 200 };

static const char *const names[] = {
    "a/A.run_[j]", "a/A.run_[0]", "n::T<int>::f", "n::T<long>::f", "read_[k]", "main"
};

/* The same stacks for one seed, added forwards or backwards. */
static FwProfile *random_profile(uint64_t seed, bool backwards) {
    FwProfile *profile = fw_profile_new(FW_NAMING_RAW);
    for (uint64_t i = 0; i < STACKS; i++) {
        uint64_t random = seed * STACKS + (backwards ? STACKS - 1 - i : i);
        FW_AUTO(fw_buffer_clear) FwBuffer stack = { 0 };
        for (uint64_t depth = test_random(&random) % 6; depth; depth--)
            fw_buffer_printf(&stack, "%s;", names[test_random(&random) % FW_COUNT(names)]);
        assert_true(fw_profile_add_stack(profile, fw_buffer_text(&stack), test_random(&random) >> 24));
    }
    return profile;
}

static void assert_same(const FwProfile *a, const FwProfile *b) {
    FW_AUTO(fw_buffer_clear) FwBuffer left = { 0 }, right = { 0 };
    fw_stored_pack(a, &left);
    fw_stored_pack(b, &right);
    assert_int_equal(left.size, right.size);
    assert_memory_equal(left.data, right.data, left.size);
}

static void test_stored_form_keeps_everything(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        FW_AUTO(fw_profile_freep)
        FwProfile *profile = random_profile(seed, false), *mirror = random_profile(seed, true), *back = NULL;
        assert_same(profile, mirror);
        profile->meta = (FwProfileMeta){ "lock", "ns", 7, 1000, 2000, 9, 11 };
        assert_int_equal(fw_labels_set(&profile->labels, "job", "etl", NULL), 0);
        FW_AUTO(fw_buffer_clear) FwBuffer bytes = { 0 };
        fw_stored_write(profile, &bytes);
        assert_int_equal(fw_stored_read(bytes.data, bytes.size, NULL, &back, NULL), 0);
        assert_int_equal(back->total, profile->total);
        assert_memory_equal(&back->meta, &profile->meta, sizeof(back->meta));
        assert_string_equal(fw_labels_get(&back->labels, "job"), "etl");
        assert_same(profile, back);
    }
}

static void test_version_1_stays_readable(void **state) {
    static const char packed[] = "\1\3cpu\7samples\0\0\0\0\0\0"
                                 "\2"
                                 "\0\4main\3\0"
                                 "\2\2ke\3\0"
                                 "\2"
                                 "\0\0"
                                 "\0\1"
                                 "\0\1\6";
    FW_AUTO(fw_profile_freep) FwProfile *profile = NULL;
    (void)state;
    assert_int_equal(fw_stored_unpack(packed, sizeof(packed) - 1, NULL, &profile, NULL), 0);
    assert_int_equal(profile->total, 7);
    assert_int_equal(profile->nodes[2].parent, 1);
    assert_string_equal(fw_profile_frame(profile, profile->nodes[2].frame).name, "make");
}

static void test_bad_stored_forms_are_refused(void **state) {
    FW_AUTO(fw_profile_freep) FwProfile *profile = random_profile(1, false), *back = NULL;
    FW_AUTO(fw_buffer_clear) FwBuffer bytes = { 0 }, packed = { 0 };
    (void)state;
    fw_stored_write(profile, &bytes);
    fw_stored_pack(profile, &packed);
    for (size_t size = 0; size < bytes.size; size++)
        assert_int_equal(fw_stored_read(bytes.data, size, NULL, &back, NULL), -EBADMSG);
    for (size_t size = 0; size < packed.size; size++)
        assert_int_equal(fw_stored_unpack(packed.data, size, NULL, &back, NULL), -EBADMSG);
    assert_int_equal(fw_stored_read(bytes.data, bytes.size, &(FwStoredLimits){ .max_nodes = 20 }, &back, NULL), -E2BIG);
    assert_int_equal(fw_stored_read(bytes.data, bytes.size, &(FwStoredLimits){ .max_bytes = 99 }, &back, NULL), -EFBIG);
    bytes.data[4]++;
    assert_int_equal(fw_stored_read(bytes.data, bytes.size, NULL, &back, NULL), -ENOTSUP);
}

static void test_merge_is_exact_in_any_order(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        FW_AUTO(fw_profile_freep) FwProfile *a = random_profile(seed, false), *b = random_profile(seed + 100, false);
        FW_AUTO(fw_profile_freep)
        FwProfile *ab = fw_profile_convert(a, FW_NAMING_STABLE), *ba = fw_profile_convert(b, FW_NAMING_FUNCTION);
        assert_int_equal(fw_profile_merge(ab, b, NULL), 0);
        assert_int_equal(fw_profile_merge(ba, a, NULL), 0);
        FW_AUTO(fw_profile_freep) FwProfile *shown = fw_profile_convert(ab, FW_NAMING_FUNCTION);
        assert_int_equal(shown->total, a->total + b->total);
        assert_int_equal(fw_profile_n_frames(shown), 4);
        assert_same(shown, ba);
    }
}

static void test_a_failed_merge_changes_no_weight(void **state) {
    FW_AUTO(fw_profile_freep)
    FwProfile *into = random_profile(1, false), *before = random_profile(1, false), *from = random_profile(2, false);
    (void)state;
    into->max_nodes = into->n_nodes + 3;
    assert_int_equal(fw_profile_merge(into, from, NULL), -E2BIG);
    assert_true(fw_profile_add_weight(from, FW_ROOT, INT64_MAX - from->total));
    assert_false(fw_profile_add_weight(from, FW_ROOT, 1));
    assert_int_equal(fw_profile_merge(into, from, NULL), -EOVERFLOW);
    fw_profile_set_event(from, "alloc", "bytes");
    assert_int_equal(fw_profile_merge(into, from, NULL), -EINVAL);
    assert_same(into, before);
}

static void test_recursion_counts_once(void **state) {
    FW_AUTO(fw_profile_freep) FwProfile *profile = fw_profile_new(FW_NAMING_RAW);
    FW_AUTO(fw_hotspots_clear) FwHotspots hotspots = { 0 };
    (void)state;
    fw_profile_add_stack(profile, "main;n::f<1>;g;n::f<2>", 5);
    fw_profile_add_stack(profile, "main;g", 2);
    fw_profile_add_stack(profile, "main;n::f<1>", 1);
    fw_hotspots_init(&hotspots, profile, FW_NAMING_FUNCTION);
    assert_int_equal(hotspots.count, 3);
    assert_string_equal(hotspots.items[0].name, "n::f");
    assert_true(hotspots.items[0].self == 6 && hotspots.items[0].total == 6);
    assert_true(hotspots.items[1].self == 2 && hotspots.items[1].total == 7);
    assert_true(hotspots.items[2].self == 0 && hotspots.items[2].total == 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stored_form_keeps_everything),     cmocka_unit_test(test_version_1_stays_readable),
        cmocka_unit_test(test_bad_stored_forms_are_refused),     cmocka_unit_test(test_merge_is_exact_in_any_order),
        cmocka_unit_test(test_a_failed_merge_changes_no_weight), cmocka_unit_test(test_recursion_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
