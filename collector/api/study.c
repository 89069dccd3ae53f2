#include "collector/api/study.h"

#include "base/memory.h"
#include "collector/api/selection.h"
#include "collector/fleet/hosts.h"

/* Twenty times a real window's tree, and about 20 MiB with its analysis. */
enum { MAX_NODES = 200000 };

static uint64_t weight_in(const json_t *weights, const char *name) {
    return (uint64_t)json_integer_value(json_object_get(weights, name));
}

static void put_exact_sums(FwAnalysis *analysis, const json_t *group) {
    const FwCatalogue *catalogue = analysis->catalogue;
    for (FwClass kind = 0; kind < FW_CLASSES; kind++)
        analysis->classes[kind] = weight_in(json_object_get(group, "classes"), fw_class_name(kind));
    for (uint32_t i = 0; i < catalogue->n_rules; i++)
        analysis->rules[i].weight = weight_in(json_object_get(group, "rules"), catalogue->rules[i].id);

    /* An area that only the agents' catalogue has counts as Other, so that areas still add up. */
    uint64_t rest = analysis->profile->total;
    for (uint32_t i = 0; i < catalogue->n_areas; i++) {
        uint64_t weight = weight_in(json_object_get(group, "areas"), catalogue->areas[i].name);
        analysis->areas[i] = FW_MIN(weight, rest);
        rest -= analysis->areas[i];
    }
    analysis->areas[catalogue->other_area] += rest;
}

static void put_exact_totals(FwHotspots *hotspots, const json_t *totals) {
    for (FwHotspot *hotspot = hotspots->items; hotspot < hotspots->items + hotspots->count; hotspot++) {
        uint64_t total = weight_in(totals, hotspot->name);
        hotspot->total = FW_MAX(hotspot->total, total);
    }
}

static void correct(FwAnalysis *analysis, void *context) {
    const FwMerged *merged = context;
    put_exact_sums(analysis, json_array_get(json_object_get(merged->totals, "groups"), 0));
    put_exact_totals(&analysis->hotspots, merged->function_totals);
}

static int find_arch(FwStudy *study, FwStore *store, const FwSelection *selection, FwArch *arch, FwError *err) {
    json_auto_t *totals = NULL;
    int r = fw_store_totals(store, selection, "arch", &totals, err);
    const json_t *groups = json_object_get(totals, "groups");
    for (size_t i = json_array_size(groups); i-- > 0;) { /* so the heaviest is last */
        *arch = fw_arch_parse(fw_json_get_text(json_array_get(groups, i), "name", ""));
        study->on_arm |= *arch == FW_ARCH_AARCH64;
        study->elsewhere |= *arch != FW_ARCH_AARCH64;
    }
    return r;
}

static json_t *find_facts(FwDatabase *database, const char *host) {
    FW_AUTO(fw_sql_endp) FwSql *sql = host ? fw_sql_begin(database, FW_SQL_READ) : NULL;
    return host ? fw_hosts_facts(sql, host) : NULL;
}

int fw_study_init(FwStudy *study, const FwRequest *request, const FwSelection *selection, FwError *err) {
    FwCollector *collector = request->collector;
    FwAnalysisOptions options = { .never_assume = true };
    int r = find_arch(study, collector->store, selection, &options.arch, err);
    if (r >= 0)
        r = fw_store_merged(collector->store, selection, study->max_nodes ?: MAX_NODES, &study->merged, err);
    if (r < 0)
        return r;

    json_auto_t *facts = find_facts(collector->database, fw_selection_only(selection, "host"));
    FwHostFacts host = { 0 };
    fw_host_from_json(&host, facts);
    options.host = json_object_size(facts) ? &host : NULL;
    options.correct = study->merged.trimmed ? correct : NULL;
    options.context = &study->merged;
    study->analysis = fw_analysis_new(request->config->catalogue, study->merged.tree, &options);
    return 0;
}

void fw_study_clear(FwStudy *study) {
    fw_analysis_free(study->analysis);
    fw_merged_clear(&study->merged);
}

char *fw_study_caveat(const FwStudy *study) {
    FwBuffer text = { 0 };
    if (study->merged.widened)
        fw_buffer_add_text(&text, "The range was widened to whole hours or days, as finer data has expired.");
    if (study->merged.trimmed)
        fw_buffer_printf(&text,
                         "%sRare stacks, with %.1f%% of the weight, are shortened at " FW_STORE_TRIMMED_FRAME
                         "; the weights of functions, areas and rules are exact.",
                         text.size ? " " : "", 100 * fw_analysis_share(study->analysis, study->merged.trimmed));
    return text.data;
}
