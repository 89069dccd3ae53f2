/* Java names: what a JVM makes up at run time is dropped, and every naming style becomes a/b/Class.method. */
#include "model/names_internal.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* The length without a signature or a line number. */
static size_t method_size(const char *raw) {
    size_t size = strcspn(raw, "("), digits = size;
    while (digits && fw_is_digit(raw[digits - 1]))
        digits--;
    return digits > 1 && digits < size && raw[digits - 1] == ':' ? digits - 1 : size;
}

/* The JVM's map for perf has "long a.b.Class.method(int)". */
static const char *without_return_type(const char *raw) {
    const char *space = raw + strcspn(raw, " :<(");
    if (*space != ' ')
        return raw;
    const char *end = space + 1 + strcspn(space + 1, " :(");
    return *end == '(' && memchr(space, '.', (size_t)(end - space)) ? space + 1 : raw;
}

/* Agents that write maps for perf have "La/b/Class;::method", which folding turns into "a/b/Class:::method". Returns
 * where the class ends in such a name, else NULL. No C++ scope holds a slash or a dot. */
static const char *agent_class_end(const char *raw) {
    const char *end = raw + strcspn(raw, ";: (<"), *colons = end + (*end == ';'), *name = end;
    if (!fw_starts_with(colons, "::"))
        return NULL;
    while (name > raw && name[-1] != '/' && name[-1] != '.')
        name--;
    bool qualified = name > raw && (fw_is_upper(*name) || memchr(raw, '$', (size_t)(end - raw)));
    return qualified || (*end == ';' && *raw == 'L') ? end : NULL;
}

bool fw_java_is_method(const char *raw) {
    if (agent_class_end(raw))
        return true;
    raw = without_return_type(raw);
    if (fw_ends_with(raw, "[]") && !strpbrk(raw, " :"))
        return true; /* an allocated array */
    size_t size = method_size(raw);
    const char *dot = memrchr(raw, '.', size);
    if (!dot || dot == raw || dot + 1 == raw + size || fw_is_digit(dot[1]) || strcspn(raw, ": ") < size)
        return false;
    if (memchr(raw, '/', size) || memchr(raw, '$', size))
        return true;
    /* Without a package, only the capital tells Demo.spin from Go's runtime.main; a clone is C, as in Foo.cold. */
    const char *name = dot;
    while (name > raw && name[-1] != '.')
        name--;
    return (fw_is_upper(*name) || (name > raw && fw_is_upper(dot[1]))) && !fw_text_equal(dot, ".cold") &&
           !fw_text_equal(dot, ".localalias");
}

bool fw_java_is_stub(const char *raw) {
    static const char *const names[] = {
        "Interpreter",
        "InlineCacheBuffer",
        "StubRoutines",
        "call_stub",
        "zero_blocks",
        "vectorizedMismatch",
        "ghash_processBlocks",
        "multiplyToLen",
        "squareToLen",
        "mulAdd",
        "montgomeryMultiply",
        "montgomerySquare",
        "libmPow",
        "libmExp",
        "libmLog",
        "libmLog10",
        "libmSin",
        "libmCos",
        "libmTan",
        "large_array_equals",
        "slow_subtype_check",
        "partial_subtype_check",
        "jbyte_fill",
        "jshort_fill",
        "jint_fill",
        "flush_icache_stub",
    };
    static const char *const prefixes[] = {
        "I2C/C2I",
        "StubRoutines (",
        "forward_copy_longs",
        "backward_copy_longs",
        "updateBytesCRC32",
        "updateBytesAdler32",
        "aescrypt_",
        "counterMode_AES",
        "galoisCounterMode_AES",
        "cipherBlockChaining_",
        "compare_long_string_",
        "arrayof_j",
        "g1_pre_barrier_slow",
        "g1_post_barrier_slow",
    };
    static const char *const suffixes[] = {
        "_arraycopy", "_arraycopy_uninit", "_implCompress", "_implCompressMB", " stub", " chunks", " Runtime1 stub",
    };
    if (strpbrk(raw, ".:"))
        return false;
    for (size_t i = 0; i < FW_COUNT(names); i++)
        if (fw_text_equal(raw, names[i]))
            return true;
    for (size_t i = 0; i < FW_COUNT(prefixes); i++)
        if (fw_starts_with(raw, prefixes[i]))
            return true;
    for (size_t i = 0; i < FW_COUNT(suffixes); i++)
        if (fw_ends_with(raw, suffixes[i]))
            return true;
    return *raw == '_' && fw_ends_with(raw, "_Java"); /* _new_array_Java and its kind */
}

