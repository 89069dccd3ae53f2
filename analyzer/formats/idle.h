/* formats/idle.h: tells idle threads in a wall profile by their stacks. */
#pragma once
#include "model/profile.h"

/* Moves the weight of stacks that end in a wait from a RAW profile's tree to meta.idle. */
void fw_idle_remove(FwProfile *profile);
/* What that would move. */
uint64_t fw_idle_weight(const FwProfile *profile);
