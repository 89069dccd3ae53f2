/* C and C++ names, as a demangler prints them. */
#include "model/names_internal.h"

#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)::"
#define GLIBC_ALIAS "__GI_" /* its name for a function in its own calls, which shows if it has debug symbols */
#define OPERATOR "operator"

enum { RUST_HASH_DIGITS = 16 };

/* Does a suffix that only names a copy of the function, or a place in it, start here? */
static bool starts_suffix(const char *at) {
    static const char *const words[] = { ".constprop", ".isra",       ".part",   ".cold", ".lto_priv",
                                         ".llvm",      ".localalias", ".__uniq", ".hot",  "@plt" };
    for (size_t i = 0; i < FW_COUNT(words); i++) {
        size_t size = strlen(words[i]);
        if (strncmp(at, words[i], size) == 0 && (!at[size] || strchr(".+", at[size])))
            return true;
    }
    return fw_starts_with(at, " [clone ") || fw_starts_with(at, "+0x") || fw_starts_with(at, "@@") ||
           fw_starts_with(at, "@GLIBC");
}

/* Rust ends a name with a hash, which changes from one build to the next. */
static size_t without_hash(const char *raw, size_t size) {
    size_t tail = strlen("::h") + RUST_HASH_DIGITS;
    bool hashed = size > tail && fw_starts_with(raw + size - tail, "::h") &&
                  strspn(raw + size - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS;
    return hashed ? size - tail : size;
}

void fw_native_stable(const char *raw, FwBuffer *out) {
    if (*raw == '_' && fw_starts_with(raw, GLIBC_ALIAS))
        raw += strlen(GLIBC_ALIAS);
    const char *end = raw + strcspn(raw, ".@+ ");
    while (*end && (end == raw || !starts_suffix(end)))
        end += 1 + strcspn(end + 1, ".@+ ");
    fw_buffer_add(out, raw, without_hash(raw, (size_t)(end - raw)));
}

/* The length of "operator" and its symbol at @at, or 0. Its brackets and spaces are not syntax. */
static size_t operator_size(const char *start, const char *at) {
    static const char *const symbols[] = { "()", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">" };
    if (*at != 'o' || !fw_starts_with(at, OPERATOR) || (at > start && fw_is_word(at[-1])))
        return 0;
    size_t size = strlen(OPERATOR);
    for (size_t i = 0; i < FW_COUNT(symbols); i++)
        if (fw_starts_with(at + size, symbols[i]))
            return size + strlen(symbols[i]);
    return fw_is_word(at[size]) ? 0 : size + strcspn(at + size, "(<"); /* new[], bool, += */
}

/* Moves past the bracketed text at @at, or to the end of a name that was cut short.
 * Inside parentheses, < and > may be comparisons, so only parentheses count there. */
static const char *skip_brackets(const char *start, const char *at) {
    size_t parentheses = 0, angles = 0;
    do {
        size_t size = operator_size(start, at);
        if (size && strchr("<>=", at[size - 1]))
            at += size - 1;
        else if (*at == '(')
            parentheses++;
        else if (*at == ')' && parentheses)
            parentheses--;
        else if (*at == '<' && !parentheses)
            angles++;
        else if (*at == '>' && !parentheses && angles)
            angles--;
    } while (*++at && (parentheses || angles));
    return at;
}

/* The length of a qualifier such as " const" that follows an argument list, or 0. */
static size_t qualifier_size(const char *at) {
    static const char *const words[] = { " const", " volatile", " noexcept", " &&", " &" };
    for (size_t i = 0; i < FW_COUNT(words); i++)
        if (fw_starts_with(at, words[i]) && !fw_is_word(at[strlen(words[i])]))
            return strlen(words[i]);
    return 0;
}

static bool starts_lambda(const char *at) {
    return *at == ':' &&
           (fw_starts_with(at, "::{lambda") || fw_starts_with(at, "::$_") || fw_starts_with(at, "::'lambda"));
}

/* Other languages' names stay whole: Rust's <T as Trait>::f, Go's main.(*T).f, Python's f (file.py:3). */
static bool is_cpp(const char *name) {
    const char *bracket = strpbrk(name, "(<");
    if (*name == '<')
        return false;
    return strstr(name, "::") || (bracket && bracket > name && !strchr(" .", bracket[-1]));
}

void fw_native_function(const char *stable, FwBuffer *out) {
    if (fw_starts_with(stable, "_Z")) {
        fw_mangled_function(stable, out);
        fw_buffer_truncate(out, without_hash(fw_buffer_text(out), out->size));
        return;
    }
    if (!is_cpp(stable))
        return;
    for (const char *at = stable; *at && !starts_lambda(at);) {
        size_t size = operator_size(stable, at);
        if (size) {
            fw_buffer_add(out, at, size);
            at += size;
        } else if (*at == '(' && fw_starts_with(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS);
        } else if (*at == '[' && fw_starts_with(at, "[abi:")) {
            at += strcspn(at, "]");
            at += *at == ']';
        } else if (*at == '(' || *at == '<') {
            at = skip_brackets(stable, at);
        } else if (*at == '{') { /* {unnamed type#1}, {{closure}} */
            size = strcspn(at, "}");
            fw_buffer_add(out, at, size);
            at += size;
        } else if (*at != ' ') {
            size = 1 + strcspn(at + 1, "o([{< :");
            fw_buffer_add(out, at, size);
            at += size;
        } else if ((size = qualifier_size(at))) {
            at += size;
        } else if (*++at && *at != '<') {
            fw_buffer_truncate(out, 0); /* All so far was the return type. */
            at += strspn(at, "*&");
        }
    }
}
