#include "base/pattern.h"

#include "base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MATCH_LIMIT = 1000000 };

struct FwPattern {
    pcre2_code *code;
    pcre2_match_context *limits;
};

int fw_pattern_new(const char *expression, FwPattern **out, FwError *err) {
    int cause;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
                                     PCRE2_DUPNAMES | PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL, &cause, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[160];
        pcre2_get_error_message(cause, message, sizeof(message));
        return fw_error_set(err, -EINVAL, "bad pattern '%.200s': %s at character %zu", expression, message, offset);
    }
    FwPattern *pattern = FW_NEW(FwPattern, 1);
    pattern->code = code;
    pattern->limits = pcre2_match_context_create(NULL);
    if (!pattern->limits)
        fw_out_of_memory();
    pcre2_set_match_limit(pattern->limits, MATCH_LIMIT);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* Where executable memory is denied, PCRE2 interprets. */
    *out = pattern;
    return 0;
}

void fw_pattern_free(FwPattern *pattern) {
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}

static void report_groups(const FwPattern *pattern, const char *text, const PCRE2_SIZE *spans,
                          FwPatternCapture *capture, void *context) {
    uint32_t count, row_size;
    PCRE2_SPTR row;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMEENTRYSIZE, &row_size);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMETABLE, &row);
    for (; count--; row += row_size) {
        const PCRE2_SIZE *span = &spans[2 * (row[0] << 8 | row[1])];
        if (span[0] != PCRE2_UNSET && span[1] >= span[0])
            capture((const char *)row + 2, text + span[0], span[1] - span[0], context);
    }
}

bool fw_pattern_captures(const FwPattern *pattern, const char *text, size_t size, FwPatternCapture *capture,
                         void *context) {
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    if (!match)
        fw_out_of_memory();
    int r = pcre2_match(pattern->code, (PCRE2_SPTR)text, size, 0, 0, match, pattern->limits);
    if (r == PCRE2_ERROR_JIT_STACKLIMIT)
        r = pcre2_match(pattern->code, (PCRE2_SPTR)text, size, 0, PCRE2_NO_JIT, match, pattern->limits);
    if (r >= 0 && capture)
        report_groups(pattern, text, pcre2_get_ovector_pointer(match), capture, context);
    pcre2_match_data_free(match);
    return r >= 0;
}

bool fw_pattern_matches(const FwPattern *pattern, const char *text, size_t size) {
    return fw_pattern_captures(pattern, text, size, NULL, NULL);
}
