#include "analysis/findings.h"

#include "base/memory.h"

#include <string.h>

#define ROUNDING 1e-12 /* so that exactly 3% reaches a threshold of 3% */

enum { MAX_CALLER_DISTANCE = 256 };

static FwRuleState judge(const FwAnalysis *analysis, const FwRule *rule, uint64_t weight) {
    if ((rule->kind == FW_RULE_ARM && analysis->arch != FW_ARCH_AARCH64) ||
        (rule->needs == FW_NEEDS_ENGINE && !analysis->has_engine) ||
        !fw_rule_covers_event(rule, analysis->profile->meta.event))
        return FW_RULE_SKIPPED;
    double share = fw_analysis_share(analysis, weight) + ROUNDING;
    uint64_t samples = fw_profile_samples(analysis->profile);
    if (weight && share >= rule->threshold && (!samples || share * (double)samples >= FW_RULE_MIN_SAMPLES))
        return FW_RULE_FIRED;
    return rule->needs == FW_NEEDS_KERNEL && !analysis->trust.kernel_visible ? FW_RULE_NOT_ASSESSED : FW_RULE_BELOW;
}

static bool node_matches(const FwAnalysis *analysis, uint32_t node, uint32_t rule) {
    FwRuleSet rules = fw_analysis_node_rules(analysis, node);
    return fw_rule_set_has(&rules, rule);
}

static uint32_t find_caller(const FwAnalysis *analysis, uint32_t node, uint32_t rule) {
    for (int distance = 0; node != FW_ROOT && distance < MAX_CALLER_DISTANCE; distance++) {
        uint32_t function = fw_analysis_node_function(analysis, node);
        if (!analysis->functions[function].library && !node_matches(analysis, node, rule))
            return function;
        node = analysis->profile->nodes[node].parent;
    }
    return FW_NONE;
}

/* Ties go by name, so that the choice does not depend on the order in which stacks were added. */
static bool is_heavier(const FwProfile *profile, uint32_t a, uint32_t b) {
    if (profile->nodes[a].self != profile->nodes[b].self)
        return profile->nodes[a].self > profile->nodes[b].self;
    for (; a != b && a != FW_ROOT && b != FW_ROOT; a = profile->nodes[a].parent, b = profile->nodes[b].parent) {
        if (profile->nodes[a].frame == profile->nodes[b].frame)
            continue;
        int order = strcmp(fw_profile_frame(profile, profile->nodes[a].frame).name,
                           fw_profile_frame(profile, profile->nodes[b].frame).name);
        if (order)
            return order < 0;
    }
    return a == FW_ROOT;
}

/* The position of the largest, or FW_NONE if all are 0. */
static uint32_t heaviest(const uint64_t *weights, uint32_t count) {
    uint32_t best = FW_NONE;
    for (uint32_t i = 0; i < count; i++)
        if (weights[i] > (best == FW_NONE ? 0 : weights[best]))
            best = i;
    return best;
}

static void weigh_matches(const FwAnalysis *analysis, FwFinding *finding, const FwLeaf *leaves, size_t n_leaves) {
    const FwRule *rule = &analysis->catalogue->rules[finding->rule];
    uint32_t n_functions = analysis->hotspots.count;
    FW_AUTO(fw_freep) uint64_t *selves = FW_NEW(uint64_t, n_functions);
    FW_AUTO(fw_freep) uint64_t *callers = FW_NEW(uint64_t, n_functions);
    uint64_t owners[FW_MAX_AREAS] = { 0 };
    for (const FwLeaf *leaf = leaves; leaf < leaves + n_leaves; leaf++) {
        if (!node_matches(analysis, leaf->node, finding->rule))
            continue;
        uint64_t weight = analysis->profile->nodes[leaf->node].self;
        uint32_t function = fw_analysis_node_function(analysis, leaf->node);
        uint32_t caller = rule->by_area || rule->trust ? FW_NONE : find_caller(analysis, leaf->node, finding->rule);
        selves[function] += analysis->hotspots.items[function].marker ? 0 : weight;
        owners[leaf->owner] += weight;
        if (caller != FW_NONE)
            callers[caller] += weight;
    }
    finding->caller = heaviest(callers, n_functions);
    finding->caller_weight = finding->caller == FW_NONE ? 0 : callers[finding->caller];
    uint32_t owner = heaviest(owners, FW_MAX_AREAS);
    finding->area = (uint8_t)(owner == FW_NONE ? analysis->catalogue->other_area : owner);
    for (uint32_t top;
         finding->n_functions < FW_FINDING_FUNCTIONS && (top = heaviest(selves, n_functions)) != FW_NONE;) {
        finding->functions[finding->n_functions++] = (FwCell){ top, analysis->functions[top].area, selves[top] };
        selves[top] = 0;
    }
}

