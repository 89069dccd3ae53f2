/* report/report_parts.h: the parts of the bottleneck report, and what they share. */
#pragma once
#include "analysis/wording.h"
#include "report/html.h"
#include "report/report.h"

typedef struct {
    const FwReport *report;
    const FwAnalysis *analysis;
    FwPage page;
    FwBuffer *out;    /* the page's parts */
    FwInterner drawn; /* the fragments of the links into our own drawing */
} FwReportWriter;

static inline FwWords fw_report_share(const FwReportWriter *writer, uint64_t weight) {
    return fw_words_share(fw_analysis_share(writer->analysis, weight));
}

static inline const char *fw_report_function_name(const FwReportWriter *writer, uint32_t function) {
    return writer->analysis->hotspots.items[function].name;
}

/* A link to the flame graph of @source. If it has none, to our own drawing, at @function unless that is FW_NONE. */
void fw_report_link(FwReportWriter *writer, const FwSource *source, uint32_t function);
/* A share, large, with its cost. */
void fw_report_cost(FwReportWriter *writer, uint64_t weight);
void fw_report_severity(FwReportWriter *writer, FwLevel severity);
/* Nothing unless the text carries "arm". */
void fw_report_arm_tag(FwReportWriter *writer, const FwRuleText *text);

/* In the order of the page. */
void fw_report_ranking(FwReportWriter *writer);
void fw_report_dashboard(FwReportWriter *writer);
void fw_report_findings(FwReportWriter *writer);
void fw_report_hotspots(FwReportWriter *writer);
void fw_report_areas(FwReportWriter *writer);
void fw_report_files(FwReportWriter *writer);
void fw_report_arm_notes(FwReportWriter *writer);
