/* collector/store/plan.h: the fewest stored rows that add up to a selection. */
#pragma once

#include "collector/store/items.h"

typedef enum { FW_READ_MEASURES, FW_READ_FUNCTIONS, FW_READ_TREES } FwPlanUse;

typedef struct {
    FwPlanUse use;
    int64_t step_sec;     /* no item may span two multiples of it; 0 for no such need */
    const char *group_by; /* a label, or NULL */
    bool all_kinds;       /* keep every event and unit */
    int64_t max_cost;     /* 0 for the store's limit */
} FwPlanOptions;

typedef struct {
    const char *event, *unit;
    FwStoreTally tally;
} FwKind;

typedef struct {
    FwItems items;    /* an item's kind and group index these two: */
    FwInterner kinds; /* event, NUL, unit */
    FwInterner groups;
    FwKind *ranking; /* the kinds that have data, with the default first */
    size_t n_kinds;
    FwKind chosen;      /* the kind of the items, unless all_kinds */
    int64_t cost;       /* nodes and function rows to read */
    bool widened;       /* an item reaches outside the range */
    int64_t finest_sec; /* the width of the widest item that does not fit the step; else 0 */
} FwPlan;

/* One query: a snapshot, and a place among the few that may read trees at once. */
typedef struct {
    FwReading reading;
    const FwSelection *selection;
    bool heavy;
} FwQuery;

int fw_query_begin(FwQuery *query, FwStore *store, const FwSelection *selection, FwPlanUse use, FwError *err);
void fw_query_end(FwQuery *query);

/* Replaces @plan, and loads the books of its items. -E2BIG past the cost. */
int fw_plan_make(const FwQuery *query, FwPlanOptions options, FwPlan *plan, FwError *err);
void fw_plan_clear(FwPlan *plan);

/* A new document with the plan's "event", "unit" and "widened". */
json_t *fw_plan_json(const FwPlan *plan);
/* The weights of one kind of measure, such as FW_WORD_AREA, as a new object in order of name. */
json_t *fw_measures_json(FwLexicon *lexicon, const FwWeights *measures, uint32_t tag);

/* Adds up the plan's functions, on the ClickHouse servers if there are any. */
int fw_plan_functions(const FwQuery *query, const FwPlan *plan, bool with_totals, FwWeights *sum, FwError *err);
/* Orders the words of @functions by self weight, then total, then name. */
void fw_functions_sort(FwLexicon *lexicon, FwWeights *functions);
