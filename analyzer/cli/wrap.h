/* cli/wrap.h: paragraphs on standard output. */
#pragma once
#include "base/macros.h"

/* Prints @lead, then the text with control characters escaped. On a terminal, lines are broken between words and
 * indented to the width of @lead; a pipe gets one line, for grep. */
void fw_print_wrapped(const char *lead, const char *format, ...) FW_PRINTF(2, 3);
