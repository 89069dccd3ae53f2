/* agent/process.h: the memory of the agent's two processes. */
#pragma once
#include "base/macros.h"

#include <sys/types.h>

/* Under a sanitizer, or a launcher such as an emulator, which has memory and system calls of its own. */
bool fw_process_is_instrumented(void);

/* Starting up touches megabytes of library code, mostly for TLS, that never runs again. This unmaps it. The pages are
 * the files' own, so any that is needed after all comes back. */
void fw_process_unmap_start_up(void);

/* 0 if unknown. */
int64_t fw_resident_bytes(pid_t pid);
