/* formats/writer.h: what the writer of one format is given: the stacks in a fixed order, and somewhere to put bytes. */
#pragma once
#include "formats/write.h"
#include "model/tree.h"

typedef struct {
    const FwProfile *profile; /* its root has no weight of its own, and every frame is in some stack */
    FwTree tree;
    uint32_t *sorted_frames; /* in order of name */
    uint32_t *rank;          /* by frame: its place in @sorted_frames */

    FwBuffer *out; /* append here, and call fw_writing_flush after each record */
    FILE *file;
    size_t max_size; /* of @out, where there is no @file */
    FwError *err;
} FwWriting;

int fw_writing_flush(FwWriting *writing);

int fw_write_collapsed(FwWriting *writing);
int fw_write_spaa(FwWriting *writing);
int fw_write_pprof(FwWriting *writing);
