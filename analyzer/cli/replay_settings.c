#include "cli/replay_settings.h"

#include "analysis/analysis.h"

static int check_arch(const char *value, FwError *err) {
    if (fw_arch_parse(value) == FW_ARCH_UNKNOWN)
        return fw_error_set(err, -EINVAL, "must be aarch64, arm or x86, not '%.80s'", value);
    return 0;
}

static const FwSettingKey agent_keys[] = {
    { "arch", FW_SETTING_TEXT, offsetof(FwReplaySettings, arch), .check = check_arch },
    { 0 },
};

static const FwSettingKey report_keys[] = {
    { "rules", FW_SETTING_LIST, offsetof(FwReplaySettings, rules) },
    { "biz_keywords", FW_SETTING_TEXT, offsetof(FwReplaySettings, biz_keywords) },
    { 0 },
};

static const FwSettingKey watch_keys[] = {
    { "event", FW_SETTING_TEXT, offsetof(FwReplayWatch, event) },
    { "interval", FW_SETTING_NANOS, offsetof(FwReplayWatch, interval_ns), .max = "1h" },
    { "window", FW_SETTING_SECONDS, offsetof(FwReplayWatch, window_sec), .min = "1s", .max = "1d" },
    { 0 },
};

static const FwSettingSection schema[] = {
    FW_DETECT_SECTIONS(offsetof(FwReplaySettings, detect)),
    { .name = "agent", .keys = agent_keys, .partial = true },
    { .name = "report", .keys = report_keys, .partial = true },
    { .name = "watch",
      .keys = watch_keys,
      .offset = offsetof(FwReplaySettings, watches),
      .item_size = sizeof(FwReplayWatch),
      .count_offset = offsetof(FwReplaySettings, n_watches),
      .name_offset = offsetof(FwReplayWatch, name),
      .partial = true },
    { .name = "collector", .foreign = true },
    { .name = "webhook", .foreign = true },
    { .name = "worker", .foreign = true },
    { 0 },
};

int fw_replay_settings_load(FwReplaySettings *settings, const FwArgs *args, FwError *err) {
    static const struct {
        const char *key, *section;
    } flags[] = { { "sensitivity", "detect" }, { "arch", "agent" }, { "rules", "report" } };
    const char *path = fw_args_get(args, "config", NULL), *value;
    fw_settings_defaults(schema, settings);
    int r = path ? fw_settings_load(schema, settings, path, err) : 0;
    if (r < 0)
        return r;
    for (size_t i = 0; i < FW_COUNT(flags); i++)
        for (size_t at = 0; (value = fw_args_next(args, flags[i].key, &at));)
            if ((r = fw_settings_set(schema, settings, flags[i].section, NULL, flags[i].key, value, err)) < 0)
                return fw_error_prefix(err, r, "--%s: ", flags[i].key);
    return fw_settings_finish(schema, settings, err);
}

void fw_replay_settings_clear(FwReplaySettings *settings) {
    fw_settings_clear(schema, settings);
}

const FwReplayWatch *fw_replay_watch(const FwReplaySettings *settings) {
    static const FwReplayWatch plain;
    return settings->n_watches == 1 ? settings->watches : &plain;
}