/* The evidence is the heaviest stack that agrees with the caller and the function that the finding names. */
static uint32_t find_evidence(const FwAnalysis *analysis, const FwFinding *finding, const FwLeaf *leaves,
                              size_t n_leaves) {
    uint32_t best = FW_ROOT;
    int best_fit = -1;
    for (const FwLeaf *leaf = leaves; leaf < leaves + n_leaves; leaf++) {
        if (!node_matches(analysis, leaf->node, finding->rule))
            continue;
        int fit =
            finding->n_functions && fw_analysis_node_function(analysis, leaf->node) == finding->functions[0].function;
        if (finding->caller != FW_NONE && find_caller(analysis, leaf->node, finding->rule) == finding->caller)
            fit += 2;
        if (fit > best_fit || (fit == best_fit && is_heavier(analysis->profile, leaf->node, best))) {
            best = leaf->node;
            best_fit = fit;
        }
    }
    return best;
}

static FwFinding make_finding(const FwAnalysis *analysis, uint32_t number, const FwLeaf *leaves, size_t n_leaves) {
    const FwRule *rule = &analysis->catalogue->rules[number];
    FwFinding finding = { .rule = number, .weight = analysis->rules[number].weight, .confidence = rule->confidence };
    if (analysis->rules[number].state == FW_RULE_FIRED)
        finding.severity = fw_rule_severity(rule, fw_analysis_share(analysis, finding.weight));
    weigh_matches(analysis, &finding, leaves, n_leaves);
    finding.node = find_evidence(analysis, &finding, leaves, n_leaves);

    const char *top = finding.n_functions ? analysis->hotspots.items[finding.functions[0].function].name : NULL;
    if (rule->trust && analysis->trust.broken >= analysis->trust.unresolved)
        top = NULL; /* The trouble is in the stacks, whatever the heaviest leaf is. */
    fw_rule_text_init(&finding.text, rule, analysis->arch, analysis->host, top);
    return finding;
}

static int by_importance(const void *left, const void *right, void *rules) {
    const FwFinding *a = left, *b = right;
    int order = FW_COMPARE(((FwRule *)rules)[b->rule].trust, ((FwRule *)rules)[a->rule].trust);
    if (!order)
        order = FW_COMPARE(b->weight, a->weight);
    return order ? order : FW_COMPARE(a->rule, b->rule);
}

void fw_findings_make(FwAnalysis *analysis, const FwLeaf *leaves, size_t n_leaves) {
    const FwCatalogue *catalogue = analysis->catalogue;
    analysis->findings = FW_NEW(FwFinding, catalogue->n_rules);
    analysis->watched = FW_NEW(FwFinding, catalogue->n_rules);
    bool distrusted = false;
    for (uint32_t i = 0; i < catalogue->n_rules; i++) {
        const FwRule *rule = &catalogue->rules[i];
        FwRuleResult *result = &analysis->rules[i];
        result->state = judge(analysis, rule, result->weight);
        if (result->state == FW_RULE_FIRED)
            analysis->findings[analysis->n_findings++] = make_finding(analysis, i, leaves, n_leaves);
        else if (result->state == FW_RULE_BELOW && result->weight && rule->watch && analysis->arch == FW_ARCH_AARCH64)
            analysis->watched[analysis->n_watched++] = make_finding(analysis, i, leaves, n_leaves);
        distrusted |= rule->trust && result->state == FW_RULE_FIRED;
    }
    for (FwFinding *finding = analysis->findings; finding < analysis->findings + analysis->n_findings; finding++)
        if (distrusted && !catalogue->rules[finding->rule].trust && finding->confidence > FW_LOW)
            finding->confidence--;
    qsort_r(analysis->findings, analysis->n_findings, sizeof(FwFinding), by_importance, (void *)catalogue->rules);
    qsort_r(analysis->watched, analysis->n_watched, sizeof(FwFinding), by_importance, (void *)catalogue->rules);
}

void fw_findings_free(FwFinding *findings, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        fw_rule_text_clear(&findings[i].text);
    free(findings);
}
