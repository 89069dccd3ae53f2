#include "cli/survey_links.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <libgen.h>
#include <limits.h>

/* Absolute, free of symbolic links, and ending in a slash. */
static char *real_directory(const char *path) {
    FW_AUTO(fw_freep) char *copy = fw_strdup(path);
    char real[PATH_MAX];
    if (!realpath(dirname(copy), real))
        return NULL;
    return fw_format("%s%s", real, fw_ends_with(real, "/") ? "" : "/");
}

char *fw_link_between(const char *report_path, const char *path) {
    FW_AUTO(fw_freep) char *from = real_directory(report_path);
    FW_AUTO(fw_freep) char *to = real_directory(path);
    if (!from || !to)
        return NULL;
    size_t common = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            common = i + 1;
    FwBuffer link = { 0 };
    for (const char *slash = from + common; (slash = strchr(slash, '/')); slash++)
        fw_buffer_add_text(&link, "../");
    fw_escape_url(&link, to + common, "/");
    fw_escape_url(&link, fw_path_name(path), "");
    return fw_buffer_take(&link);
}

char *fw_link_with_prefix(const char *prefix, const char *name) {
    bool url =
        fw_starts_with(prefix, "https://") || fw_starts_with(prefix, "http://") || fw_starts_with(prefix, "file://");
    FwBuffer link = { 0 };
    fw_escape_url(&link, prefix, url ? "/:%@?=&+,[]" : "/");
    if (!fw_ends_with(link.data, "/") && !fw_ends_with(link.data, "="))
        fw_buffer_add_byte(&link, '/');
    fw_escape_url(&link, name, "/");
    return fw_buffer_take(&link);
}
