#include "analysis/narrative.h"

#include "analysis/ranking.h"
#include "analysis/wording.h"
#include "base/text.h"

enum { MAX_AREAS = 3, MAX_HOTSPOTS = 3, MAX_CAUSES = 4 };

static FwWords share(const FwAnalysis *analysis, uint64_t weight) {
    return fw_words_share(fw_analysis_share(analysis, weight));
}

static const char *separator(uint32_t position, uint32_t count) {
    return position == 0 ? "" : position + 1 == count ? " and " : ", ";
}

static void add_overview(const FwAnalysis *analysis, FwBuffer *out) {
    const FwProfile *profile = analysis->profile;
    fw_buffer_printf(out, "This %s profile covers %s: %s Java, %s native and %s kernel code.", profile->meta.event,
                     fw_words_cost(profile, profile->total).text,
                     share(analysis, analysis->classes[FW_CLASS_JAVA]).text,
                     share(analysis, analysis->classes[FW_CLASS_CPP]).text,
                     share(analysis, analysis->classes[FW_CLASS_KERNEL]).text);
    if (analysis->business)
        fw_buffer_printf(out, " %s is in %s.", share(analysis, analysis->business).text,
                         analysis->catalogue->keywords ? "business code" : "the native engine's own code");
    uint8_t order[FW_MAX_AREAS];
    uint32_t count = fw_analysis_order_areas(analysis, order);
    count = FW_MIN(count, MAX_AREAS);
    if (order[0] == analysis->catalogue->other_area) {
        fw_buffer_printf(out, " %s has no known operator in its stack.",
                         share(analysis, analysis->areas[order[0]]).text);
        return;
    }
    fw_buffer_add_text(out, count == 1 ? " The only area is " : " The largest areas are ");
    for (uint32_t i = 0; i < count; i++)
        fw_buffer_printf(out, "%s%s (%s)", separator(i, count), analysis->catalogue->areas[order[i]].name,
                         share(analysis, analysis->areas[order[i]]).text);
    fw_buffer_add_byte(out, '.');
}

static void add_hotspots(const FwAnalysis *analysis, FwBuffer *out) {
    for (uint32_t i = 0, count = 0; i < analysis->hotspots.count && count < MAX_HOTSPOTS; i++) {
        const FwHotspot *hotspot = &analysis->hotspots.items[i];
        if (hotspot->marker || !hotspot->self)
            continue;
        fw_buffer_printf(out, "%s%s (%s", count++ ? "; " : "\n\nHotspots: ", hotspot->name,
                         share(analysis, hotspot->self).text);
        if (analysis->functions[i].area != analysis->catalogue->other_area)
            fw_buffer_printf(out, ", mostly in %s", analysis->catalogue->areas[analysis->functions[i].area].name);
        fw_buffer_add_byte(out, ')');
    }
    if (!fw_ends_with(out->data, "."))
        fw_buffer_add_byte(out, '.');
}

static void add_cause(const FwAnalysis *analysis, const FwBottleneck *item, FwBuffer *out) {
    const FwFinding *finding = item->finding;
    const char *arm = finding ? fw_rule_arm_label(&finding->text) : NULL;
    const char *lead = !finding                                          ? "Worth a look"
                       : analysis->catalogue->rules[finding->rule].trust ? "Caution"
                                                                         : "Likely cause";
    fw_buffer_printf(out, "\n\n%s: %s (%s%s%s).", lead, item->title, share(analysis, item->weight).text,
                     arm ? "; " : "", arm ? arm : "");
    if (finding && *finding->text.why)
        fw_buffer_printf(out, " %s", finding->text.why);
    uint32_t caller = finding ? finding->caller : item->caller.weight ? item->caller.function : FW_NONE;
    if (caller != FW_NONE)
        fw_buffer_printf(out, " Its heaviest caller is %s.", analysis->hotspots.items[caller].name);
    fw_buffer_printf(out, " Suggestion: %s", item->advice);
}

void fw_narrative_compose(const FwAnalysis *analysis, FwBuffer *out) {
    if (!analysis->profile->total) {
        fw_buffer_add_text(out, "There are no samples to analyse.");
        return;
    }
    add_overview(analysis, out);
    add_hotspots(analysis, out);
    FwRanking ranking;
    fw_ranking_init(&ranking, analysis);
    for (uint32_t i = 0; i < FW_MIN(ranking.count, MAX_CAUSES); i++)
        add_cause(analysis, &ranking.items[i], out);
    if (!analysis->trust.kernel_visible && fw_text_equal(analysis->profile->meta.event, "cpu"))
        fw_buffer_add_text(
            out,
            "\n\nNo kernel frames are visible, so paging, kernel locks and other system causes were not assessed.");
}
