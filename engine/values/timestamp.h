/* Dates and times from text and back, in UTC, for the years 0 to 9999. */
#pragma once

#include "engine/base/clock.h"
#include "engine/values/value.h"

enum { SECONDS_PER_DAY = 86400 };

enum time_unit {
    UNIT_SECOND,
    UNIT_MINUTE,
    UNIT_HOUR,
    UNIT_DAY,
    UNIT_WEEK,
    UNIT_MONTH,
    UNIT_QUARTER,
    UNIT_YEAR,
};

struct civil_date {
    int year, month, day;
};

static inline int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static inline int64_t time_day(struct value time)
{
    return floor_divide(time.seconds, SECONDS_PER_DAY);
}

static inline struct value value_date(int64_t day)
{
    return (struct value){.seconds = day * SECONDS_PER_DAY, .type = VALUE_DATE};
}

static inline struct value value_time(int64_t seconds, uint32_t nanos)
{
    return (struct value){.seconds = seconds, .nanos = nanos, .type = VALUE_TIME};
}

static inline struct value value_clock(int64_t nanos)
{
    return (struct value){.units = nanos, .type = VALUE_CLOCK};
}

static inline bool time_in_range(int128 seconds)
{
    return seconds >= -62167219200 && seconds < 253402300800;
}

bool date_is_valid(struct civil_date date);

/*
 * The calendar is counted from 1 March of the year -32800, so that nothing is negative and leap
 * days come last. Both ways use 32 bits and no branch, so that loops over them vectorize.
 */
enum {
    YEARS_TO_0 = 32800,
    DAYS_PER_ERA = 146097,
    DAYS_TO_1970 = 719468 + YEARS_TO_0 / 400 * DAYS_PER_ERA
};

static inline uint32_t days_before_month(uint32_t months_since_march)
{
    return (979 * months_since_march + 18) / 32;
}

/* Days since 1970-01-01. */
static inline int64_t day_of_date(struct civil_date date)
{
    uint32_t is_early = date.month <= 2;
    uint32_t year = (uint32_t)date.year + YEARS_TO_0 - is_early, century = year / 100;
    uint32_t month = (uint32_t)date.month + 12 * is_early - 3;
    return (int32_t)(year * 1461 / 4 - century + century / 4 + days_before_month(month) +
                     (uint32_t)date.day - 1 - DAYS_TO_1970);
}

static inline struct civil_date date_of_day(int64_t day)
{
    uint32_t quarter_days = 4 * ((uint32_t)day + DAYS_TO_1970) + 3;
    uint32_t century = quarter_days / DAYS_PER_ERA, in_century = quarter_days % DAYS_PER_ERA | 3;
    uint32_t year = in_century / 1461, day_of_year = in_century % 1461 / 4;
    uint32_t month = (2141 * day_of_year + 1305) >> 16, is_early = month >= 10;
    return (struct civil_date){(int)(100 * century + year + is_early - YEARS_TO_0),
                               (int)(month + 3 - 12 * is_early),
                               (int)(day_of_year - days_before_month(month) + 1)};
}

/* From 0 for Sunday. */
static inline int day_of_week(int64_t day)
{
    return (int)(day + 4 - floor_divide(day + 4, 7) * 7);
}

static inline int128 time_nanos(struct value time)
{
    return (int128)time.seconds * NANOS_PER_SECOND + time.nanos;
}

/* The reverse. False outside the years 0 to 9999. */
static inline bool time_of_nanos(int128 nanos, struct value *out)
{
    int128 seconds = nanos / NANOS_PER_SECOND - (nanos % NANOS_PER_SECOND < 0);
    *out = value_time((int64_t)seconds, (uint32_t)(nanos - seconds * NANOS_PER_SECOND));
    return time_in_range(seconds);
}

/* The start of the unit that holds this second. */
int64_t time_truncate(int64_t seconds, enum time_unit unit);

/* Gives a VALUE_DATE where the text has no time of day. */
enum reading time_read(struct text text, unsigned dialect, struct value *out);
/* Only 2026-01-31 and 2026-01-31T10:00:00.5Z. False means "ask time_read()". */
bool time_read_iso(struct text text, struct value *out);
/* True only of a date with a time of day and no zone, which is read as if in UTC. */
bool time_read_local(struct text text, unsigned dialect, struct value *out);
/* For where only a time will do, so that 20260105 is one. */
enum reading time_read_needed(struct text text, unsigned dialect, struct value *out);
/* 2026, 2026-01, 2026-01-05 or 2026-01-05T10. The start is a VALUE_DATE but for an hour. */
bool time_read_period(struct text text, struct value *start, enum time_unit *unit);

/* For text that gives READ_NO_YEAR. Months before `first_month`, which may be 0, are a year on. */
bool time_read_yearless(struct text text, int year, int first_month, struct value *out,
                        bool *has_zone);
/* From 1 to 12, or 0 for any other text. */
int time_yearless_month(struct text text);

/* 9:58, 4:16 PM or 26:03:10. Two parts alone are m:ss, and get the dialect CLOCK_MAY_BE_HOURS. */
bool clock_read(struct text text, struct value *out);

/* ISO 8601, and h:mm:ss. Both return the end. */
char *time_format(char *to, struct value time);
char *clock_format(char *to, int64_t nanos);
