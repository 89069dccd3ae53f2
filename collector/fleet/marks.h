/* collector/fleet/marks.h: acknowledgements and silences. An acknowledgement belongs to its incident, and tells others
 * that someone is on it. A silence holds back the messages of its incident's cause, in later incidents too. */
#pragma once
#include "collector/fleet/incident.h"

typedef enum { FW_MARK_ACKNOWLEDGED, FW_MARK_SILENCED } FwMarkKind;

typedef struct {
    const char *author, *reason;
    int64_t made, expires;
} FwMark;

/* Both need a write transaction that holds FW_FLEET_LOCK. Removing a silence removes all that cover the incident. */
void fw_marks_set(FwSql *sql, const FwIncident *incident, FwMarkKind kind, const FwMark *mark);
void fw_marks_remove(FwSql *sql, const FwIncident *incident, FwMarkKind kind, int64_t now_sec);

/* The Mark in force, or NULL. A new reference. */
json_t *fw_marks_find(FwSql *sql, const FwIncident *incident, FwMarkKind kind, int64_t now_sec);
/* When it expires, or 0 if there is none. */
int64_t fw_marks_until(FwSql *sql, const FwIncident *incident, FwMarkKind kind, int64_t now_sec);
/* SilencePage. */
json_t *fw_marks_list_silences(FwSql *sql, FwStorePage page, int64_t now_sec);
