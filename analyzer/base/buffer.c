#include "base/buffer.h"

#include "base/memory.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

void fw_buffer_clear(FwBuffer *buffer) {
    free(buffer->data);
    *buffer = (FwBuffer){ 0 };
}

void fw_buffer_truncate(FwBuffer *buffer, size_t size) {
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

char *fw_buffer_reserve(FwBuffer *buffer, size_t size) {
    if (!buffer->data || size >= buffer->capacity - buffer->size) {
        if (size >= SIZE_MAX - buffer->size)
            fw_out_of_memory();
        FW_GROW(buffer->data, buffer->capacity, buffer->size + size + 1);
        buffer->data[buffer->size] = '\0';
    }
    return buffer->data + buffer->size;
}

void fw_buffer_commit(FwBuffer *buffer, size_t size) {
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

char *fw_buffer_take(FwBuffer *buffer) {
    fw_buffer_reserve(buffer, 0);
    char *data = buffer->data;
    *buffer = (FwBuffer){ 0 };
    return data;
}

void fw_buffer_add(FwBuffer *buffer, const void *data, size_t size) {
    char *room = fw_buffer_reserve(buffer, size);
    if (size)
        memcpy(room, data, size);
    fw_buffer_commit(buffer, size);
}

void fw_buffer_add_text(FwBuffer *buffer, const char *text) {
    fw_buffer_add(buffer, text, strlen(text));
}

void fw_buffer_add_byte(FwBuffer *buffer, uint8_t byte) {
    *fw_buffer_reserve(buffer, 1) = (char)byte;
    fw_buffer_commit(buffer, 1);
}

void fw_buffer_printf(FwBuffer *buffer, const char *format, ...) {
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int size = vsnprintf(fw_buffer_reserve(buffer, room), room + 1, format, args);
        va_end(args);
        if (size < 0)
            fw_out_of_memory();
        if ((size_t)size <= room) {
            fw_buffer_commit(buffer, (size_t)size);
            return;
        }
        room = (size_t)size;
    }
}

void fw_buffer_add_varint(FwBuffer *buffer, uint64_t value) {
    uint8_t *room = (uint8_t *)fw_buffer_reserve(buffer, 10);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        room[size++] = (uint8_t)(value | 0x80);
    room[size++] = (uint8_t)value;
    fw_buffer_commit(buffer, size);
}

void fw_buffer_add_double(FwBuffer *buffer, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    fw_buffer_add(buffer, &bits, sizeof(bits));
}

void fw_buffer_add_sized(FwBuffer *buffer, const void *data, size_t size) {
    fw_buffer_add_varint(buffer, size);
    fw_buffer_add(buffer, data, size);
}

static void fail(FwCursor *cursor) {
    cursor->failed = true;
    cursor->at = cursor->end;
}

uint64_t fw_cursor_varint(FwCursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail(cursor);
    return 0;
}

const char *fw_cursor_bytes(FwCursor *cursor, size_t size) {
    if (cursor->failed || size > fw_cursor_left(cursor)) {
        fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return (const char *)cursor->at - size;
}

const char *fw_cursor_sized(FwCursor *cursor, size_t *size) {
    *size = fw_cursor_varint(cursor);
    const char *bytes = fw_cursor_bytes(cursor, *size);
    if (bytes)
        return bytes;
    *size = 0;
    return "";
}
