/* model/names_internal.h: the per-language halves of names.c. */
#pragma once
#include "base/buffer.h"

/* Does a name with no type mark have the form of a Java method? */
bool fw_java_is_method(const char *raw);
/* Is it the name of code that HotSpot generates? */
bool fw_java_is_stub(const char *raw);

/* Each appends to an empty @out. */
void fw_java_stable_class(const char *raw, size_t size, FwBuffer *out);
void fw_java_stable_method(const char *raw, FwBuffer *out);
void fw_native_stable(const char *raw, FwBuffer *out);
void fw_native_function(const char *stable, FwBuffer *out);
/* @symbol starts with _Z. Past syntax that is not understood, the name is left short, or empty. */
void fw_mangled_function(const char *symbol, FwBuffer *out);
