#include "model/stored.h"

#include "base/compress.h"
#include "base/memory.h"
#include "base/time.h"
#include "model/tree.h"

#include <string.h>

enum { MAGIC_SIZE = 4, LEVEL = 3, DEFAULT_MAX_BYTES = 256 << 20 };

static void add_string(FwBuffer *out, const char *text) {
    fw_buffer_add_sized(out, text, text ? strlen(text) : 0);
}

static void pack_meta(const FwProfile *profile, FwBuffer *out) {
    const FwProfileMeta *meta = &profile->meta;
    fw_buffer_add_varint(out, profile->naming);
    add_string(out, meta->event);
    add_string(out, meta->unit);
    const uint64_t numbers[] = {
        (uint64_t)meta->interval_ns, (uint64_t)meta->start_ms, (uint64_t)meta->end_ms, meta->n_samples, meta->idle,
        profile->labels.count
    };
    for (size_t i = 0; i < FW_COUNT(numbers); i++)
        fw_buffer_add_varint(out, numbers[i]);
    for (size_t i = 0; i < profile->labels.count; i++) {
        add_string(out, profile->labels.items[i].key);
        add_string(out, profile->labels.items[i].value);
    }
}

/* Writes the frames that the tree uses, and returns each one's number in the output. */
static uint32_t *pack_frames(const FwProfile *profile, const FwTree *tree, const uint32_t *sorted, FwBuffer *out) {
    uint32_t *number = FW_NEW(uint32_t, fw_profile_n_frames(profile)), n_used = 0;
    for (uint32_t i = 1; i < tree->n; i++) {
        uint32_t *used = &number[profile->nodes[tree->order[i]].frame];
        n_used += !*used;
        *used = 1;
    }
    fw_buffer_add_varint(out, n_used);
    const char *before = "";
    for (uint32_t rank = 0, next = 0; next < n_used; rank++) {
        if (!number[sorted[rank]])
            continue;
        number[sorted[rank]] = next++;
        FwFrame frame = fw_profile_frame(profile, sorted[rank]);
        size_t shared = 0;
        while (before[shared] && before[shared] == frame.name[shared])
            shared++;
        fw_buffer_add_varint(out, shared);
        fw_buffer_add_sized(out, frame.name + shared, frame.size - shared);
        fw_buffer_add_varint(out, frame.type);
        add_string(out, frame.location);
        before = frame.name;
    }
    return number;
}

void fw_stored_pack(const FwProfile *profile, FwBuffer *out) {
    FW_AUTO(fw_freep) uint32_t *sorted = fw_tree_sorted_frames(profile);
    FW_AUTO(fw_tree_clear) FwTree tree = { 0 };
    fw_tree_init_sorted(&tree, profile, sorted);
    pack_meta(profile, out);
    FW_AUTO(fw_freep) uint32_t *number = pack_frames(profile, &tree, sorted, out);
    fw_buffer_add_varint(out, tree.n - 1);
    for (uint32_t i = 1; i < tree.n; i++)
        fw_buffer_add_varint(out, tree.depth[tree.order[i - 1]] + 1 - tree.depth[tree.order[i]]);
    for (uint32_t i = 1; i < tree.n; i++)
        fw_buffer_add_varint(out, number[profile->nodes[tree.order[i]].frame]);
    for (uint32_t i = 0; i < tree.n; i++)
        fw_buffer_add_varint(out, profile->nodes[tree.order[i]].self);
}

void fw_stored_write(const FwProfile *profile, FwBuffer *out) {
    FW_AUTO(fw_buffer_clear) FwBuffer packed = { 0 };
    fw_stored_pack(profile, &packed);
    fw_buffer_add_text(out, FW_STORED_MAGIC);
    fw_buffer_add_byte(out, FW_STORED_VERSION);
    fw_compress(out, packed.data, packed.size, LEVEL);
}

static FwStoredLimits with_defaults(const FwStoredLimits *limits) {
    return (FwStoredLimits){ limits && limits->max_bytes ? limits->max_bytes : DEFAULT_MAX_BYTES,
                             limits && limits->max_nodes ? limits->max_nodes : FW_PROFILE_MAX_NODES };
}

static uint64_t read_up_to(FwCursor *in, uint64_t max) {
    uint64_t value = fw_cursor_varint(in);
    in->failed |= value > max;
    return in->failed ? 0 : value;
}

static char *read_string(FwCursor *in) {
    size_t size;
    const char *text = fw_cursor_sized(in, &size);
    return fw_memdup(text, size);
}

