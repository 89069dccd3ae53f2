/* model/labels.h: a small set of KEY=VALUE pairs, sorted by key. Keys are valid Prometheus label names, and values
 * are valid UTF-8 without control characters, so they are safe in JSON and on a log line. */
#pragma once
#include "base/error.h"
#include "base/json.h"

enum { FW_LABELS_MAX = 32, FW_LABEL_KEY_MAX = 64, FW_LABEL_VALUE_MAX = 256 };

typedef struct {
    char *key, *value;
} FwLabel;

/* Zeroed means empty. */
typedef struct {
    FwLabel *items;
    size_t count;
} FwLabels;

void fw_labels_clear(FwLabels *labels);
/* NULL if absent. */
const char *fw_labels_get(const FwLabels *labels, const char *key);
/* Adds or replaces; an empty value removes. Odd bytes are mended. -EINVAL for a bad key or past a limit. */
int fw_labels_set(FwLabels *labels, const char *key, const char *value, FwError *err);
/* From "KEY=VALUE", or "KEY:VALUE" with that @separator. The value must not be empty. */
int fw_labels_parse(FwLabels *labels, const char *pair, char separator, FwError *err);
/* Sets each of @more. It cannot fail on an empty @labels. */
int fw_labels_add_all(FwLabels *labels, const FwLabels *more, FwError *err);

json_t *fw_labels_to_json(const FwLabels *labels);
int fw_labels_from_json(FwLabels *labels, const json_t *object, FwError *err);
