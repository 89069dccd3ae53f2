/* base/time.h: times are milliseconds since 1970 in UTC, and 0 means unknown. */
#pragma once
#include "base/macros.h"

#define FW_SECOND_MS INT64_C(1000)
#define FW_MINUTE_MS (60 * FW_SECOND_MS)
#define FW_HOUR_MS (60 * FW_MINUTE_MS)
#define FW_DAY_MS (24 * FW_HOUR_MS)
#define FW_TIME_MAX_MS INT64_C(253402300799999) /* The end of 9999, the last year that RFC 3339 can write. */

#define FW_TIME_SIZE 32

int64_t fw_time_now_ms(void);
/* For deadlines: it never jumps. */
int64_t fw_time_monotonic_ms(void);

/* "2026-01-02T03:04:05Z", with milliseconds where there are any. Returns @out. */
const char *fw_time_format(int64_t time_ms, char out[static FW_TIME_SIZE]);
/* RFC 3339. A space may stand for the T; seconds, the time of day and the zone (then UTC) may be left out. */
bool fw_time_parse(const char *text, int64_t *out_ms);
