/* A constructed profile with its analysis, by the built-in catalogue. */
#pragma once
#include "analysis/analysis.h"
#include "tests/unit/unit.h"

typedef struct {
    FwProfile *profile;
    FwAnalysis *analysis;
} Subject;

/* Group set-up and teardown: *state is the catalogue. */
int catalogue_setup(void **state);
int catalogue_teardown(void **state);

/* From lines of collapsed text, with STABLE naming. */
FwProfile *profile_from(const char *lines);
/* Takes @profile. */
Subject subject_of(const FwCatalogue *catalogue, FwProfile *profile, FwArch arch);
Subject subject_from(const FwCatalogue *catalogue, const char *lines, FwArch arch);
void subject_clear(Subject *subject);

uint64_t area_weight(const Subject *subject, const char *area);
FwRuleResult rule_result(const Subject *subject, const char *id);
/* NULL if it did not fire. */
const FwFinding *finding_of(const Subject *subject, const char *id);
void assert_holds(const char *text, const char *part);
