/* agent/host.h: facts about the machine that the agent runs on. What cannot be read stays unknown. */
#pragma once
#include "analysis/host.h"

#include <sys/types.h>

void fw_host_inspect(FwHostFacts *host);
/* Of a process; 0 if unknown. */
int64_t fw_resident_bytes(pid_t pid);
