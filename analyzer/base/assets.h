/* base/assets.h: files that are built into the programs: the JSON under config, and the pages under analyzer/web. */
#pragma once
#include "base/macros.h"

typedef struct {
    const char *name;       /* "config/rules.json", "web/console/index.html" */
    const char *data, *end; /* *end is NUL */
} FwAsset;

extern const FwAsset fw_assets[]; /* Ends with a NULL name. */

/* NULL if there is none. */
const FwAsset *fw_asset_find(const char *name);

static inline size_t fw_asset_size(const FwAsset *asset) {
    return (size_t)(asset->end - asset->data);
}
