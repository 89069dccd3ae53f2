/* collector/fleet/courier.h: delivers the queued messages: to each webhook in order, one at a time, and with no
 * webhook waiting for another. A message leaves the queue only after its receiver has answered, so a crash between
 * the two repeats it. One thread uses a courier. */
#pragma once
#include "collector/collector.h"

typedef struct FwCourier FwCourier;

/* Waiting also ends, once, when @wake_fd becomes readable. */
int fw_courier_new(FwCollector *collector, int wake_fd, FwCourier **out, FwError *err);
void fw_courier_free(FwCourier *courier);
FW_DEFINE_FREEP(FwCourier, fw_courier_free)

/* Starts the next message of each webhook that is ready for one. Call it only while holding the lease. */
int fw_courier_dispatch(FwCourier *courier, const FwConfig *config, FwError *err);
/* Moves the calls under way along, until one ends or @wait_ms have passed. */
void fw_courier_wait(FwCourier *courier, int64_t wait_ms);
bool fw_courier_is_busy(const FwCourier *courier);
