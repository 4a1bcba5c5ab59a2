/* Time zones, from the system's database. Wherever a zone is taken, NULL stands for UTC. */
#pragma once

#include "engine/values/timestamp.h"

/* A stretch of time in which a zone's clocks are not changed. */
struct zone_period {
    int64_t begin, end;
    int32_t offset; /* of local time from UTC, in seconds */
    const char *abbreviation;
};

/* When the clocks change each year: as Mm.w.d, Jn or n in a POSIX TZ string. */
struct zone_change {
    char form; /* 'M', 'J' or 0 */
    int month, week, day;
    int32_t local_seconds;
};

struct zone {
    const char *name;
    uint64_t digest; /* of its rules, which an update of the system may change */
    const struct zone_period *periods;
    uint32_t period_count;
    /* If it has a summer time, these rule from the last period's begin on. */
    struct zone_period standard, summer;
    struct zone_change to_summer, to_standard;
};

/* zone_file.c. A dot in the name stands for a slash. Sets `out` to NULL for UTC. */
int zone_load(const char *name, struct arena *arena, const struct zone **out, struct error *err);

struct zone_period zone_period_at(const struct zone *zone, int64_t seconds);
/* The earliest instant at which local clocks show that time, or have been put forward past it. */
int64_t zone_first_instant(const struct zone *zone, int64_t local_seconds);

static inline uint64_t zone_digest(const struct zone *zone)
{
    return zone ? zone->digest : 0;
}

/* A date as the time at which it begins. Any other value passes. */
struct value zone_start_of_date(const struct zone *zone, struct value value);
/* A time that was read as UTC though it is local. It fails if the clocks never showed it. */
struct value zone_read_local(const struct zone *zone, struct value time, struct arena *arena);
/* A time as ISO 8601 text with the zone's offset. Any other value passes. */
struct value zone_print(const struct zone *zone, struct value value, struct arena *arena);
