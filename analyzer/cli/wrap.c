#include "cli/wrap.h"

#include "base/escape.h"
#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MIN_COLUMNS = 40, MAX_COLUMNS = 110 };

static size_t columns(void) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        return SIZE_MAX;
    return size.ws_col >= MIN_COLUMNS && size.ws_col < MAX_COLUMNS ? size.ws_col : MAX_COLUMNS;
}

void fw_print_wrapped(const char *lead, const char *format, ...) {
    va_list args;
    va_start(args, format);
    FW_AUTO(fw_freep) char *raw = fw_vformat(format, args);
    va_end(args);
    FW_AUTO(fw_buffer_clear) FwBuffer text = { 0 };
    fw_escape_terminal(&text, raw);

    size_t indent = strlen(lead), column = indent, width = columns();
    fputs(lead, stdout);
    for (const char *word = fw_buffer_text(&text); *word; word += strspn(word, " ")) {
        size_t size = strcspn(word, " ");
        if (column > indent && column + 1 + size > width) {
            printf("\n%*s", (int)indent, "");
            column = indent;
        }
        column += (size_t)printf("%s%.*s", column > indent ? " " : "", (int)size, word);
        word += size;
    }
    putchar('\n');
}
