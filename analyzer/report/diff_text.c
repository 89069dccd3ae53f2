#include "report/diff_text.h"

#include "base/escape.h"
#include "report/diff_rows.h"

#include <string.h>

typedef void Escape(FwBuffer *out, const char *text);

static void add_side(FwBuffer *out, const FwComparison *comparison, int side, Escape *escape) {
    const FwAnalysis *analysis = comparison->sides[side].analysis;
    const FwSources *sources = comparison->sides[side].sources;
    fw_buffer_add_text(out, side == FW_BASE ? "Base: " : "New:  ");
    escape(out, comparison->sides[side].name);
    fw_buffer_add_text(out, " (");
    escape(out, analysis->profile->meta.event);
    fw_buffer_add_text(out, ", ");
    escape(out, fw_words_weight(analysis->profile->meta.unit, analysis->profile->total).text);
    if (sources && sources->count > 1)
        fw_buffer_printf(out, ", %zu files", sources->count);
    if (analysis->arch != FW_ARCH_UNKNOWN)
        fw_buffer_printf(out, ", %s", fw_arch_name(analysis->arch));
    fw_buffer_add_text(out, ")\n");
}

static void add_conclusions(FwBuffer *out, const FwComparison *comparison, Escape *escape) {
    FW_AUTO(fw_buffer_clear) FwBuffer verdict = { 0 };
    fw_diff_verdict(comparison, &verdict);
    fw_buffer_add_byte(out, '\n');
    escape(out, verdict.data);
    fw_buffer_add_byte(out, '\n');
    for (size_t i = 0; i < comparison->warnings.count; i++) {
        fw_buffer_add_text(out, "\nWarning: ");
        escape(out, comparison->warnings.items[i]);
        fw_buffer_add_byte(out, '\n');
    }
}

static void add_text_table(FwBuffer *out, const FwComparison *comparison, FwDiffTableKind kind, FwDiffTable table) {
    FwDiffRow total = fw_diff_row(comparison, FW_DIFF_AREAS, &comparison->total);
    int width = (int)FW_MAX(FW_MAX(strlen(total.cost[0].text), strlen(total.cost[1].text)), strlen("Change")) + 1;
    fw_buffer_printf(out, "\n%s, in ", table.title);
    fw_escape_terminal(out, fw_diff_unit(comparison));
    fw_buffer_printf(out, "\n%*s %*s %*s %9s %7s %7s  %s\n", width, "Base", width, "New", width, "Change", "", "Base%",
                     "New%", table.subject);
    for (const FwChange *change = table.changes->items; change < table.changes->items + table.count; change++) {
        FwDiffRow row = fw_diff_row(comparison, kind, change);
        fw_buffer_printf(out, "%*s %*s %*s %9s %7s %7s  ", width, row.cost[FW_BASE].text, width,
                         row.cost[FW_NEW_SIDE].text, width, row.change.text, row.percent.text, row.share[FW_BASE].text,
                         row.share[FW_NEW_SIDE].text);
        fw_escape_terminal(out, change->name);
        fw_buffer_add_text(out, *row.note ? "  (" : "");
        fw_escape_terminal(out, row.note);
        fw_buffer_add_text(out, *row.note ? ")\n" : "\n");
    }
}

void fw_comparison_text(FwBuffer *out, const FwComparison *comparison, size_t limit) {
    add_side(out, comparison, FW_BASE, fw_escape_terminal);
    add_side(out, comparison, FW_NEW_SIDE, fw_escape_terminal);
    for (FwDiffTableKind kind = 0; kind < FW_DIFF_TABLES; kind++) {
        FwDiffTable table = fw_diff_table(comparison, kind, limit);
        if (table.count)
            add_text_table(out, comparison, kind, table);
    }
    add_conclusions(out, comparison, fw_escape_terminal);
}

/* Nothing in it can become markup, a mention or the end of a cell. */
static void escape_markdown(FwBuffer *out, const char *text) {
    FW_AUTO(fw_buffer_clear) FwBuffer plain = { 0 };
    fw_escape_terminal(&plain, text);
    for (const char *at = fw_buffer_text(&plain); *at; at++) {
        if (strchr("<>&", *at)) {
            fw_buffer_add_text(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
            continue;
        }
        if (strchr("\\`*_[]|$~#@", *at))
            fw_buffer_add_byte(out, '\\');
        fw_buffer_add_byte(out, (uint8_t)*at);
    }
}

/* A code span keeps a name searchable, but has no escape for some characters. */
static void add_markdown_name(FwBuffer *out, const char *name, bool code) {
    const char *fence = code && !strpbrk(name, "`|<\\") ? "`" : "";
    fw_buffer_add_text(out, fence);
    (*fence ? fw_escape_terminal : escape_markdown)(out, name);
    fw_buffer_add_text(out, fence);
}

static void add_markdown_table(FwBuffer *out, const FwComparison *comparison, FwDiffTableKind kind, FwDiffTable table) {
    fw_buffer_printf(out, "\n### %s, in ", table.title);
    escape_markdown(out, fw_diff_unit(comparison));
    fw_buffer_printf(out, "\n\n| %s | Base | New | Change | Share | Note |\n|---|--:|--:|--:|--:|---|\n",
                     table.subject);
    for (const FwChange *change = table.changes->items; change < table.changes->items + table.count; change++) {
        FwDiffRow row = fw_diff_row(comparison, kind, change);
        const char *bold = row.direction > 0 ? "**" : "";
        fw_buffer_add_text(out, "| ");
        add_markdown_name(out, change->name, table.functions);
        fw_buffer_printf(out, " | %s | %s | %s%s (%s)%s | ", row.cost[FW_BASE].text, row.cost[FW_NEW_SIDE].text, bold,
                         row.change.text, row.percent.text, bold);
        escape_markdown(out, row.share[FW_BASE].text);
        fw_buffer_add_text(out, " to ");
        escape_markdown(out, row.share[FW_NEW_SIDE].text);
        fw_buffer_add_text(out, " | ");
        escape_markdown(out, row.note);
        fw_buffer_add_text(out, " |\n");
    }
}

void fw_comparison_markdown(FwBuffer *out, const FwComparison *comparison, size_t limit) {
    fw_buffer_add_text(out, "## Profile comparison\n\n");
    for (int side = 0; side < FW_SIDES; side++) {
        fw_buffer_add_text(out, "- ");
        add_side(out, comparison, side, escape_markdown);
    }
    add_conclusions(out, comparison, escape_markdown);
    for (FwDiffTableKind kind = 0; kind < FW_DIFF_TABLES; kind++) {
        FwDiffTable table = fw_diff_table(comparison, kind, limit);
        if (table.count)
            add_markdown_table(out, comparison, kind, table);
    }
}
