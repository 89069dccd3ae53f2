/* cli/survey_links.h: percent-encoded links from a report to the flame graphs it was made of. The caller frees them. */
#pragma once

/* Relative, so that both can be moved together. NULL unless the directories of both paths exist. */
char *fw_link_between(const char *report_path, const char *path);
/* @prefix is a path, or an http, https or file URL, which is taken as already encoded. */
char *fw_link_with_prefix(const char *prefix, const char *name);
