/* analysis/narrative.h: an analysis in words. It is plain text that holds names from the profile: escape it. */
#pragma once
#include "analysis/analysis.h"

/* Appends the hotspots, likely causes and suggestions, composed from the findings. A blank line parts paragraphs. */
void fw_narrative_compose(const FwAnalysis *analysis, FwBuffer *out);