/* Does @out end with a class name that is followed by a serial number? */
static bool takes_serial(const FwBuffer *out) {
    static const char *const stems[] = {
        "$$Lambda$", "GeneratedMethodAccessor", "ConstructorAccessor", "$Proxy", "jdk/proxy",
        "jdk.proxy", "ForCodegenStage",
    };
    for (size_t i = 0; i < FW_COUNT(stems); i++) {
        size_t size = strlen(stems[i]);
        if (out->size >= size && memcmp(out->data + out->size - size, stems[i], size) == 0)
            return true;
    }
    return false;
}

/* CGLIB and Guice end a generated class's name with "$$" and a hash. If @digit is in one, returns where that starts. */
static const char *generated_hash(const char *raw, const char *digit) {
    enum { STEM = sizeof("CGLIB$$") - 1 };
    while (digit > raw && digit[-1] >= 'a' && digit[-1] <= 'f')
        digit--;
    bool found = digit - raw >= STEM && digit[-1] == '$' &&
                 (fw_starts_with(digit - STEM, "CGLIB$$") || fw_starts_with(digit - STEM, "Guice$$"));
    return found ? digit - strlen("$$") : NULL;
}

void fw_java_stable_class(const char *raw, size_t size, FwBuffer *out) {
    for (const char *at = raw, *end = raw + size; at < end;) {
        const char *digit = at;
        while (digit < end && !fw_is_digit(*digit))
            digit++;
        fw_buffer_add(out, at, (size_t)(digit - at));
        if (digit == end)
            return;
        const char *hash = generated_hash(raw, digit);
        if (hash && hash >= at) {
            fw_buffer_truncate(out, out->size - (size_t)(digit - hash));
            at = digit + strspn(digit, HEX_DIGITS);
            continue;
        }
        /* No identifier starts with a digit: after a separator it is a hidden class's address or hash. */
        bool separated =
            digit > raw && (strchr("./+", digit[-1]) || (digit[-1] == '_' && fw_starts_with(digit, "0x0000")));
        at = digit +
             (separated && fw_starts_with(digit, "0x") ? 2 + strspn(digit + 2, HEX_DIGITS) : strspn(digit, DIGITS));
        if (separated || takes_serial(out))
            fw_buffer_truncate(out, out->size - (separated || digit[-1] == '$'));
        else
            fw_buffer_add(out, digit, (size_t)(at - digit));
    }
}

void fw_java_stable_method(const char *raw, FwBuffer *out) {
    const char *end = agent_class_end(raw);
    if (end) {
        const char *method = end + strspn(end, ";:");
        raw += *raw == 'L' && (*end == ';' || !fw_is_upper(raw[1]));
        fw_java_stable_class(raw, (size_t)(end - raw), out);
        fw_buffer_add_byte(out, '.');
        fw_buffer_add(out, method, strcspn(method, "("));
    } else {
        raw = without_return_type(raw);
        fw_java_stable_class(raw, method_size(raw), out);
    }
    const char *last = out->size ? memrchr(out->data, '.', out->size) : NULL;
    if (!last || fw_ends_with(out->data, "[]") || memchr(out->data, '/', out->size))
        return;
    for (char *at = out->data; at < last; at++)
        if (*at == '.')
            *at = '/';
}
