#include "collector/fleet/rows.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"

char *fw_column_of_json(const json_t *json) {
    FwBuffer text = { 0 };
    fw_json_dump(&text, json);
    return fw_buffer_take(&text);
}

char *fw_column_of_alert(const FwAlert *alert) {
    json_auto_t *json = fw_alert_to_json(alert);
    return fw_column_of_json(json);
}

/* No label holds a control character, so a line of this is exactly one pair. */
char *fw_column_of_labels(const FwLabels *labels) {
    FwBuffer text = { 0 };
    fw_buffer_add_byte(&text, '\n');
    for (size_t i = 0; i < labels->count; i++)
        fw_buffer_printf(&text, "%s:%s\n", labels->items[i].key, labels->items[i].value);
    return fw_buffer_take(&text);
}

json_t *fw_rows_json(FwRows *rows, int column) {
    return json_loads(fw_rows_text(rows, column), 0, NULL) ?: json_object();
}

FwAlert *fw_rows_alert(FwRows *rows, int column) {
    json_auto_t *json = fw_rows_json(rows, column);
    FwAlert *alert = NULL;
    return fw_alert_from_json(json, &alert, NULL) < 0 ? fw_alert_new() : alert;
}

void fw_rows_collect(FwRows *rows, FwTextList *list) {
    while (fw_rows_next(rows))
        fw_text_list_add(list, fw_rows_text(rows, 0));
}

json_t *fw_json_seconds(int64_t time_sec) {
    return fw_json_time(time_sec * FW_SECOND_MS);
}

void fw_filter_clear(FwFilter *filter) {
    fw_buffer_clear(&filter->text);
    fw_arena_clear(&filter->arena);
    free(filter->values);
}

void fw_filter_value(FwFilter *filter, FwSqlValue value) {
    FW_GROW(filter->values, filter->capacity, filter->count + 1);
    filter->values[filter->count++] = value;
}

void fw_filter_add(FwFilter *filter, const char *condition, FwSqlValue value) {
    fw_buffer_printf(&filter->text, " AND (%s)", condition);
    fw_filter_value(filter, value);
}

static void add_alternatives(FwFilter *filter, const FwSelection *selection, const char *key) {
    fw_buffer_add_text(&filter->text, " AND (1 = 0");
    for (size_t i = 0; i < selection->n_labels; i++) {
        if (!fw_text_equal(selection->labels[i].key, key))
            continue;
        FW_AUTO(fw_freep) char *line = fw_format("\n%s:%s\n", key, selection->labels[i].value);
        /* The one test for a substring that both engines spell alike; LIKE ignores case in SQLite. */
        fw_buffer_add_text(&filter->text, " OR replace(labels, ?, '') <> labels");
        fw_filter_value(filter, fw_sql_text(fw_arena_copy(&filter->arena, line, strlen(line))));
    }
    fw_buffer_add_byte(&filter->text, ')');
}

void fw_filter_labels(FwFilter *filter, const FwSelection *selection) {
    FW_AUTO(fw_text_list_clear) FwTextList keys = { 0 };
    for (size_t i = 0; i < selection->n_labels; i++) {
        if (fw_text_list_has(&keys, selection->labels[i].key))
            continue;
        fw_text_list_add(&keys, selection->labels[i].key);
        add_alternatives(filter, selection, selection->labels[i].key);
    }
}

FwRows *fw_filter_query(FwSql *sql, const FwFilter *filter, const char *select, const char *rest, FwStorePage page) {
    FW_AUTO(fw_freep) FwSqlValue *values = FW_NEW(FwSqlValue, filter->count + 2);
    FW_AUTO(fw_freep) char *statement = NULL;
    statement = fw_format("%s WHERE 1 = 1%s %s LIMIT ? OFFSET ?", select, fw_buffer_text(&filter->text), rest);
    for (size_t i = 0; i < filter->count; i++)
        values[i] = filter->values[i];
    values[filter->count] = fw_sql_int(page.limit);
    values[filter->count + 1] = fw_sql_int(page.offset);
    return fw_sql_query_values(sql, statement, values, filter->count + 2);
}

json_t *fw_filter_page(FwSql *sql, const FwFilter *filter, const char *source) {
    FW_AUTO(fw_freep) char *statement = NULL;
    statement = fw_format("SELECT COUNT(*) FROM %s WHERE 1 = 1%s", source, fw_buffer_text(&filter->text));
    json_int_t count = fw_sql_number_values(sql, statement, filter->values, filter->count);
    return json_pack("{s:i, s:I, s:[]}", "schema", FW_JSON_SCHEMA, "count", count, "items");
}

void fw_page_add(json_t *page, json_t *item) {
    json_array_append_new(json_object_get(page, "items"), item);
}
