/* The spellings of times and of clock readings. */
#include "engine/base/clock.h"
#include "engine/values/number.h"
#include "engine/values/reader.h"
#include "engine/values/timestamp.h"

#include <strings.h>

enum { LEAP_YEAR = 2000 };

/* A time taken apart. `clock` is its distance from the date's midnight in UTC. */
struct time_parts {
    struct civil_date date;
    struct value clock;
    bool has_zone;
};

static enum reading time_of_parts(struct time_parts parts, struct value *out)
{
    parts.clock.seconds += day_of_date(parts.date) * SECONDS_PER_DAY;
    if (!date_is_valid(parts.date) || !time_in_range(parts.clock.seconds))
        return READ_OTHER;
    *out = parts.clock;
    return READ_OK;
}

static int two_digits(const char *at)
{
    return (at[0] - '0') * 10 + (at[1] - '0');
}

/* Whether 8 bytes are as in `pattern`, where a 0 stands for any digit. */
ALWAYS_INLINE bool has_pattern(const char *at, const char pattern[8])
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t wanted = load_u64(pattern), offsets = load_u64(at) ^ wanted;
    uint64_t is_separator = (((wanted ^ ones * '0') + ones * 0x7f) & ones * 0x80) >> 7;
    return !(((offsets + ones * 0x76 + is_separator * 9) | offsets) & ones * 0x80);
}

/* Of 2026-01-31. */
static struct civil_date iso_date(const char *at)
{
    return (struct civil_date){two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 5),
                               two_digits(at + 8)};
}

/* The digits of a fraction of a second, up to nine, if a mark comes first. */
static uint32_t take_nanos(struct text_cursor *cursor)
{
    int nanos;
    if (!take(cursor, '.') && !take(cursor, ','))
        return 0;
    int digits = take_digits(cursor, 9, &nanos);
    return (uint32_t)(nanos * POWERS_OF_TEN[9 - digits]);
}

bool time_read_iso(struct text text, struct value *out)
{
    const char *at = text.data;
    if (text.size < 10 || !has_pattern(at, "0000-00-") || !has_pattern(at + 2, "00-00-00"))
        return false;
    struct time_parts parts = {iso_date(at), value_date(0), false};
    if (text.size > 10) {
        if (text.size < 19 || (at[10] != 'T' && at[10] != ' ') || !has_pattern(at + 11, "00:00:00"))
            return false;
        int hour = two_digits(at + 11), minute = two_digits(at + 14), second = two_digits(at + 17);
        struct text_cursor rest = {at + 19, at + text.size};
        parts.clock = value_time(hour * 3600 + minute * 60 + second, take_nanos(&rest));
        take(&rest, 'Z');
        if (cursor_left(&rest) || hour > 23 || minute > 59 || second > 59)
            return false;
    }
    return time_of_parts(parts, out) == READ_OK;
}

/* Takes three or more letters that start one of the names. Returns its place from 1, or 0. */
static int take_name(struct text_cursor *cursor, const char (*names)[10], int count)
{
    if (cursor_left(cursor) < 4)
        return 0;
    uint32_t start = (load_u32(cursor->at) | 0x202020) & 0xffffff;
    int place = 0;
    while (place < count && (load_u32(names[place]) & 0xffffff) != start)
        place++;
    if (place == count)
        return 0;
    size_t size = 3;
    while (size < cursor_left(cursor) && is_letter(cursor->at[size]))
        size++;
    if (size > 3 && strncasecmp(cursor->at, names[place], size) != 0)
        return 0;
    cursor->at += size;
    take(cursor, '.');
    return place + 1;
}

static bool take_month_name(struct text_cursor *cursor, int *out)
{
    static const char names[][10] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
    *out = take_name(cursor, names, COUNT_OF(names));
    return *out;
}

/* A weekday adds nothing to its date. False if no space follows one. */
static bool skip_weekday(struct text_cursor *cursor)
{
    static const char names[][10] = {"monday", "tuesday",  "wednesday", "thursday",
                                     "friday", "saturday", "sunday"};
    if (!is_letter(*cursor->at) || !take_name(cursor, names, COUNT_OF(names)))
        return true;
    take(cursor, ',');
    bool has_space = take(cursor, ' ');
    take(cursor, ' ');
    return has_space;
}

