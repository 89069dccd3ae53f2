#include "base/options.h"

#include "base/escape.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <strings.h>

enum { HELP_COLUMN = 28, HELP_WIDTH = 100 };

static const FwOption common_options[] = {
    { "help", NULL, "Show this help." },
    { "version", NULL, "Show the version." },
    { 0 },
};

static void print_option(const FwOption *option, FILE *out) {
    int column = fprintf(out, "  --%s%s%s", option->name, option->value ? " " : "", option->value ? option->value : "");
    if (column > HELP_COLUMN - 2)
        column = HELP_WIDTH;
    for (const char *word = option->help; *word; word += strspn(word, " \n")) {
        int size = (int)strcspn(word, " \n");
        if (column + 1 + size > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", FW_MAX(HELP_COLUMN - column, 1), "", size, word);
        word += size;
    }
    fputc('\n', out);
}

static void print_lines(const char *text, const char *indent, FILE *out) {
    while (*text) {
        int size = (int)strcspn(text, "\n");
        fprintf(out, "%s%.*s\n", size ? indent : "", size, text);
        text += size + (text[size] == '\n');
    }
}

void fw_usage_print(const FwUsage *usage, FILE *out) {
    fprintf(out, "Usage: %s [OPTION]...%s%s\n\n%s\n", usage->program, usage->operands ? " " : "",
            usage->operands ? usage->operands : "", usage->summary);
    if (usage->description) {
        fputc('\n', out);
        print_lines(usage->description, "", out);
    }
    fputs("\nOptions:\n", out);
    for (size_t i = 0; i < FW_COUNT(usage->options); i++)
        for (const FwOption *option = usage->options[i]; option && option->name; option++)
            print_option(option, out);
    for (const FwOption *option = common_options; option->name; option++)
        print_option(option, out);
    if (usage->examples) {
        fputs("\nExamples:\n", out);
        print_lines(usage->examples, "  ", out);
    }
}

static const FwOption *find_option(const FwUsage *usage, const char *name, size_t size) {
    for (size_t i = 0; i <= FW_COUNT(usage->options); i++) {
        const FwOption *option = i < FW_COUNT(usage->options) ? usage->options[i] : common_options;
        for (; option && option->name; option++)
            if (strlen(option->name) == size && memcmp(option->name, name, size) == 0)
                return option;
    }
    return NULL;
}

/* Takes the option at argv[*i], and its value. Returns an exit status. */
static int take_option(FwArgs *args, int argc, char **argv, int *i) {
    const char *word = fw_text_equal(argv[*i], "-h") ? "--help" : argv[*i];
    size_t size = strcspn(word, "=");
    const FwOption *option = word[1] == '-' ? find_option(args->usage, word + 2, size - 2) : NULL;
    if (!option)
        return fw_args_misuse(args, "unknown option %.*s", (int)size, word);
    const char *value = word[size] ? word + size + 1 : "";
    if (!option->value && word[size])
        return fw_args_misuse(args, "--%s takes no value", option->name);
    if (option->value && !word[size]) {
        if (*i + 1 == argc || fw_starts_with(argv[*i + 1], "--"))
            return fw_args_misuse(args, "--%s needs a value: %s", option->name, option->value);
        value = argv[++*i];
    }
    args->given[args->n_given++] = (FwGivenOption){ option->name, value };
    return FW_EXIT_OK;
}

bool fw_args_parse(const FwUsage *usage, int argc, char **argv, FwArgs *args, int *status) {
    *args = (FwArgs){ .usage = usage, .given = FW_NEW(FwGivenOption, argc), .operands = FW_NEW(const char *, argc) };
    *status = FW_EXIT_OK;
    bool options_ended = false;
    for (int i = 1; i < argc && *status == FW_EXIT_OK; i++) {
        if (options_ended || argv[i][0] != '-' || !argv[i][1])
            args->operands[args->n_operands++] = argv[i];
        else if (fw_text_equal(argv[i], "--"))
            options_ended = true;
        else
            *status = take_option(args, argc, argv, &i);
    }
    if (*status != FW_EXIT_OK)
        return false;
    if (fw_args_has(args, "help"))
        fw_usage_print(usage, stdout);
    else if (fw_args_has(args, "version"))
        printf("%.*s %s\n", (int)strcspn(usage->program, " "), usage->program, FW_VERSION);
    else if (args->n_operands && !usage->operands)
        *status = fw_args_misuse(args, "unexpected argument '%s'", args->operands[0]);
    else
        return true;
    return false;
}

void fw_args_clear(FwArgs *args) {
    free(args->given);
    free(args->operands);
    *args = (FwArgs){ 0 };
}

const char *fw_args_next(const FwArgs *args, const char *name, size_t *position) {
    while (*position < args->n_given) {
        const FwGivenOption *given = &args->given[(*position)++];
        if (fw_text_equal(given->name, name))
            return given->value;
    }
    return NULL;
}

const char *fw_args_get(const FwArgs *args, const char *name, const char *fallback) {
    for (size_t i = args->n_given; i--;)
        if (fw_text_equal(args->given[i].name, name))
            return args->given[i].value;
    return fallback;
}

bool fw_args_has(const FwArgs *args, const char *name) {
    return fw_args_get(args, name, NULL) != NULL;
}

int fw_args_u64(const FwArgs *args, const char *name, uint64_t min, uint64_t max, uint64_t *out, FwError *err) {
    const char *text = fw_args_get(args, name, NULL);
    if (!text || (fw_parse_u64(text, out) && *out >= min && *out <= max))
        return 0;
    if (max >= UINT32_MAX)
        return fw_error_set(err, -EINVAL, "--%s wants a whole number from %" PRIu64 " up, not '%s'", name, min, text);
    return fw_error_set(err, -EINVAL, "--%s wants a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, min,
                        max, text);
}

int fw_args_double(const FwArgs *args, const char *name, double min, double max, double *out, FwError *err) {
    const char *text = fw_args_get(args, name, NULL);
    if (!text || (fw_parse_double(text, out) && *out >= min && *out <= max))
        return 0;
    return fw_error_set(err, -EINVAL, "--%s wants a number from %g to %g, not '%s'", name, min, max, text);
}

int fw_args_duration(const FwArgs *args, const char *name, int64_t *out_ns, FwError *err) {
    const char *text = fw_args_get(args, name, NULL);
    if (!text || fw_parse_duration(text, out_ns))
        return 0;
    return fw_error_set(err, -EINVAL, "--%s wants a duration such as 10ms, 90s or 2h, not '%s'", name, text);
}

int fw_args_choice(const FwArgs *args, const char *name, const char *const *choices, int *out, FwError *err) {
    const char *text = fw_args_get(args, name, NULL);
    if (!text)
        return 0;
    FW_AUTO(fw_buffer_clear) FwBuffer list = { 0 };
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *out = i;
            return 0;
        }
        fw_buffer_printf(&list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return fw_error_set(err, -EINVAL, "--%s wants %s, not '%s'", name, fw_buffer_text(&list), text);
}

FW_PRINTF(2, 0) static void say(const FwArgs *args, const char *format, va_list values) {
    FW_AUTO(fw_freep) char *message = fw_vformat(format, values);
    FW_AUTO(fw_buffer_clear) FwBuffer safe = { 0 };
    fw_escape_terminal(&safe, message);
    fprintf(stderr, "%s: %s\n", args->usage->program, fw_buffer_text(&safe));
}

void fw_args_note(const FwArgs *args, const char *format, ...) {
    va_list values;
    va_start(values, format);
    say(args, format, values);
    va_end(values);
}

int fw_args_fail(const FwArgs *args, const char *format, ...) {
    va_list values;
    va_start(values, format);
    say(args, format, values);
    va_end(values);
    return FW_EXIT_FAILED;
}

int fw_args_misuse(const FwArgs *args, const char *format, ...) {
    va_list values;
    va_start(values, format);
    say(args, format, values);
    va_end(values);
    fprintf(stderr, "Try '%s --help'.\n", args->usage->program);
    return FW_EXIT_USAGE;
}
