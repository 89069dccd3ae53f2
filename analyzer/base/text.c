#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define SPACES " \t\r\n\f\v"

typedef struct {
    const char *name;
    double scale;
} Unit;

char *fw_trim(char *text) {
    text += strspn(text, SPACES);
    size_t size = strlen(text);
    while (size && strchr(SPACES, text[size - 1]))
        text[--size] = '\0';
    return text;
}

bool fw_parse_u64(const char *text, uint64_t *out) {
    if (!fw_is_digit(*text))
        return false;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno || *end)
        return false;
    *out = value;
    return true;
}

bool fw_parse_double(const char *text, double *out) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        return false;
    *out = value;
    return true;
}

/* Reads a number and its unit at *text, and moves past them. Negative if there is no such pair. */
static double read_quantity(const char **text, const Unit *units, size_t n_units) {
    char digits[32], *end;
    size_t size = strspn(*text, "0123456789.");
    if (!size || size >= sizeof(digits))
        return -1;
    snprintf(digits, sizeof(digits), "%.*s", (int)size, *text);
    double value = strtod(digits, &end);
    if (*end)
        return -1;
    const char *name = *text + size + strspn(*text + size, " ");
    for (size = 0; fw_is_letter(name[size]);)
        size++;
    *text = name + size + strspn(name + size, " ");
    for (size_t i = 0; i < n_units; i++)
        if (strlen(units[i].name) == size && strncasecmp(name, units[i].name, size) == 0)
            return value * units[i].scale;
    return -1;
}

bool fw_parse_duration(const char *text, int64_t *out_ns) {
    static const Unit units[] = {
        { "ns", 1 },         { "us", 1e3 },       { "ms", 1e6 },      { "s", 1e9 },         { "sec", 1e9 },
        { "second", 1e9 },   { "seconds", 1e9 },  { "m", 60e9 },      { "min", 60e9 },      { "minute", 60e9 },
        { "minutes", 60e9 }, { "h", 3600e9 },     { "hour", 3600e9 }, { "hours", 3600e9 },  { "d", 86400e9 },
        { "day", 86400e9 },  { "days", 86400e9 }, { "w", 604800e9 },  { "week", 604800e9 }, { "weeks", 604800e9 },
    };
    double sum = 0;
    if (!fw_text_equal(text, "0")) {
        do {
            double part = read_quantity(&text, units, FW_COUNT(units));
            if (part < 0)
                return false;
            sum += part;
        } while (*text);
    }
    if (sum > 9e18)
        return false;
    *out_ns = llround(sum);
    return true;
}

bool fw_parse_size(const char *text, uint64_t *out_bytes) {
    static const Unit units[] = {
        { "", 1 },         { "b", 1 },       { "k", 0x1p10 },   { "kb", 0x1p10 },  { "kib", 0x1p10 },
        { "m", 0x1p20 },   { "mb", 0x1p20 }, { "mib", 0x1p20 }, { "g", 0x1p30 },   { "gb", 0x1p30 },
        { "gib", 0x1p30 }, { "t", 0x1p40 },  { "tb", 0x1p40 },  { "tib", 0x1p40 },
    };
    double bytes = read_quantity(&text, units, FW_COUNT(units));
    if (bytes < 0 || bytes > 9e18 || *text)
        return false;
    *out_bytes = (uint64_t)llround(bytes);
    return true;
}

const char *fw_format_count(uint64_t value, char out[static FW_NUMBER_SIZE]) {
    char digits[24], *at = out;
    int size = snprintf(digits, sizeof(digits), "%" PRIu64, value);
    for (int i = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return out;
}

/* @units go from small to large. */
static const char *format_quantity(double value, const Unit *units, size_t n_units, char *out) {
    const Unit *unit = units + n_units - 1;
    while (unit > units && fabs(value) < unit->scale)
        unit--;
    value = round(value / unit->scale * 10) / 10;
    snprintf(out, FW_NUMBER_SIZE, "%.*f %s", value != floor(value), value, unit->name);
    return out;
}

const char *fw_format_size(uint64_t bytes, char out[static FW_NUMBER_SIZE]) {
    static const Unit units[] = {
        { "B", 1 }, { "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "TiB", 0x1p40 }
    };
    return format_quantity((double)bytes, units, FW_COUNT(units), out);
}

const char *fw_format_duration(int64_t ns, char out[static FW_NUMBER_SIZE]) {
    static const Unit units[] = { { "ns", 1 },     { "us", 1e3 },   { "ms", 1e6 },   { "s", 1e9 },
                                  { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };
    return format_quantity((double)ns, units, FW_COUNT(units), out);
}
