#include "subject.h"

#include "base/memory.h"
#include "model/merge.h"

#include <string.h>

int catalogue_setup(void **state) {
    return fw_catalogue_new(NULL, (FwCatalogue **)state, NULL);
}

int catalogue_teardown(void **state) {
    fw_catalogue_free(*state);
    return 0;
}

FwProfile *profile_from(const char *lines) {
    FW_AUTO(fw_profile_freep) FwProfile *raw = fw_profile_new(FW_NAMING_RAW);
    FW_AUTO(fw_freep) char *copy = fw_strdup(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char *space = strrchr(line, ' ');
        if (!space)
            continue;
        *space = '\0';
        assert_true(fw_profile_add_stack(raw, line, strtoull(space + 1, NULL, 10)));
    }
    return fw_profile_convert(raw, FW_NAMING_STABLE);
}

Subject subject_of(const FwCatalogue *catalogue, FwProfile *profile, FwArch arch) {
    return (Subject){ profile, fw_analysis_new(catalogue, profile, &(FwAnalysisOptions){ .arch = arch }) };
}

Subject subject_from(const FwCatalogue *catalogue, const char *lines, FwArch arch) {
    return subject_of(catalogue, profile_from(lines), arch);
}

void subject_clear(Subject *subject) {
    fw_analysis_free(subject->analysis);
    fw_profile_free(subject->profile);
}

uint64_t area_weight(const Subject *subject, const char *area) {
    uint32_t number = fw_catalogue_find_area(subject->analysis->catalogue, area);
    assert_int_not_equal(number, FW_NONE);
    return subject->analysis->areas[number % FW_MAX_AREAS];
}

FwRuleResult rule_result(const Subject *subject, const char *id) {
    uint32_t number = fw_catalogue_find_rule(subject->analysis->catalogue, id);
    assert_int_not_equal(number, FW_NONE);
    return subject->analysis->rules[number % FW_MAX_RULES];
}

const FwFinding *finding_of(const Subject *subject, const char *id) {
    return fw_analysis_finding(subject->analysis, fw_catalogue_find_rule(subject->analysis->catalogue, id));
}

void assert_holds(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}