static enum reading take_year(struct text_cursor *cursor, struct civil_date *date)
{
    int digits = take_digits(cursor, 4, &date->year);
    return digits == 4 ? READ_OK : digits == 2 ? READ_SHORT_YEAR : READ_OTHER;
}

/* `date` arrives day first. Dots mean day first by custom; other separators need evidence. */
static enum reading settle_order(struct civil_date *date, char separator, unsigned dialect)
{
    struct civil_date swapped = {date->year, date->day, date->month};
    bool day_first = date_is_valid(*date), month_first = date_is_valid(swapped);
    if (!day_first && !month_first)
        return READ_OTHER;
    if ((dialect & DIALECT_DMY && !day_first) || (dialect & DIALECT_MDY && !month_first))
        return READ_WRONG_ORDER;
    if (dialect & DIALECT_MDY || !day_first)
        *date = swapped;
    else if (!(dialect & DIALECT_DMY) && month_first && date->day != date->month &&
             separator != '.')
        return READ_OPEN_ORDER;
    return READ_OK;
}

/* A date that starts with a digit. */
static enum reading take_date(struct text_cursor *cursor, unsigned dialect, struct civil_date *date)
{
    int first, digits = take_digits(cursor, 4, &first);
    if (!digits || digits == 3 || cursor->at == cursor->end)
        return READ_OTHER;
    char separator = *cursor->at++;
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ')
        return READ_OTHER;
    bool numbered = separator != ' ' && take_digits(cursor, 2, &date->month);
    if ((!numbered && !take_month_name(cursor, &date->month)) || !take(cursor, separator))
        return READ_OTHER;
    if (digits == 4) {
        date->year = first;
        return take_digits(cursor, 2, &date->day) ? READ_OK : READ_OTHER;
    }
    date->day = first;
    enum reading reading = take_year(cursor, date);
    if (!numbered)
        return reading;
    /* 1.2.34 and 10-11-12 are as likely a version and a code. */
    if (reading == READ_SHORT_YEAR && separator != '/' &&
        !(separator == '.' && digits == 2 && cursor->at[-6] == '.'))
        return READ_OTHER;
    return reading == READ_OK ? settle_order(date, separator, dialect) : reading;
}

/* Subtracts the zone's offset, if there is one. Leaves a space that no zone follows. */
static bool take_zone(struct text_cursor *cursor, struct time_parts *parts)
{
    if (!cursor_left(cursor) || (parts->has_zone = take_word(cursor, "z")))
        return true;
    struct text_cursor before = *cursor;
    take(cursor, ' ');
    bool is_named = take_word(cursor, "utc") || take_word(cursor, "gmt") || take_word(cursor, "ut");
    int sign = take(cursor, '+') ? 1 : take(cursor, '-') ? -1 : 0, hours, minutes;
    parts->has_zone = is_named || sign;
    if (!sign) {
        *cursor = is_named ? *cursor : before;
        return true;
    }
    if (!take_digits(cursor, 2, &hours))
        return false;
    take(cursor, ':');
    if (take_digits(cursor, 2, &minutes) == 1 || hours > 23 || minutes > 59)
        return false;
    parts->clock.seconds -= (int64_t)sign * (hours * 3600 + minutes * 60);
    take_word(cursor, " utc");
    return true;
}

/* RFC 2822 defines the zones of the US. Elsewhere CST may be China's, and PST the Philippines'. */
static bool take_mail_zone(struct text_cursor *cursor, struct time_parts *parts)
{
    static const char names[][5] = {" edt", " est", " cdt", " cst", " mdt", " mst", " pdt", " pst"};
    for (int i = 0; i < (int)COUNT_OF(names) && cursor_left(cursor) == 4; i++) {
        if (take_word(cursor, names[i])) {
            parts->clock.seconds += (4 + (i + 1) / 2) * 3600;
            return parts->has_zone = true;
        }
    }
    const char *begin = cursor->at;
    if (!take_zone(cursor, parts))
        return false;
    /* A comment, as in -0500 (EST). */
    if (cursor->at == begin || !take_word(cursor, " ("))
        return true;
    while (cursor_left(cursor) && is_letter(*cursor->at))
        cursor->at++;
    return take(cursor, ')');
}

struct clock_parts {
    int hour, minute, second;
    uint32_t nanos;
    bool has_second, has_half; /* AM or PM, which `hour` includes */
};

