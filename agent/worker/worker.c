#include "agent/worker/worker.h"

#include "base/memory.h"

#include <malloc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A tree costs about this much for each node by the time it has been read, renamed, analysed and packed. */
enum { BYTES_PER_NODE = 128 };

int fw_workshop_tell(FwWorkshop *shop, const FwMessage *message, FwError *err) {
    int r = fw_channel_queue(&shop->channel, message, -1);
    if (r < 0)
        return fw_error_set(err, r, "the result is over %u MiB", FW_MESSAGE_MAX_BYTES >> 20);
    if (fw_channel_flush(&shop->channel) < 0)
        _exit(FW_EXIT_OK);
    return 0;
}

static int set_up(FwWorkshop *shop, const FwMessage *request, FwAnswer *answer, FwError *err) {
    (void)answer;
    const json_t *head = request->head, *files = json_object_get(head, "files"), *host = json_object_get(head, "host");
    FW_AUTO(fw_freep) const char **paths = FW_NEW(const char *, json_array_size(files) + 1);
    for (size_t i = 0; i < json_array_size(files); i++)
        paths[i] = json_string_value(json_array_get(files, i));
    FwCatalogueOptions options = { paths, json_array_size(files), fw_json_get_text(head, "keywords", NULL) };
    int r = fw_catalogue_new(&options, &shop->catalogue, err);
    if (r < 0)
        return r;

    fw_host_from_json(&shop->host, host);
    shop->analysis = (FwAnalysisOptions){ .arch = fw_arch_parse(fw_json_get_text(head, "arch", "")),
                                          .never_assume = true,
                                          .host = json_is_object(host) ? &shop->host : NULL };
    uint64_t memory = (uint64_t)fw_head_int(head, "memory"), file_size = (uint64_t)fw_head_int(head, "max_file_size");
    shop->limits = (FwReadLimits){ .max_file_bytes = file_size,
                                   .max_unpacked_bytes = file_size,
                                   .max_nodes = (uint32_t)FW_MIN(memory / BYTES_PER_NODE, FW_PROFILE_MAX_NODES) };
    fw_worker_confine(memory);
    return 0;
}

static int dispatch(FwWorkshop *shop, const FwMessage *request, FwAnswer *answer, FwError *err) {
    if (!shop->catalogue)
        return request->type == FW_ASK_SETUP ? set_up(shop, request, answer, err)
                                             : fw_error_set(err, -EPROTO, "not set up");
    switch (request->type) {
    case FW_ASK_READ:
        return fw_workshop_read(shop, request, answer, err);
    case FW_ASK_ORIGINAL:
        return fw_workshop_original(shop, request, answer, err);
    case FW_ASK_MERGE:
        return fw_workshop_merge(shop, request, answer, err);
    case FW_ASK_LIST:
        return fw_workshop_list(shop, request, err);
    case FW_ASK_REPORT:
        return fw_workshop_report(shop, request, answer, err);
    default:
        return fw_error_set(err, -EPROTO, "unknown request %u", request->type);
    }
}

/* Reading reuses the same few megabytes over and over, which is quickest from the heap. A report sets the process's
 * peak: there each large array is mapped by itself, so that growing or freeing it leaves no hole. */
static void tune_allocator(FwWorkshop *shop, bool for_report) {
    int threshold = for_report ? 128 << 10 : 2 << 20;
    if (threshold == shop->mmap_threshold)
        return;
    shop->mmap_threshold = threshold;
    mallopt(M_MMAP_THRESHOLD, threshold);
    mallopt(M_TRIM_THRESHOLD, 2 * threshold);
    malloc_trim(0);
}

static void serve(FwWorkshop *shop, const FwMessage *request) {
    tune_allocator(shop, request->type >= FW_ASK_MERGE);
    FwAnswer answer = { .head = json_object() };
    FwError err = { "" };
    int r = dispatch(shop, request, &answer, &err);
    FwMessage done = { .type = FW_TELL_DONE, .head = answer.head };
    for (size_t i = 0; i < FW_COUNT(answer.parts); i++)
        done.parts[i] = fw_part(&answer.parts[i]);
    if (r >= 0)
        r = fw_workshop_tell(shop, &done, &err);
    if (r < 0) {
        json_object_set_new(answer.head, "result", json_integer(r));
        json_object_set_new(answer.head, "error", fw_json_text(err.message));
        fw_workshop_tell(shop, &(FwMessage){ .type = FW_TELL_DONE, .head = answer.head }, NULL);
    }
    for (size_t i = 0; i < FW_COUNT(answer.parts); i++)
        fw_buffer_clear(&answer.parts[i]);
    json_decref(answer.head);

    /* A lent file may have been deleted, or be on a disk that is to be unmounted. */
    if (shop->channel.file_in >= 0)
        close(shop->channel.file_in);
    shop->channel.file_in = -1;
}

int fw_worker_main(void) {
    struct stat info;
    if (fstat(FW_WORKER_FD, &info) < 0 || !S_ISSOCK(info.st_mode)) {
        fputs("flamewatch-agent: only the agent itself starts a worker\n", stderr);
        return FW_EXIT_USAGE;
    }
    FwWorkshop shop = { .channel = fw_channel(FW_WORKER_FD) };
    for (FwMessage request; fw_channel_receive(&shop.channel, &request) > 0;)
        serve(&shop, &request);
    fw_workshop_drop_report(&shop);
    fw_catalogue_free(shop.catalogue);
    fw_channel_clear(&shop.channel);
    return FW_EXIT_OK;
}
