#include "model/names.h"

#include "base/text.h"
#include "model/names_internal.h"

#define DELETED " (deleted)"
#define UNKNOWN "[unknown]"

enum { UUID_SIZE = 36, RANDOM_DIGITS = 8 };

FwFrameType fw_name_split_type(const char *text, size_t *size) {
    if (*size < 5 || text[*size - 1] != ']' || text[*size - 3] != '[' || text[*size - 4] != '_')
        return FW_FRAME_UNKNOWN;
    char mark = text[*size - 2];
    if (mark != 'j' && mark != 'i' && mark != '1' && mark != '0' && mark != 'k')
        return FW_FRAME_UNKNOWN;
    *size -= 4;
    return mark == 'k' ? FW_FRAME_KERNEL : mark == '0' ? FW_FRAME_INTERPRETED : FW_FRAME_JAVA;
}

static bool is_bracketed(const char *raw) {
    return raw[0] == '[' && fw_ends_with(raw, "]");
}

static bool is_thread(const char *raw) {
    return is_bracketed(raw) && (fw_starts_with(raw, "[tid=") || strstr(raw, " tid="));
}

/* Task, stage and pool numbers become N, so that threads doing the same job merge. */
static void stable_thread(const char *raw, FwBuffer *out) {
    const char *id = is_bracketed(raw) ? strstr(raw, " tid=") : NULL, *end = id ? id : raw + strlen(raw);
    for (const char *at = raw; at < end;) {
        if (fw_is_digit(*at) && (at == raw || !(fw_is_letter(at[-1]) || fw_is_digit(at[-1])))) {
            fw_buffer_add_byte(out, 'N');
            at += strspn(at, "0123456789.");
        } else {
            fw_buffer_add_byte(out, (uint8_t)*at++);
        }
    }
    if (id)
        fw_buffer_add_byte(out, ']');
}

/* Older profilers write their remarks without the brackets. */
static bool is_bare_marker(const char *raw) {
    static const char *const markers[] = {
        "unknown",
        "unknown_Java",
        "unknown_not_Java",
        "unknown_nmethod",
        "unknown_state",
        "unknown_error",
        "not_walkable_Java",
        "not_walkable_not_Java",
        "no_Java_frame",
        "no_class_load",
        "GC_active",
        "thread_exit",
        "deopt",
        "safepoint",
        "skipped",
        "storage_overflow",
        "frame_buffer_overflow",
        "jvmtiError",
        "stale_jmethodID",
        "break_stack_range",
        "break_deopt",
        "break_compiled",
        "break_interpreted",
        "break_entry_frame",
        "break_not_walkable",
    };
    for (size_t i = 0; i < FW_COUNT(markers); i++)
        if (*raw == *markers[i] && fw_text_equal(raw, markers[i]))
            return true;
    return false;
}

static bool is_address(const char *raw) {
    return fw_starts_with(raw, "0x") && raw[2] && !raw[2 + strspn(raw + 2, "0123456789abcdefABCDEF")];
}

static bool is_uuid(const char *text) {
    for (int i = 0; i < UUID_SIZE; i++)
        if (i == 8 || i == 13 || i == 18 || i == 23 ? text[i] != '-' : !fw_is_hex(text[i]))
            return false;
    return true;
}

/* If a library stands in for a symbol, appends its file name less the random part that an unpacked copy gets. */
static bool stable_library(const char *raw, bool may_be_java, FwBuffer *out) {
    const char *end = raw + strlen(raw);
    if (is_bracketed(raw)) {
        raw++;
        end--;
    } else if (fw_ends_with(raw, DELETED)) {
        end -= strlen(DELETED);
    }
    const char *offset = memrchr(raw, '+', (size_t)(end - raw));
    if (offset && fw_starts_with(offset, "+0x"))
        end = offset;
    const char *version = end;
    while (version > raw && (fw_is_digit(version[-1]) || version[-1] == '.'))
        version--;
    bool shared_object = version - raw > 3 && memcmp(version - 3, ".so", 3) == 0 && (version == end || *version == '.');
    if (*raw != '/' && (!shared_object || (may_be_java && strchr(raw, '/'))))
        return false;

    const char *slash = memrchr(raw, '/', (size_t)(end - raw));
    for (const char *at = slash ? slash + 1 : raw; at < end;) {
        size_t digits = strspn(at, "0123456789");
        size_t random = is_uuid(at) ? UUID_SIZE : digits >= RANDOM_DIGITS ? digits : 0;
        if (!random)
            fw_buffer_add_byte(out, (uint8_t)*at++);
        else if (out->size && strchr("-_", out->data[out->size - 1]))
            fw_buffer_truncate(out, out->size - 1);
        at += random;
    }
    return true;
}