static bool take_clock_parts(struct text_cursor *cursor, int hour_digits, struct clock_parts *out)
{
    *out = (struct clock_parts){0};
    if (!take_digits(cursor, hour_digits, &out->hour) || !take(cursor, ':') ||
        take_digits(cursor, 2, &out->minute) != 2 || out->minute > 59)
        return false;
    out->has_second = take(cursor, ':');
    if (out->has_second && take_digits(cursor, 2, &out->second) != 2)
        return false;
    out->nanos = take_nanos(cursor);
    if (cursor_left(cursor) < 2)
        return true;
    bool morning = take_word(cursor, " am") || take_word(cursor, "am");
    bool evening = !morning && (take_word(cursor, " pm") || take_word(cursor, "pm"));
    out->has_half = morning || evening;
    if (out->has_half && out->hour > 12)
        return false;
    if (out->has_half)
        out->hour = out->hour % 12 + (evening ? 12 : 0);
    return true;
}

static bool take_time_of_day(struct text_cursor *cursor, struct value *out)
{
    struct clock_parts clock;
    if (!take_clock_parts(cursor, 2, &clock))
        return false;
    *out = value_time(clock.hour * 3600 + clock.minute * 60 + clock.second, clock.nanos);
    return clock.hour < 24 && clock.second <= 60;
}

bool clock_read(struct text text, struct value *out)
{
    struct text_cursor cursor = cursor_of(text_trimmed(text));
    struct clock_parts clock;
    if (!take_clock_parts(&cursor, 6, &clock) || cursor_left(&cursor) || clock.second > 59 ||
        cursor.end[-1] == '.' || cursor.end[-1] == ',')
        return false;
    bool is_short = !clock.has_second && !clock.has_half;
    /* 2019:05 and 8022:22 are a citation and a pair of ports. */
    if (is_short ? clock.hour > 999 : !clock.has_second && clock.nanos)
        return false;
    int64_t seconds = (int64_t)clock.hour * 60 + clock.minute;
    seconds = is_short ? seconds : seconds * 60 + clock.second;
    *out = value_clock(seconds * NANOS_PER_SECOND + clock.nanos);
    out->dialect = is_short ? CLOCK_MAY_BE_HOURS : 0;
    return true;
}

/* Whatever follows a date: nothing, or a time of day and its zone. */
static bool take_after_date(struct text_cursor *cursor, struct time_parts *parts)
{
    if (!cursor_left(cursor) || take_word(cursor, " utc"))
        return true;
    /* Every date takes 6 bytes at least. Apache has 31/Jan/2026, and mail 31 Jan 2026. */
    int before_year = is_letter(cursor->at[-6]) ? (uint8_t)cursor->at[-5] : 0;
    take(cursor, ',');
    if (!(take_word(cursor, "t") || take(cursor, ' ') || (before_year == '/' && take(cursor, ':'))))
        return false;
    return take_time_of_day(cursor, &parts->clock) &&
           (before_year == ' ' ? take_mail_zone : take_zone)(cursor, parts);
}

/* The rest of ctime's Jan 4 10:00:00 2026. The zone may stand on either side of the year. */
static enum reading take_clock_and_year(struct text_cursor *cursor, struct time_parts *parts)
{
    if (!take_time_of_day(cursor, &parts->clock))
        return READ_OTHER;
    if (!take_zone(cursor, parts))
        return READ_OTHER;
    if (!cursor_left(cursor)) {
        parts->date.year = LEAP_YEAR;
        return date_is_valid(parts->date) ? READ_NO_YEAR : READ_OTHER;
    }
    bool is_whole = take(cursor, ' ') && take_digits(cursor, 4, &parts->date.year) == 4 &&
                    (parts->has_zone || take_zone(cursor, parts));
    return is_whole ? READ_OK : READ_OTHER;
}

