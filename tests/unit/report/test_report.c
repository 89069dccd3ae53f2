/* What only the daemons put in a report: labels, a note and alerts, with no files behind it. */
#include "report/report.h"
#include "tests/unit/unit.h"

#include <string.h>

static void test_labels_and_alerts_stay_text(void **state) {
    (void)state;
    FW_AUTO(fw_catalogue_freep) FwCatalogue *catalogue = NULL;
    assert_int_equal(fw_catalogue_new(NULL, &catalogue, NULL), 0);
    FW_AUTO(fw_profile_freep) FwProfile *profile = fw_profile_new(FW_NAMING_STABLE);
    uint32_t frame = fw_profile_add_frame(profile, "a/B.c", strlen("a/B.c"), FW_FRAME_JAVA);
    fw_profile_add_weight(profile, fw_profile_add_child(profile, FW_ROOT, frame), 5000);
    assert_int_equal(fw_labels_set(&profile->labels, "job", "<img label>", NULL), 0);
    FW_AUTO(fw_analysis_freep) FwAnalysis *analysis = fw_analysis_new(catalogue, profile, NULL);
    FW_AUTO(json_decrefp)
    json_t *alerts =
        json_pack("[{ssssssssssss}]", "state", "firing", "severity", "high", "function", "</script><img>", "title",
                  "New hotspot: <img title>", "advice", "Try `<img flag>`.", "since", "2026-01-02T03:04:05Z");

    FW_AUTO(fw_buffer_clear) FwBuffer page = { 0 };
    fw_report_html(&page, &(FwReport){ .analysis = analysis, .note = "<img note>", .alerts = alerts });
    assert_null(strstr(page.data, "<img"));
    static const char *const shown[] = {
        "<dd>&lt;img label&gt;</dd>",    "&lt;img note&gt;",    "New hotspot: &lt;img title&gt;",
        "<code>&lt;img flag&gt;</code>", "2026-01-02 03:04:05", "id=\"fw-alerts-data\""
    };
    for (size_t i = 0; i < FW_COUNT(shown); i++)
        if (!strstr(page.data, shown[i]))
            fail_msg("the page lacks %s", shown[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_labels_and_alerts_stay_text) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
