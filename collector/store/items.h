/* collector/store/items.h: profiles and roll-ups as one kind of thing, and adding them up. */
#pragma once

#include "collector/store/series.h"

typedef struct {
    int64_t profiles, total, samples, idle, interval_ns;
    int64_t first, last; /* times of the oldest and newest profile */
    int64_t end_ms;      /* when the newest window closed */
    int64_t arrived;     /* the newest arrival */
} FwStoreTally;

/* Zeroed means empty. */
void fw_store_tally_add(FwStoreTally *sum, const FwStoreTally *more);

typedef struct {
    int64_t id, tree, book;
    int level;
    bool trimmed;
    bool skimmed; /* see fw_items_skim() */
    uint32_t nodes;
    uint32_t functions;   /* those with self weight; 0 for a profile */
    uint32_t kind, group; /* for the caller */
    FwStoreTally tally;
    FwSlice measures;
} FwItem;

/* Zeroed means empty. */
typedef struct {
    FwItem *items;
    size_t count, capacity;
    FwArena arena;
} FwItems;

void fw_items_clear(FwItems *items);

/* The first columns of a query for items, from the table `profiles` named p or `rollups` named r. */
#define FW_PROFILE_COLUMNS                                                                                             \
    "p.id, p.id, p.book, -1, 0, p.nodes, 0, 1, p.total, p.samples, p.idle, p.interval_ns, p.time, p.time,"             \
    " p.time * 1000 + p.length_ms, p.arrived, p.measures"
#define FW_ROLLUP_COLUMNS                                                                                              \
    "r.id, r.tree, r.book, r.level, r.trimmed, r.nodes, r.functions, r.profiles, r.total, r.samples, r.idle,"          \
    " r.interval_ns, r.first_time, r.last_time, r.end_ms, r.arrived, r.measures"
enum { FW_ITEM_COLUMNS = 17 };

/* Appends the current row. */
FwItem *fw_items_add(FwItems *items, FwRows *row);
/* Loads the books that they need, in @sql's snapshot. Gives up, with false, once the lexicon passes @max_bytes. */
bool fw_items_load_books(const FwItems *items, FwLexicon *lexicon, FwSql *sql, size_t max_bytes);

/* Beside trimmed roll-ups a thousand times their weight, single profiles would be merged only to be trimmed away.
 * This marks them, so that fw_items_sum() takes just their leaves. */
void fw_items_skim(FwItems *items);

/* What reading needs: the items must come from @sql's snapshot, and their books be loaded. */
typedef struct {
    FwStore *store;
    FwLexicon *lexicon;
    FwSql *sql;
} FwReading;

/* Adds up trees, functions or both: either may be NULL. Trims the tree to @max_nodes, and then sets *trimmed. */
int fw_items_sum(const FwReading *reading, const FwItems *items, FwTreeSum *tree, size_t max_nodes, bool *trimmed,
                 FwWeights *functions, FwError *err);

/* Adds up just the self weights of functions, which is quicker. */
int fw_items_sum_self(const FwReading *reading, const FwItems *items, FwWeights *functions, FwError *err);

/* Is given one item's functions. Their totals count only if asked for. */
typedef void FwItemFunctions(const FwItem *item, const FwWeights *functions, void *context);
int fw_items_each_functions(const FwReading *reading, const FwItems *items, bool with_totals, FwItemFunctions *visit,
                            void *context, FwError *err);
