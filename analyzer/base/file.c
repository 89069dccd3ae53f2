#include "base/file.h"

#include "base/escape.h"
#include "base/memory.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READ_STEP = 64 * 1024 };

void fw_closep(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void fw_fclosep(FILE **file) {
    if (*file)
        fclose(*file);
    *file = NULL;
}

int fw_file_read(const char *path, size_t max_bytes, FwBuffer *out, FwError *err) {
    FW_AUTO(fw_closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fw_error_set(err, -errno, "%s: cannot open: %s", path, strerror(errno));
    fw_buffer_truncate(out, 0);
    for (;;) {
        ssize_t got = read(fd, fw_buffer_reserve(out, READ_STEP), READ_STEP);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return fw_error_set(err, -errno, "%s: cannot read: %s", path, strerror(errno));
        fw_buffer_commit(out, (size_t)FW_MAX(got, 0));
        char limit[FW_NUMBER_SIZE];
        if (out->size > max_bytes)
            return fw_error_set(err, -EFBIG, "%s: larger than the limit of %s", path, fw_format_size(max_bytes, limit));
    }
}

static void unify_line_ends(FwBuffer *text, size_t start) {
    size_t size = 0;
    for (size_t i = start; i < text->size; i++) {
        if (text->data[i] != '\r')
            text->data[size++] = text->data[i];
        else if (text->data[i + 1] != '\n')
            text->data[size++] = '\n';
    }
    fw_buffer_truncate(text, size);
}

int fw_file_read_text(const char *path, size_t max_bytes, FwBuffer *out, FwError *err) {
    int r = fw_file_read(path, max_bytes, out, err);
    if (r < 0)
        return r;
    bool big_endian = fw_starts_with(fw_buffer_text(out), "\xfe\xff");
    if (big_endian || fw_starts_with(fw_buffer_text(out), "\xff\xfe")) {
        FW_AUTO(fw_buffer_clear) FwBuffer wide = *out;
        *out = (FwBuffer){ 0 };
        fw_buffer_reserve(out, wide.size);
        fw_utf8_from_utf16(out, wide.data + 2, wide.size - 2, big_endian);
    }
    if (strlen(fw_buffer_text(out)) != out->size)
        return fw_error_set(err, -EINVAL, "%s: not a text file: it holds a NUL byte (save it as UTF-8)", path);
    unify_line_ends(out, fw_starts_with(fw_buffer_text(out), "\xef\xbb\xbf") ? 3 : 0);
    return 0;
}

int fw_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return -errno;
        done += (size_t)FW_MAX(wrote, 0);
    }
    return 0;
}

static int write_to(const char *path, int flags, const void *data, size_t size) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | flags, 0666);
    if (fd < 0)
        return -errno;
    int r = fw_write_all(fd, data, size);
    return close(fd) < 0 && r == 0 ? -errno : r;
}

static int replace(const char *path, const void *data, size_t size) {
    FW_AUTO(fw_freep)
    char *temporary = fw_format("%.*s.flamewatch-%ld.tmp", (int)(fw_path_name(path) - path), path, syscall(SYS_gettid));
    unlink(temporary); /* left by a killed process that had this id */
    int r = write_to(temporary, O_EXCL, data, size);
    if (r == 0 && rename(temporary, path) < 0)
        r = -errno;
    if (r < 0)
        unlink(temporary);
    return r;
}

int fw_file_write(const char *path, const void *data, size_t size, FwError *err) {
    struct stat info;
    bool special = lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
    int r = special ? write_to(path, 0, data, size) : replace(path, data, size);
    return r < 0 ? fw_error_set(err, r, "%s: cannot write: %s", path, strerror(-r)) : 0;
}

int fw_make_directories(const char *path, mode_t mode, FwError *err) {
    FW_AUTO(fw_freep) char *part = fw_format("%s/", *path ? path : ".");
    for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct stat info;
        *slash = '\0';
        int r = mkdir(part, mode) < 0 ? -errno : 0;
        if (r < 0 && stat(part, &info) == 0)
            r = S_ISDIR(info.st_mode) ? 0 : -ENOTDIR;
        if (r < 0)
            return fw_error_set(err, r, "%s: cannot make the directory: %s", part, strerror(-r));
        *slash = '/';
    }
    return 0;
}

const char *fw_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
