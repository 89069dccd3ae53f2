#include "agent/process.h"

#include "base/file.h"
#include "base/text.h"

#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED 0
#endif

bool fw_process_is_instrumented(void) {
    return SANITIZED || getenv("FLAMEWATCH_LAUNCHER");
}

static int unmap_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size, (void)context;
    /* The C library is in constant use, and is the one that security tools patch in memory. */
    const char *name = fw_path_name(library->dlpi_name);
    if (!fw_starts_with(name, "lib") || fw_starts_with(name, "libc.") || fw_starts_with(name, "libc-"))
        return 0;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        uintptr_t first = (start + page - 1) / page * page, end = (start + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            madvise((void *)first, end - first, MADV_DONTNEED);
    }
    return 0;
}

void fw_process_unmap_start_up(void) {
    if (!fw_process_is_instrumented() && !getenv("LD_PRELOAD"))
        dl_iterate_phdr(unmap_library, NULL);
}

int64_t fw_resident_bytes(pid_t pid) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/statm", (int)pid);
    FW_AUTO(fw_buffer_clear) FwBuffer text = { 0 };
    const char *resident = fw_file_read(path, 4096, &text, NULL) < 0 ? NULL : strchr(fw_buffer_text(&text), ' ');
    return resident ? strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}
