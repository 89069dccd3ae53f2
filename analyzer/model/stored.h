/* model/stored.h: a profile as bytes, for state, pushes and databases. Equal profiles give equal packed bytes on every
 * architecture, in whatever order their stacks were added. Reading trusts nothing.
 *
 *   stored  "FWPT", a version byte, then the packed form in a zstd frame
 *   packed  numbers are LEB128, and a string is its length and bytes:
 *           naming, event, unit, interval_ns, start_ms, end_ms, n_samples, idle; a count of labels, each key and value;
 *           a count of frames, in order of name: bytes shared with the name before, the rest, type, location;
 *           a count of nodes below the root, then three columns over them, depth first: how many levels to climb from
 *           the node before to reach the parent; the frame; and the self weight, the root's first. */
#pragma once
#include "model/profile.h"

#define FW_STORED_MAGIC "FWPT"
#define FW_STORED_VERSION 1

/* Zero means the default. */
typedef struct {
    size_t max_bytes;   /* of the packed form, and of the names once written out; 256 MiB */
    uint32_t max_nodes; /* FW_PROFILE_MAX_NODES */
} FwStoredLimits;

/* Appends the stored form. */
void fw_stored_write(const FwProfile *profile, FwBuffer *out);
/* -EBADMSG if damaged, -ENOTSUP for a later version, -EFBIG or -E2BIG past @limits, which may be NULL. */
int fw_stored_read(const void *data, size_t size, const FwStoredLimits *limits, FwProfile **out, FwError *err);

/* The packed form of FW_STORED_VERSION alone, for a store that compresses in its own way. */
void fw_stored_pack(const FwProfile *profile, FwBuffer *out);
int fw_stored_unpack(const void *data, size_t size, const FwStoredLimits *limits, FwProfile **out, FwError *err);
