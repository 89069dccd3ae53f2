/* detect/explain.h: why a function, area or rule did or did not fire, as of the window just judged. */
#pragma once
#include "detect/detector.h"

typedef struct {
    double seen, expected; /* shares of the work in the window's step */
    bool hit;
    int hits, hits_needed, steps; /* over the latest steps */
    double rise, rise_needed;     /* the lasting extra share */
    double ratio, ratio_needed;   /* the first is negative when nothing was expected */
    const char *verdict;          /* a few words; it lives for ever */
} FwExplanation;

FwExplanation fw_detector_explain(const FwDetector *detector, FwCostKind kind, const char *name);
