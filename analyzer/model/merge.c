#include "model/merge.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/tree.h"

typedef struct {
    FwProfile *into;
    const FwProfile *from;
    uint32_t *frames[2]; /* by frame of @from, as a caller and as a leaf: 1 + its frame in @into */
    FwBuffer scratch[2];
} Merge;

static void merge_clear(Merge *merge) {
    for (int i = 0; i < 2; i++) {
        free(merge->frames[i]);
        fw_buffer_clear(&merge->scratch[i]);
    }
}

FwFrame fw_frame_rename(FwFrame frame, FwNaming from, FwNaming to, FwBuffer scratch[static 2]) {
    if (from == FW_NAMING_RAW && to != FW_NAMING_RAW) {
        FwFrameType type = fw_name_stable(frame.name, frame.type, &scratch[0]);
        frame = (FwFrame){ scratch[0].data, (uint32_t)scratch[0].size, type, frame.location };
    }
    if (from != FW_NAMING_FUNCTION && to == FW_NAMING_FUNCTION) {
        fw_name_function(frame.name, frame.type, &scratch[1]);
        frame = (FwFrame){ scratch[1].data, (uint32_t)scratch[1].size,
                           frame.type == FW_FRAME_INTERPRETED ? FW_FRAME_JAVA : frame.type, NULL };
    }
    return frame;
}

/* A caller's JIT tier changes by the minute and would split a stable tree, so only leaves stay interpreted. */
static uint32_t map_frame(Merge *merge, uint32_t source, bool leaf) {
    FwFrame frame = fw_profile_frame(merge->from, source);
    bool splits = frame.type == FW_FRAME_INTERPRETED && merge->into->naming == FW_NAMING_STABLE;
    uint32_t *known = &merge->frames[splits && leaf][source];
    if (!*known) {
        if (splits && !leaf)
            frame.type = FW_FRAME_JAVA;
        frame = fw_frame_rename(frame, merge->from->naming, merge->into->naming, merge->scratch);
        *known = 1 + fw_profile_add_located_frame(merge->into, frame.name, frame.size, frame.type, frame.location);
    }
    return *known - 1;
}

/* Adds the nodes, and notes in @leaves where each self weight goes. */
static bool add_nodes(Merge *merge, uint32_t *leaves) {
    const FwProfile *from = merge->from;
    FW_AUTO(fw_freep) uint64_t *total = fw_tree_totals(from);
    FW_AUTO(fw_freep) uint32_t *callers = FW_NEW(uint32_t, from->n_nodes);
    for (uint32_t i = 1; i < from->n_nodes; i++) {
        const FwNode *node = &from->nodes[i];
        if (total[i] > node->self)
            callers[i] = fw_profile_add_child(merge->into, callers[node->parent], map_frame(merge, node->frame, false));
        if (node->self)
            leaves[i] = fw_profile_add_child(merge->into, callers[node->parent], map_frame(merge, node->frame, true));
        if (callers[i] == FW_NONE || leaves[i] == FW_NONE)
            return false;
    }
    return true;
}

static void merge_meta(FwProfile *into, const FwProfile *from) {
    FwProfileMeta *a = &into->meta;
    const FwProfileMeta *b = &from->meta;
    if (!into->total) {
        fw_profile_set_event(into, b->event, b->unit);
        a->interval_ns = b->interval_ns;
        a->n_samples = b->n_samples;
    } else if (from->total) {
        a->interval_ns = a->interval_ns == b->interval_ns ? a->interval_ns : 0;
        a->n_samples = a->n_samples && b->n_samples ? fw_add_capped(a->n_samples, b->n_samples) : 0;
    }
    if (b->start_ms && (!a->start_ms || b->start_ms < a->start_ms))
        a->start_ms = b->start_ms;
    a->end_ms = FW_MAX(a->end_ms, b->end_ms);
    a->idle = fw_add_capped(a->idle, b->idle);
}

int fw_profile_merge(FwProfile *into, const FwProfile *from, FwError *err) {
    if (into->naming < from->naming)
        return fw_error_set(err, -EINVAL, "the raw names are no longer known");
    bool same_kind =
        fw_text_equal(into->meta.event, from->meta.event) && fw_text_equal(into->meta.unit, from->meta.unit);
    if (into->total && from->total && !same_kind)
        return fw_error_set(err, -EINVAL, "%s in %s cannot be added to %s in %s", from->meta.event, from->meta.unit,
                            into->meta.event, into->meta.unit);
    if (from->total > INT64_MAX - into->total)
        return fw_error_set(err, -EOVERFLOW, "the total weight passes 2^63");

    uint32_t n_frames = fw_profile_n_frames(from);
    FW_AUTO(merge_clear) Merge merge = { into, from, { FW_NEW(uint32_t, n_frames), FW_NEW(uint32_t, n_frames) } };
    FW_AUTO(fw_freep) uint32_t *leaves = FW_NEW(uint32_t, from->n_nodes);
    if (!add_nodes(&merge, leaves))
        return fw_error_set(err, -E2BIG, "the merged tree passes the limit of %u nodes", into->max_nodes);

    merge_meta(into, from);
    for (uint32_t i = 0; i < from->n_nodes; i++)
        into->nodes[leaves[i]].self += from->nodes[i].self;
    into->total += from->total;
    return 0;
}

FwProfile *fw_profile_convert(const FwProfile *from, FwNaming naming) {
    FwProfile *copy = fw_profile_new(FW_MAX(naming, from->naming));
    copy->max_nodes = FW_NONE - 1; /* Splitting off interpreted leaves at most doubles the tree, so nothing can fail. */
    fw_profile_merge(copy, from, NULL);
    fw_labels_add_all(&copy->labels, &from->labels, NULL);
    copy->max_nodes = FW_MAX(FW_PROFILE_MAX_NODES, copy->n_nodes);
    return copy;
}

FwProfile *fw_profile_map_frames(const FwProfile *from, FwFrame (*change)(FwFrame frame)) {
    FwProfile *to = fw_profile_new(from->naming);
    to->meta = from->meta;
    to->max_nodes = FW_MAX(FW_PROFILE_MAX_NODES, from->n_nodes + 1); /* so nothing below can fail */
    fw_labels_add_all(&to->labels, &from->labels, NULL);
    FW_AUTO(fw_freep) uint64_t *total = fw_tree_totals(from);
    FW_AUTO(fw_freep) uint32_t *nodes = FW_NEW(uint32_t, from->n_nodes);
    FW_AUTO(fw_freep) uint32_t *frames = FW_NEW(uint32_t, fw_profile_n_frames(from)); /* 1 + the frame in @to */
    fw_profile_add_weight(to, FW_ROOT, from->nodes[FW_ROOT].self);
    for (uint32_t i = 1; i < from->n_nodes; i++) {
        const FwNode *node = &from->nodes[i];
        if (!total[i])
            continue;
        if (!frames[node->frame]) {
            FwFrame frame = change(fw_profile_frame(from, node->frame));
            frames[node->frame] =
                1 + fw_profile_add_located_frame(to, frame.name, frame.size, frame.type, frame.location);
        }
        nodes[i] = fw_profile_add_child(to, nodes[node->parent], frames[node->frame] - 1);
        fw_profile_add_weight(to, nodes[i], node->self);
    }
    return to;
}

FwFrame fw_frame_untyped(FwFrame frame) {
    return (FwFrame){ .name = frame.name, .size = frame.size };
}
