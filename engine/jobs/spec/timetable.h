/* What `schedule =` says. Times are in nanoseconds since 1970. */
#pragma once

#include "engine/values/zone.h"

enum cron_field { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELDS };

struct timetable {
    enum { TIMETABLE_NONE, TIMETABLE_CRON, TIMETABLE_INTERVAL, TIMETABLE_CHANGE } kind;
    int64_t interval;
    uint64_t fields[CRON_FIELDS]; /* a bit for each number that matches */
    bool takes_either_day;        /* as cron does when both the day and the weekday are given */
};

/* Reads 90, 500ms, 30s, 10m, 2h, 1d or 1w. */
bool duration_read(const char *text, int64_t *nanos);

int timetable_read(const char *text, struct timetable *out, struct error *err);
/* The first time that is due after `served`. Not for TIMETABLE_CHANGE. */
int64_t timetable_next(const struct timetable *self, const struct zone *zone, int64_t served);
