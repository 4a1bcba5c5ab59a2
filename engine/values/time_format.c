#include "engine/values/time_format.h"

#include "engine/base/clock.h"
#include "engine/values/number.h"
#include "engine/values/reader.h"
#include "engine/values/timestamp.h"

#include <math.h>
#include <stdio.h>

/* The decimal places of a second that a unit stands for, or -1. */
static int places_of_unit(const char *unit)
{
    if (!unit[0] || !unit[1])
        return unit[0] == 's' ? 0 : -1;
    if (unit[1] != 's' || unit[2])
        return -1;
    return unit[0] == 'm' ? 3 : unit[0] == 'u' ? 6 : unit[0] == 'n' ? 9 : -1;
}

bool time_format_is_unit(const char *format)
{
    return places_of_unit(format) >= 0 || !strcmp(format, "excel");
}

static bool has_field(const char *format, const char *letters)
{
    for (const char *at = format; (at = strchr(at, '%')); at += *at != '\0') {
        at += 1 + strspn(at + 1, "_-^#0123456789EO");
        if (is_one_of(*at, letters))
            return true;
    }
    return false;
}

bool time_format_has_year(const char *format)
{
    return time_format_is_unit(format) || has_field(format, "YyFDcxs");
}

bool time_format_has_zone(const char *format)
{
    size_t size = strlen(format);
    return places_of_unit(format) >= 0 || has_field(format, "zs") || strstr(format, "UTC") ||
           strstr(format, "GMT") || (size && format[size - 1] == 'Z');
}

bool time_format_has_clock(const char *format)
{
    return time_format_is_unit(format) || has_field(format, "HIklRTXcrs");
}

/* strptime() takes some fields and then ignores them. */
const char *time_format_check(const char *format, bool has_year)
{
    if (has_field(format, "Z") && !has_field(format, "z"))
        return "a format with %z, or with UTC or GMT written out, since %Z ignores the zone";
    if (has_field(format, "GgV"))
        return "a format without ISO weeks (%G, %g, %V)";
    if (has_field(format, "UW") && !has_field(format, "aAuwd"))
        return "a format with a weekday (%a, %u) beside its week";
    if (has_field(format, "pP") && has_field(format, "HkRTXc"))
        return "a format with %I for the hour, since %H ignores %p";
    if (!has_year && !time_format_has_year(format))
        return "a format with a year (%Y) or read:year= before it, or one of \"s\", \"ms\", "
               "\"us\", \"ns\" and \"excel\"";
    return NULL;
}

static bool time_of_count(int64_t count, int places, struct value *out)
{
    int64_t per_second = POWERS_OF_TEN[places], seconds = floor_divide(count, per_second);
    int64_t rest = count % per_second + (count % per_second < 0 ? per_second : 0);
    *out = value_time(seconds, (uint32_t)(rest * POWERS_OF_TEN[9 - places]));
    return time_in_range(seconds);
}

/* Day 1 is 1900-01-01, and day 60 a 29 February that never was. Spreadsheets keep milliseconds. */
static bool time_of_serial_day(double day, struct value *out)
{
    const int64_t millis_per_day = SECONDS_PER_DAY * 1000, day_of_1970 = 25569;
    if (!(day >= 1 && day < 1e7) || (day >= 60 && day < 61))
        return false;
    int64_t millis = llround(day * (double)millis_per_day);
    return time_of_count(millis - (day_of_1970 - (day < 60)) * millis_per_day, 3, out);
}

bool time_from_number(struct value number, const char *unit, struct value *out)
{
    int places = places_of_unit(unit);
    if (places >= 0 && number.type == VALUE_DECIMAL && number.scale + (uint32_t)places <= 9)
        return time_of_count(number.units, places + (int)number.scale, out);
    double real = number_to_double(number);
    if (places < 0)
        return time_of_serial_day(real, out);
    if (!(fabs(real) < 1e21))
        return false;
    struct exact exact;
    if (!exact_of(number, &exact))
        exact = (struct exact){(int128)roundl(real * 1e6L), 6};
    return time_of_nanos(exact_units_at(exact, 9 - (uint32_t)places), out);
}

static bool read_fields(struct text text, const char *format, int year, struct arena *arena,
                        struct tm *fields, struct civil_date *date)
{
    const char *string = arena_copy(arena, text);
    *fields = (struct tm){.tm_year = year - 1900, .tm_mday = 1};
    if (!string || strptime(string, format, fields) != string + text.size ||
        fields->tm_year > 10000 - 1900 || fields->tm_year < -1 - 1900)
        return false;
    *date = (struct civil_date){fields->tm_year + 1900, fields->tm_mon + 1, fields->tm_mday};
    /* Alone or beside a weekday, %j leaves the month and the day as they were. */
    if (date->month == 1 && date->day == 1)
        *date = date_of_day(day_of_date(*date) + fields->tm_yday);
    return true;
}

int time_formatted_month(struct text text, const char *format, struct arena *arena)
{
    const int leap_year = 2000;
    struct tm fields;
    struct civil_date date;
    return read_fields(text_trimmed(text), format, leap_year, arena, &fields, &date) ? date.month
                                                                                     : 0;
}

enum reading time_read_formatted(struct text text, const char *format, int year,
                                 struct arena *arena, struct value *out)
{
    text = text_trimmed(text);
    if (text_is_marker(text))
        return READ_MARKER;
    struct tm fields;
    struct civil_date date;
    if (!read_fields(text, format, year ? year : 1970, arena, &fields, &date))
        return READ_OTHER;
    int64_t seconds = day_of_date(date) * SECONDS_PER_DAY - fields.tm_gmtoff +
                      ((int64_t)fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec;
    if (!date_is_valid(date) || date.year != fields.tm_year + 1900 || !time_in_range(seconds))
        return READ_OTHER;
    *out = value_time(seconds, 0);
    return READ_OK;
}

enum { MOST_PRINTED_BYTES = 4096 };

/* False if the text is too long. The space tells that from an empty one. */
static bool print_fields(char *room, const char *format, const struct tm *fields)
{
    char spaced[LIMIT_STEP_BYTES + 2];
    *spaced = ' ';
    *(char *)mempcpy(spaced + 1, format, strnlen(format, LIMIT_STEP_BYTES)) = '\0';
    return strftime(room, MOST_PRINTED_BYTES, spaced, fields);
}

const char *time_format_check_printing(const char *format)
{
    char room[MOST_PRINTED_BYTES];
    if (has_field(format, "s"))
        return "a format without %s, which epoch() gives,";
    bool is_short = print_fields(room, format, &(struct tm){.tm_mday = 1, .tm_zone = "UTC"}) &&
                    strlen(room) < MOST_PRINTED_BYTES / 8;
    return is_short ? NULL : "a format that prints under 500 bytes";
}

int64_t time_format_resolution(const char *format)
{
    return has_field(format, "crSTX+")   ? 1
           : has_field(format, "MR")     ? 60
           : has_field(format, "HIklpP") ? 3600
                                         : SECONDS_PER_DAY;
}

struct value time_print_formatted(int64_t seconds, const struct zone_period *period,
                                  const char *format, struct arena *arena)
{
    char room[MOST_PRINTED_BYTES];
    struct tm fields;
    gmtime_r(&(time_t){seconds + period->offset}, &fields);
    fields.tm_gmtoff = period->offset;
    fields.tm_zone = period->abbreviation;
    if (!print_fields(room, format, &fields))
        return value_missing();
    return value_copy(value_of_bytes(VALUE_STRING, text_of(room + 1), DIALECT_POINT), arena);
}
