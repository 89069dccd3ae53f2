/* analysis/narrative.h: an analysis in words. All of it is plain text that holds names from the profile: escape it. */
#pragma once
#include "analysis/analysis.h"

/* Appends the hotspots, likely causes and suggestions, composed from the findings. A blank line parts paragraphs. */
void fw_narrative_compose(const FwAnalysis *analysis, FwBuffer *out);

/* The system message for a language model. */
extern const char fw_narrative_instructions[];
/* Appends the user message, of at most 24 kB: shares, function names, the top stacks and the findings. It holds no
 * label, path or thread name. Equal analyses give equal text, so it can be a cache's key. */
void fw_narrative_prompt(const FwAnalysis *analysis, FwBuffer *out);
