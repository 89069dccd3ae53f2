#include "base/json.h"

#include "base/escape.h"
#include "base/time.h"

#include <math.h>
#include <string.h>

json_t *fw_json_document(void) {
    return json_pack("{si}", "schema", FW_JSON_SCHEMA);
}

json_t *fw_json_text(const char *text) {
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    FW_AUTO(fw_buffer_clear) FwBuffer mended = { 0 };
    fw_escape_utf8(&mended, text, strlen(text));
    return json_string(fw_buffer_text(&mended));
}

json_t *fw_json_time(int64_t time_ms) {
    char text[FW_TIME_SIZE];
    return json_string(fw_time_format(time_ms, text));
}

json_t *fw_json_number(double value) {
    return isfinite(value * 1e6) ? json_real(round(value * 1e6) / 1e6 + 0.0) : json_null(); /* + 0.0: no "-0.0" */
}

const char *fw_json_get_text(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

static int add_piece(const char *piece, size_t size, void *buffer) {
    fw_buffer_add(buffer, piece, size);
    return 0;
}

void fw_json_dump(FwBuffer *out, const json_t *value) {
    json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void fw_json_dump_in_script(FwBuffer *out, const json_t *value) {
    FW_AUTO(fw_buffer_clear) FwBuffer plain = { 0 };
    fw_json_dump(&plain, value);
    for (const char *text = fw_buffer_text(&plain);; text++) {
        size_t size = strcspn(text, "<");
        fw_buffer_add(out, text, size);
        text += size;
        if (!*text)
            return;
        fw_buffer_add_text(out, "\\u003c");
    }
}

void fw_json_print(FILE *out, const json_t *value) {
    FW_AUTO(fw_buffer_clear) FwBuffer text = { 0 };
    fw_json_dump(&text, value);
    fw_buffer_add_byte(&text, '\n');
    fwrite(text.data, 1, text.size, out);
}
