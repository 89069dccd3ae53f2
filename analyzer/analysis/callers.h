/* analysis/callers.h: who is behind the weight of library code, or of an allocated or locked class?
 * A leaf's weight goes to the nearest function in its stack that is none of these, which may be the leaf itself. */
#pragma once
#include "analysis/analysis.h"

/* Fills @top with up to @limit such functions, heaviest first, and returns their count. Only leaves of @function count,
 * unless it is FW_NONE. */
uint32_t fw_callers_top(const FwAnalysis *analysis, uint32_t function, FwCell *top, uint32_t limit);
