/* Dates and times from text and back, in UTC, for the years 0 to 9999. */
#pragma once

#include "engine/values/value.h"

enum { SECONDS_PER_DAY = 86400 };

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

bool time_in_range(int128 seconds);
bool date_is_valid(struct civil_date date);
int64_t day_of_date(struct civil_date date); /* days since 1970-01-01 */
struct civil_date date_of_day(int64_t day);

/* Gives a VALUE_DATE where the text has no time of day. */
enum reading time_read(struct text text, unsigned dialect, struct value *out);
/* ISO 8601. Returns the end. */
char *time_format(char *to, struct value time);
