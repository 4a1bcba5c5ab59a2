#include "engine/values/timestamp.h"

#include "engine/base/clock.h"
#include "engine/values/digits.h"

bool date_is_valid(struct civil_date date)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    if (date.month == 2 && date.day == 29)
        return date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
    return date.day <= lengths[date.month - 1];
}

int64_t time_truncate(int64_t seconds, enum time_unit unit)
{
    int64_t day = floor_divide(seconds, SECONDS_PER_DAY);
    switch (unit) {
    case UNIT_SECOND:
        return seconds;
    case UNIT_MINUTE:
        return floor_divide(seconds, 60) * 60;
    case UNIT_HOUR:
        return floor_divide(seconds, 3600) * 3600;
    case UNIT_DAY:
        return day * SECONDS_PER_DAY;
    case UNIT_WEEK:
        /* Weeks start on Monday, three days before day 0. */
        return (floor_divide(day + 3, 7) * 7 - 3) * SECONDS_PER_DAY;
    default:
        break;
    }
    struct civil_date date = date_of_day(day);
    date.month =
        unit == UNIT_YEAR ? 1 : date.month - (unit == UNIT_QUARTER) * ((date.month - 1) % 3);
    date.day = 1;
    return day_of_date(date) * SECONDS_PER_DAY;
}

/* Three numbers below 100 as the eight characters 00:00:00, with any separator. */
static uint64_t three_pairs(uint64_t first, uint64_t second, uint64_t third, uint8_t separator)
{
    uint64_t pairs = first | second << 24 | third << 48;
    uint64_t tens = pairs * 103 >> 10 & 0x000f00000f00000f;
    return tens | (pairs - tens * 10) << 8 | 0x3030003030003030 |
           separator * UINT64_C(0x010000010000);
}

static char *put_fraction(char *to, uint32_t nanos)
{
    if (!nanos)
        return to;
    *to++ = '.';
    to = digits_put(to, nanos, 9);
    while (to[-1] == '0')
        to--;
    return to;
}

char *time_format(char *to, struct value time)
{
    int64_t day = time_day(time);
    struct civil_date date = date_of_day(day);
    uint32_t year = (uint32_t)date.year, second = (uint32_t)(time.seconds - day * SECONDS_PER_DAY);
    *to++ = (char)('0' + year / 1000 % 10);
    *to++ = (char)('0' + year / 100 % 10);
    to = store_u64(to, three_pairs(year % 100, (uint32_t)date.month, (uint32_t)date.day, '-'));
    if (time.type == VALUE_DATE)
        return to;
    *to++ = 'T';
    to = store_u64(to, three_pairs(second / 3600, second / 60 % 60, second % 60, ':'));
    to = put_fraction(to, time.nanos);
    *to++ = 'Z';
    return to;
}

char *clock_format(char *to, int64_t nanos)
{
    uint64_t magnitude = nanos < 0 ? -(uint64_t)nanos : (uint64_t)nanos;
    uint64_t seconds = magnitude / NANOS_PER_SECOND;
    *to = '-';
    to = decimal_format(to + (nanos < 0), (int64_t)(seconds / 3600), 0);
    to = store_u64(to, three_pairs(0, seconds / 60 % 60, seconds % 60, ':') >> 16) - 2;
    return put_fraction(to, (uint32_t)(magnitude % NANOS_PER_SECOND));
}
