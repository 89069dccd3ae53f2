#include "base/time.h"

#include "base/text.h"

#include <stdio.h>
#include <time.h>

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FW_SECOND_MS + now.tv_nsec / 1000000;
}

int64_t fw_time_now_ms(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t fw_time_monotonic_ms(void) {
    return read_clock(CLOCK_MONOTONIC);
}

const char *fw_time_format(int64_t time_ms, char out[static FW_TIME_SIZE]) {
    time_ms = time_ms < 0 ? 0 : FW_MIN(time_ms, FW_TIME_MAX_MS);
    time_t seconds = time_ms / FW_SECOND_MS;
    int fraction = (int)(time_ms % FW_SECOND_MS);
    struct tm parts;
    size_t size = strftime(out, FW_TIME_SIZE, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    if (fraction)
        snprintf(out + size - 1, FW_TIME_SIZE - size, ".%03dZ", fraction);
    return out;
}

/* Moves past one of @characters. */
static bool skip(const char **text, const char *characters) {
    if (!**text || !strchr(characters, **text))
        return false;
    (*text)++;
    return true;
}

static bool read_digits(const char **text, int count, int max, int *out) {
    for (*out = 0; count--; (*text)++) {
        if (!fw_is_digit(**text))
            return false;
        *out = *out * 10 + (**text - '0');
    }
    return *out <= max;
}

static bool read_date(const char **text, int64_t *out_ms) {
    int year, month, day;
    if (!read_digits(text, 4, 9999, &year) || !skip(text, "-") || !read_digits(text, 2, 12, &month) ||
        !skip(text, "-") || !read_digits(text, 2, 31, &day))
        return false;
    struct tm parts = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
    *out_ms = timegm(&parts) * FW_SECOND_MS;
    return parts.tm_mon == month - 1 && parts.tm_mday == day; /* timegm moves 30 February on to March */
}

static bool read_time_of_day(const char **text, int64_t *out_ms) {
    int hour, minute, second = 0;
    if (!read_digits(text, 2, 23, &hour) || !skip(text, ":") || !read_digits(text, 2, 59, &minute) ||
        (skip(text, ":") && !read_digits(text, 2, 60, &second)))
        return false;
    *out_ms = hour * FW_HOUR_MS + minute * FW_MINUTE_MS + second * FW_SECOND_MS;
    if (skip(text, "."))
        for (int64_t scale = 100; fw_is_digit(**text); (*text)++, scale /= 10)
            *out_ms += (**text - '0') * scale;
    return true;
}

static bool read_zone(const char **text, int64_t *out_ms) {
    if (!**text || skip(text, "Zz"))
        return true;
    int sign = **text == '-' ? -1 : 1, hour, minute;
    /* A query string turns an unescaped plus into a space. */
    if (!skip(text, "+- ") || !read_digits(text, 2, 23, &hour))
        return false;
    skip(text, ":");
    if (!read_digits(text, 2, 59, &minute))
        return false;
    *out_ms = sign * (hour * FW_HOUR_MS + minute * FW_MINUTE_MS);
    return true;
}

bool fw_time_parse(const char *text, int64_t *out_ms) {
    int64_t date, of_day = 0, zone = 0;
    if (!read_date(&text, &date))
        return false;
    if (skip(&text, "Tt ") && !(read_time_of_day(&text, &of_day) && read_zone(&text, &zone)))
        return false;
    if (*text)
        return false;
    *out_ms = date + of_day - zone;
    return true;
}