/* "libvelox.so`symbol" */
static const char *without_library(const char *raw) {
    const char *quote = raw + strcspn(raw, "` (<");
    return *quote == '`' && quote[1] ? quote + 1 : raw;
}

static FwFrameType settle(const char *raw, FwFrameType type, FwBuffer *out) {
    if (type == FW_FRAME_THREAD || is_thread(raw)) {
        stable_thread(raw, out);
        return FW_FRAME_THREAD;
    }
    if (type == FW_FRAME_OBJECT) {
        fw_java_stable_class(raw, strlen(raw), out);
        return type;
    }
    raw = without_library(raw);
    if (type == FW_FRAME_KERNEL) {
        fw_native_stable(is_address(raw) ? UNKNOWN : raw, out);
        return type;
    }
    bool java = type == FW_FRAME_JAVA || type == FW_FRAME_INTERPRETED;
    if (stable_library(raw, java, out))
        return FW_FRAME_UNRESOLVED;
    if (!*raw || is_address(raw))
        return FW_FRAME_MARKER;
    if (is_bare_marker(raw)) {
        fw_buffer_printf(out, "[%s]", raw);
        return FW_FRAME_MARKER;
    }
    if (type == FW_FRAME_MARKER || type == FW_FRAME_UNRESOLVED || is_bracketed(raw)) {
        fw_buffer_add_text(out, raw);
        return type == FW_FRAME_UNRESOLVED || fw_text_equal(raw, "[vdso]") ? FW_FRAME_UNRESOLVED : FW_FRAME_MARKER;
    }
    if (type == FW_FRAME_STUB || fw_java_is_stub(raw)) {
        const char *address = strstr(raw, "(0x");
        fw_buffer_add(out, raw, address ? (size_t)(address - raw) : strlen(raw));
        return FW_FRAME_STUB;
    }
    if (java || (type == FW_FRAME_UNKNOWN && fw_java_is_method(raw))) {
        fw_java_stable_method(raw, out);
        return java ? type : FW_FRAME_JAVA;
    }
    fw_native_stable(raw, out);
    return FW_FRAME_NATIVE;
}

FwFrameType fw_name_stable(const char *raw, FwFrameType type, FwBuffer *out) {
    fw_buffer_truncate(out, 0);
    type = settle(raw, type, out);
    if (!out->size)
        fw_buffer_add_text(out, *raw && type != FW_FRAME_MARKER ? raw : UNKNOWN);
    return type;
}

void fw_name_function(const char *stable, FwFrameType type, FwBuffer *out) {
    fw_buffer_truncate(out, 0);
    if (type == FW_FRAME_NATIVE)
        fw_native_function(stable, out);
    if (!out->size)
        fw_buffer_add_text(out, stable);
}

FwClass fw_frame_class(FwFrameType type) {
    switch (type) {
    case FW_FRAME_JAVA:
    case FW_FRAME_INTERPRETED:
    case FW_FRAME_OBJECT:
        return FW_CLASS_JAVA;
    case FW_FRAME_NATIVE:
        return FW_CLASS_CPP;
    case FW_FRAME_KERNEL:
        return FW_CLASS_KERNEL;
    default:
        return FW_CLASS_OTHER;
    }
}

bool fw_frame_is_function(const char *name, FwFrameType type) {
    return type != FW_FRAME_MARKER && type != FW_FRAME_THREAD && !(type == FW_FRAME_KERNEL && *name == '[');
}

const char *fw_class_name(FwClass kind) {
    static const char *const names[FW_CLASSES] = { "java", "cpp", "kernel", "other" };
    return names[kind];
}