static enum reading take_time(struct text_cursor *cursor, unsigned dialect,
                              struct time_parts *parts)
{
    struct civil_date *date = &parts->date;
    enum reading reading;
    if (cursor_left(cursor) < 6 || !skip_weekday(cursor) || !cursor_left(cursor))
        return READ_OTHER;
    if (is_letter(*cursor->at)) {
        if (!take_month_name(cursor, &date->month) || !take(cursor, ' '))
            return READ_OTHER;
        take(cursor, ' ');
        bool has_day = take_digits(cursor, 2, &date->day);
        take(cursor, ',');
        if (!has_day || !take(cursor, ' '))
            return READ_OTHER;
        if (cursor_left(cursor) > 2 && (cursor->at[1] == ':' || cursor->at[2] == ':'))
            return take_clock_and_year(cursor, parts);
        reading = take_year(cursor, date);
    } else {
        reading = take_date(cursor, dialect, date);
    }
    return reading != READ_OTHER && take_after_date(cursor, parts) ? reading : READ_OTHER;
}

static enum reading read_parts(struct text text, unsigned dialect, struct time_parts *parts)
{
    struct text_cursor cursor = cursor_of(text_trimmed(text));
    *parts = (struct time_parts){.clock = value_date(0)};
    enum reading reading = take_time(&cursor, dialect, parts);
    return cursor_left(&cursor) ? READ_OTHER : reading;
}

bool time_read_period(struct text text, struct value *start, enum time_unit *unit)
{
    struct text_cursor cursor = cursor_of(text);
    struct time_parts parts = {{0, 1, 1}, value_date(0), false};
    int hour = 0;
    if (take_digits(&cursor, 4, &parts.date.year) != 4 ||
        (text.size > 4 &&
         !(take(&cursor, '-') && take_digits(&cursor, 2, &parts.date.month) == 2)) ||
        (text.size > 7 && !(take(&cursor, '-') && take_digits(&cursor, 2, &parts.date.day) == 2)) ||
        (text.size > 10 && !(take(&cursor, 'T') && take_digits(&cursor, 2, &hour) == 2)) ||
        cursor_left(&cursor) || hour > 23)
        return false;
    *unit = text.size == 4    ? UNIT_YEAR
            : text.size == 7  ? UNIT_MONTH
            : text.size == 10 ? UNIT_DAY
                              : UNIT_HOUR;
    if (*unit == UNIT_HOUR)
        parts.clock = value_time(hour * 3600, 0);
    return time_of_parts(parts, start) == READ_OK;
}

/* 2026-01. With a year far from ours, as in 4711-02, it is more likely a code. */
static bool read_month(struct text text, struct value *out)
{
    enum time_unit unit;
    return text.size == 7 && memcmp(text.data, "1800", 4) >= 0 &&
           memcmp(text.data, "2200", 4) < 0 && time_read_period(text, out, &unit);
}

enum reading time_read(struct text text, unsigned dialect, struct value *out)
{
    text = text_trimmed(text);
    if (text.size < 6)
        return text_is_marker(text) ? READ_MARKER : READ_OTHER;
    if (time_read_iso(text, out) || read_month(text, out))
        return READ_OK;
    struct time_parts parts;
    enum reading reading = read_parts(text, dialect, &parts);
    return reading == READ_OK ? time_of_parts(parts, out) : reading;
}

bool time_read_local(struct text text, unsigned dialect, struct value *out)
{
    struct time_parts parts;
    text = text_trimmed(text);
    if (time_read_iso(text, out))
        return out->type == VALUE_TIME && text.data[text.size - 1] != 'Z';
    return read_parts(text, dialect, &parts) == READ_OK && parts.clock.type == VALUE_TIME &&
           !parts.has_zone && time_of_parts(parts, out) == READ_OK;
}

enum reading time_read_needed(struct text text, unsigned dialect, struct value *out)
{
    text = text_trimmed(text);
    if (text.size != 8 || !has_pattern(text.data, "00000000"))
        return time_read(text, dialect, out);
    const char *at = text.data;
    struct civil_date date = {two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 4),
                              two_digits(at + 6)};
    return time_of_parts((struct time_parts){date, value_date(0), false}, out);
}

bool time_read_yearless(struct text text, int year, int first_month, struct value *out,
                        bool *has_zone)
{
    struct time_parts parts;
    if (read_parts(text, 0, &parts) != READ_NO_YEAR)
        return false;
    *has_zone = parts.has_zone;
    parts.date.year = year + (parts.date.month < first_month);
    return time_of_parts(parts, out) == READ_OK;
}

int time_yearless_month(struct text text)
{
    struct time_parts parts;
    return read_parts(text, 0, &parts) == READ_NO_YEAR ? parts.date.month : 0;
}
