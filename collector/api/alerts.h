/* collector/api/alerts.h: stored alerts, as other replies show them. */
#pragma once
#include "collector/store/store.h"

/* The alerts of an incident with the largest rises. Each has the shares with which it fired. */
json_t *fw_alerts_of_incident(FwSql *sql, const char *incident);
/* The "alerts" of a Timeline: one for each incident that has alerts in @selection. */
json_t *fw_alerts_marks(FwSql *sql, const FwSelection *selection);
/* For an offline report: of each such incident, one alert event as it fired. */
json_t *fw_alerts_events(FwSql *sql, const FwSelection *selection);
