#include "base/assets.h"

#include <string.h>

const FwAsset *fw_asset_find(const char *name) {
    for (const FwAsset *asset = fw_assets; asset->name; asset++)
        if (strcmp(asset->name, name) == 0)
            return asset;
    return NULL;
}
