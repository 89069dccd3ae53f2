/* analysis/findings.h: the last step of an analysis: which rules fire, and the evidence for each. */
#pragma once
#include "analysis/analysis.h"

/* A node that has self weight. */
typedef struct {
    uint32_t node;
    uint8_t owner; /* its area, or for an owned area the one that called it */
} FwLeaf;

/* Fills rules[].state, findings and watched, from the weights. */
void fw_findings_make(FwAnalysis *analysis, const FwLeaf *leaves, size_t n_leaves);
void fw_findings_free(FwFinding *findings, uint32_t count);
