/* agent/worker/unpacked.h: what a compressed profile was before it was compressed. */
#pragma once
#include "formats/read.h"

/* Sets @id to the FwReadInfo.content_id of the unpacked file. Leaves it alone if the file is not compressed, cannot be
 * unpacked, or is JFR, whose chunks have their own. */
void fw_unpacked_id(int fd, const FwReadLimits *limits, char id[static FW_ID_SIZE]);
