#include "collector/store/items.h"

#include "base/memory.h"
#include "collector/store/blobs.h"

/* A sum is trimmed on the way when it passes this, to keep its memory near 50 MB. */
enum { WORKING_NODES = 1200000, SKIM_RATIO = 1000 };

void fw_store_tally_add(FwStoreTally *sum, const FwStoreTally *more) {
    if (!sum->profiles) {
        *sum = *more;
        return;
    }
    if (!sum->total) {
        sum->interval_ns = more->interval_ns;
        sum->samples = more->samples;
    } else if (more->total) {
        sum->interval_ns = sum->interval_ns == more->interval_ns ? sum->interval_ns : 0;
        sum->samples = sum->samples && more->samples ? (int64_t)fw_add_capped(sum->samples, more->samples) : 0;
    }
    sum->profiles += more->profiles;
    sum->total = (int64_t)fw_add_capped(sum->total, more->total);
    sum->idle = (int64_t)fw_add_capped(sum->idle, more->idle);
    sum->first = FW_MIN(sum->first, more->first);
    sum->last = FW_MAX(sum->last, more->last);
    sum->end_ms = FW_MAX(sum->end_ms, more->end_ms);
    sum->arrived = FW_MAX(sum->arrived, more->arrived);
}

void fw_items_clear(FwItems *items) {
    free(items->items);
    fw_arena_clear(&items->arena);
    *items = (FwItems){ 0 };
}

FwItem *fw_items_add(FwItems *items, FwRows *row) {
    int64_t column[FW_ITEM_COLUMNS - 1];
    for (int i = 0; i < FW_ITEM_COLUMNS - 1; i++)
        column[i] = fw_rows_int(row, i);
    size_t size;
    const void *measures = fw_rows_blob(row, FW_ITEM_COLUMNS - 1, &size);
    FW_GROW(items->items, items->capacity, items->count + 1);
    items->items[items->count] = (FwItem){
        .id = column[0],
        .tree = column[1],
        .book = column[2],
        .level = (int)column[3],
        .trimmed = column[4],
        .nodes = (uint32_t)column[5],
        .functions = (uint32_t)column[6],
        .tally = { column[7], column[8], column[9], column[10], column[11], column[12], column[13], column[14],
                   column[15] },
        .measures = { fw_arena_copy(&items->arena, measures, size), size },
    };
    return &items->items[items->count++];
}

bool fw_items_load_books(const FwItems *items, FwLexicon *lexicon, FwSql *sql, size_t max_bytes) {
    FW_AUTO(fw_interner_clear) FwInterner loaded = { 0 };
    for (size_t i = 0; i < items->count; i++) {
        size_t before = loaded.count;
        if (fw_interner_add(&loaded, &items->items[i].book, sizeof(int64_t), 0) != before)
            continue;
        if (fw_lexicon_bytes(lexicon) > max_bytes)
            return false;
        fw_lexicon_load(lexicon, sql, items->items[i].book);
    }
    return true;
}

void fw_items_skim(FwItems *items) {
    uint64_t single = 0, trimmed = 0;
    for (size_t i = 0; i < items->count; i++) {
        const FwItem *item = &items->items[i];
        if (item->level == FW_LEVEL_PROFILE)
            single = fw_add_capped(single, (uint64_t)item->tally.total);
        else if (item->trimmed)
            trimmed = fw_add_capped(trimmed, (uint64_t)item->tally.total);
    }
    for (size_t i = 0; i < items->count && single < trimmed / SKIM_RATIO; i++)
        items->items[i].skimmed = items->items[i].level == FW_LEVEL_PROFILE;
}

typedef struct {
    FwLexicon *lexicon;
    FwTreeSum *tree;
    size_t max_nodes;
    bool trimmed;
    FwWeights *functions;
    bool self_only;
    FwItemFunctions *visit; /* or NULL to add up */
    void *context;
} Sum;

static int add_blob(const FwBlobRequest *request, FwSlice data, void *context, FwError *err) {
    Sum *sum = context;
    const FwItem *item = request->owner;
    FwUnpackInto into = { .sum = sum->tree,
                          .leaves_only = item->skimmed,
                          .functions = item->level == FW_LEVEL_PROFILE ? sum->functions : NULL,
                          .self_only = sum->self_only };
    int r = request->id == item->tree ? fw_unpack_tree(sum->lexicon, data, into, err)
                                      : fw_unpack_functions(sum->lexicon, data, !sum->self_only, sum->functions, err);
    if (r == 0 && sum->visit) {
        sum->visit(item, sum->functions, sum->context);
        fw_weights_reset(sum->functions);
    }
    if (sum->tree && sum->tree->stacks.count > FW_MAX(WORKING_NODES, sum->max_nodes + sum->max_nodes / 4))
        sum->trimmed |= fw_tree_sum_trim(sum->tree, FW_MAX(WORKING_NODES / 3, sum->max_nodes), sum->lexicon->trimmed);
    return r;
}

/* A profile's functions come from its tree. A roll-up's are stored beside its tree, which may be trimmed. */
static int read_blobs(const FwReading *reading, const FwItems *items, Sum *sum, FwError *err) {
    FW_AUTO(fw_freep) FwBlobRequest *requests = FW_NEW(FwBlobRequest, 2 * items->count);
    size_t count = 0;
    for (const FwItem *item = items->items; item && item < items->items + items->count; item++) {
        if (sum->tree || item->level == FW_LEVEL_PROFILE)
            requests[count++] = (FwBlobRequest){ item->tree, item->nodes, item };
        if (sum->functions && item->level != FW_LEVEL_PROFILE)
            requests[count++] = (FwBlobRequest){ item->tree + 1, (size_t)item->functions * 8, item };
    }
    return fw_blobs_read(reading->store, reading->sql, requests, count, add_blob, sum, err);
}

int fw_items_sum(const FwReading *reading, const FwItems *items, FwTreeSum *tree, size_t max_nodes, bool *trimmed,
                 FwWeights *functions, FwError *err) {
    Sum sum = { .lexicon = reading->lexicon, .tree = tree, .max_nodes = max_nodes, .functions = functions };
    int r = read_blobs(reading, items, &sum, err);
    if (r == 0 && tree && (fw_tree_sum_trim(tree, max_nodes, reading->lexicon->trimmed) || sum.trimmed) && trimmed)
        *trimmed = true;
    return r;
}

int fw_items_sum_self(const FwReading *reading, const FwItems *items, FwWeights *functions, FwError *err) {
    return read_blobs(reading, items, &(Sum){ .lexicon = reading->lexicon, .functions = functions, .self_only = true },
                      err);
}

int fw_items_each_functions(const FwReading *reading, const FwItems *items, bool with_totals, FwItemFunctions *visit,
                            void *context, FwError *err) {
    FW_AUTO(fw_weights_clear) FwWeights functions = { 0 };
    Sum sum = { .lexicon = reading->lexicon,
                .functions = &functions,
                .self_only = !with_totals,
                .visit = visit,
                .context = context };
    return read_blobs(reading, items, &sum, err);
}
