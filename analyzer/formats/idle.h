/* formats/idle.h: tells idle threads by their stacks, for wall profiles that do not record a thread's state. */
#pragma once
#include "model/profile.h"

/* Moves the weight of stacks that end in a wait from a RAW profile's tree to meta.idle. */
void fw_idle_remove(FwProfile *profile);
/* What that would move. */
uint64_t fw_idle_weight(const FwProfile *profile);
