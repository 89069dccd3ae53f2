/* collector/store/pins.h: the selections that retention must spare, as the evidence of incidents. */
#pragma once

#include "collector/store/store.h"

typedef struct {
    int64_t from, to;
    char *event;    /* empty for all */
    json_t *labels; /* for each key, an array of values */
} FwPin;

/* Zeroed means empty. */
typedef struct {
    FwPin *items;
    size_t count, capacity;
} FwPins;

void fw_pins_load(FwPins *pins, FwSql *sql);
void fw_pins_clear(FwPins *pins);
/* @labels is the stored JSON of the profile's series. */
bool fw_pins_match(const FwPins *pins, int64_t time, const char *event, const char *labels);

/* Does a pin keep every profile of @selection, and is any of them still there? */
bool fw_pins_hold(FwSql *sql, const FwSelection *selection);
