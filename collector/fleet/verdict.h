/* collector/fleet/verdict.h: is an incident's cause worse on ARM? Only a comparison with x86 can say. */
#pragma once
#include "collector/fleet/incident.h"

/* Compares the cause's share in one job on both architectures, over the time after the onset. Leaves *out alone if no
 * job of the incident ran enough on both; else gives the "arm" object of an Incident. */
int fw_arm_verdict(FwStore *store, const FwIncident *incident, json_t **out, FwError *err);
