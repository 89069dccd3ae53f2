#include "analysis/callers.h"

#include "base/memory.h"

uint32_t fw_callers_top(const FwAnalysis *analysis, uint32_t function, FwCell *top, uint32_t limit) {
    const FwProfile *profile = analysis->profile;
    FW_AUTO(fw_freep) uint32_t *caller = FW_NEW(uint32_t, profile->n_nodes); /* by node: the caller's node */
    FW_AUTO(fw_freep) uint64_t *weights = FW_NEW(uint64_t, analysis->hotspots.count);
    for (uint32_t node = 1; node < profile->n_nodes; node++) {
        uint32_t own = fw_analysis_node_function(analysis, node);
        if (own == FW_NONE)
            continue;
        caller[node] = analysis->functions[own].library ? caller[profile->nodes[node].parent] : node;
        if (caller[node] == FW_ROOT || (function != FW_NONE && function != own))
            continue;
        weights[fw_analysis_node_function(analysis, caller[node])] += profile->nodes[node].self;
    }

    uint32_t count = 0;
    for (uint32_t i = 0; i < analysis->hotspots.count; i++) {
        if (!weights[i] || (count == limit && weights[i] <= top[limit - 1].weight))
            continue;
        uint32_t at = count < limit ? count++ : limit - 1;
        for (; at > 0 && top[at - 1].weight < weights[i]; at--)
            top[at] = top[at - 1];
        top[at] = (FwCell){ i, FW_NO_AREA, weights[i] };
    }
    return count;
}
