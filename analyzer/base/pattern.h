/* base/pattern.h: PCRE2 regular expressions over bytes. A compiled pattern may be shared between threads. */
#pragma once
#include "base/error.h"

typedef struct FwPattern FwPattern;

/* Called for each named group that took part in a match. */
typedef void FwPatternCapture(const char *name, const char *text, size_t size, void *context);

/* -EINVAL with the cause and its place in the expression. */
int fw_pattern_new(const char *expression, FwPattern **out, FwError *err);
void fw_pattern_free(FwPattern *pattern);
FW_DEFINE_FREEP(FwPattern, fw_pattern_free)

/* Searches anywhere in @text. A search that would take too long counts as no match. */
bool fw_pattern_matches(const FwPattern *pattern, const char *text, size_t size);
bool fw_pattern_captures(const FwPattern *pattern, const char *text, size_t size, FwPatternCapture *capture,
                         void *context);
