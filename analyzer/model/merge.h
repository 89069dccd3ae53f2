/* model/merge.h: adds profiles up exactly, and moves them to a coarser naming. */
#pragma once
#include "model/profile.h"

/* Adds @from to @into, in the naming of @into, which must be the same or coarser. An @into without weight takes on
 * the event and unit of @from; otherwise they must agree (-EINVAL). The time range widens; labels are left alone.
 * -E2BIG past max_nodes, -EOVERFLOW past the largest total. On failure no weight has changed. */
int fw_profile_merge(FwProfile *into, const FwProfile *from, FwError *err);

/* A copy in @naming, with the labels, and without nodes that have no weight under them. */
FwProfile *fw_profile_convert(const FwProfile *from, FwNaming naming);

/* A copy in the same naming, with each frame replaced by what @change makes of it; those that become equal merge. */
FwProfile *fw_profile_map_frames(const FwProfile *from, FwFrame (*change)(FwFrame frame));
/* A change that keeps only the name. */
FwFrame fw_frame_untyped(FwFrame frame);

/* What @frame of a profile in the naming @from is called in the naming @to. The name is in @frame or in @scratch. */
FwFrame fw_frame_rename(FwFrame frame, FwNaming from, FwNaming to, FwBuffer scratch[static 2]);