static void unpack_meta(FwCursor *in, FwProfile *profile) {
    profile->naming = (FwNaming)read_up_to(in, FW_NAMING_FUNCTION);
    FW_AUTO(fw_freep) char *event = read_string(in);
    FW_AUTO(fw_freep) char *unit = read_string(in);
    fw_profile_set_event(profile, event, unit);
    profile->meta.interval_ns = (int64_t)read_up_to(in, INT64_MAX);
    profile->meta.start_ms = (int64_t)read_up_to(in, FW_TIME_MAX_MS);
    profile->meta.end_ms = (int64_t)read_up_to(in, FW_TIME_MAX_MS);
    profile->meta.n_samples = read_up_to(in, INT64_MAX);
    profile->meta.idle = read_up_to(in, INT64_MAX);
    for (uint64_t left = read_up_to(in, FW_LABELS_MAX); left && !in->failed; left--) {
        FW_AUTO(fw_freep) char *key = read_string(in);
        FW_AUTO(fw_freep) char *value = read_string(in);
        in->failed |= fw_labels_set(&profile->labels, key, value, NULL) < 0;
    }
}

/* False past the limits: shared prefixes let a few bytes stand for a long name. */
static bool unpack_frames(FwCursor *in, FwProfile *profile, FwStoredLimits limits) {
    FW_AUTO(fw_buffer_clear) FwBuffer name = { 0 };
    uint64_t count = read_up_to(in, fw_cursor_left(in));
    if (count > limits.max_nodes)
        return false;
    for (uint32_t i = 0; i < count && !in->failed; i++) {
        size_t size;
        fw_buffer_truncate(&name, read_up_to(in, name.size));
        const char *rest = fw_cursor_sized(in, &size);
        fw_buffer_add(&name, rest, size);
        FwFrameType type = (FwFrameType)read_up_to(in, FW_FRAME_TYPES - 1);
        FW_AUTO(fw_freep) char *location = read_string(in);
        in->failed |= fw_profile_add_located_frame(profile, name.data, name.size, type, location) != i;
        if (profile->frames.arena.bytes > limits.max_bytes)
            return false;
    }
    return true;
}

static void unpack_nodes(FwCursor *in, FwProfile *profile, uint32_t count) {
    FwCursor climbs = *in;
    for (uint32_t i = 0; i < count; i++)
        fw_cursor_varint(in);
    for (uint32_t node = FW_ROOT; node < count && !in->failed; node++) {
        uint32_t parent = node;
        for (uint64_t levels = fw_cursor_varint(&climbs); levels && parent != FW_NONE; levels--)
            parent = profile->nodes[parent].parent;
        uint64_t frame = fw_cursor_varint(in);
        in->failed |= parent == FW_NONE || frame >= fw_profile_n_frames(profile) ||
                      fw_profile_add_child(profile, parent, (uint32_t)frame) != node + 1;
    }
    for (uint32_t node = FW_ROOT; node <= count && !in->failed; node++)
        if (!fw_profile_add_weight(profile, node, fw_cursor_varint(in)))
            in->failed = true;
}

int fw_stored_unpack(const void *data, size_t size, const FwStoredLimits *limits, FwProfile **out, FwError *err) {
    FwStoredLimits max = with_defaults(limits);
    FW_AUTO(fw_profile_freep) FwProfile *profile = fw_profile_new(FW_NAMING_RAW);
    FwCursor in = fw_cursor(data, size);
    unpack_meta(&in, profile);
    if (!unpack_frames(&in, profile, max))
        return fw_error_set(err, -EFBIG, "the stored tree's names pass the limit of %u names or %zu bytes",
                            max.max_nodes, max.max_bytes);
    uint64_t count = read_up_to(&in, fw_cursor_left(&in));
    if (count >= max.max_nodes)
        return fw_error_set(err, -E2BIG, "the stored tree passes the limit of %u nodes", max.max_nodes);
    unpack_nodes(&in, profile, (uint32_t)count);
    if (in.failed || fw_cursor_left(&in))
        return fw_error_set(err, -EBADMSG, "the stored tree is damaged");
    *out = FW_TAKE(profile);
    return 0;
}

int fw_stored_read(const void *data, size_t size, const FwStoredLimits *limits, FwProfile **out, FwError *err) {
    /* Every version that was ever written keeps its reader here. */
    static __typeof__(fw_stored_unpack) *const readers[FW_STORED_VERSION + 1] = { [1] = fw_stored_unpack };
    const uint8_t *bytes = data;
    if (size <= MAGIC_SIZE || memcmp(bytes, FW_STORED_MAGIC, MAGIC_SIZE) != 0 || !bytes[MAGIC_SIZE])
        return fw_error_set(err, -EBADMSG, "not a stored tree");
    uint8_t version = bytes[MAGIC_SIZE];
    if (version > FW_STORED_VERSION)
        return fw_error_set(err, -ENOTSUP, "the stored tree has version %u, from a later flamewatch: upgrade this one",
                            version);
    FW_AUTO(fw_buffer_clear) FwBuffer packed = { 0 };
    int r = fw_decompress(&packed, bytes + MAGIC_SIZE + 1, size - MAGIC_SIZE - 1, with_defaults(limits).max_bytes, err);
    if (r < 0)
        return fw_error_prefix(err, r, "stored tree: ");
    return readers[version](packed.data, packed.size, limits, out, err);
}
