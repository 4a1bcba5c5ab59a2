#include "engine/values/timestamp.h"

#include "engine/base/utf8.h"
#include "engine/values/number.h"

#include <strings.h>

/* The calendar is counted from 1 March of the year -400, so that leap days come last. */
enum { DAYS_PER_ERA = 146097, DAYS_TO_1970 = 719468 + DAYS_PER_ERA };

static int64_t days_before_year(int64_t year)
{
    return year * 365 + year / 4 - year / 100 + year / 400;
}

static int days_before_month(int months_since_march)
{
    return (153 * months_since_march + 2) / 5;
}

int64_t day_of_date(struct civil_date date)
{
    return days_before_year(date.year + 400 - (date.month <= 2)) +
           days_before_month((date.month + 9) % 12) + date.day - 1 - DAYS_TO_1970;
}

struct civil_date date_of_day(int64_t day)
{
    day += DAYS_TO_1970;
    int64_t year = day * 400 / DAYS_PER_ERA + 1;
    while (days_before_year(year) > day)
        year--;
    int day_of_year = (int)(day - days_before_year(year));
    int month = (5 * day_of_year + 2) / 153;
    return (struct civil_date){(int)year - 400 + (month >= 10), (month + 2) % 12 + 1,
                               day_of_year - days_before_month(month) + 1};
}

bool date_is_valid(struct civil_date date)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    if (date.month == 2 && date.day == 29)
        return date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
    return date.day <= lengths[date.month - 1];
}

bool time_in_range(int128 seconds)
{
    return seconds >= -62167219200 && seconds < 253402300800;
}

struct reader {
    const char *at, *end;
};

static bool take(struct reader *reader, char wanted)
{
    bool found = reader->at < reader->end && *reader->at == wanted;
    reader->at += found;
    return found;
}

static bool take_word(struct reader *reader, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(reader->end - reader->at) >= size && !strncasecmp(reader->at, word, size);
    reader->at += found ? size : 0;
    return found;
}

/* Returns how many digits there were. */
static int take_digits(struct reader *reader, int most, int *out)
{
    int count = 0, number = 0;
    for (; count < most && reader->at < reader->end && is_digit(*reader->at); count++)
        number = number * 10 + (*reader->at++ - '0');
    *out = number;
    return count;
}

static bool take_month_name(struct reader *reader, int *out)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    size_t size = 0;
    while (reader->at + size < reader->end && is_letter(reader->at[size]))
        size++;
    for (int month = 0; month < 12 && size >= 3; month++) {
        if ((*reader->at | 0x20) == names[month][0] &&
            !strncasecmp(reader->at, names[month], size)) {
            reader->at += size;
            take(reader, '.');
            *out = month + 1;
            return true;
        }
    }
    return false;
}

static enum reading take_year(struct reader *reader, struct civil_date *date)
{
    int digits = take_digits(reader, 4, &date->year);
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

static enum reading take_date(struct reader *reader, unsigned dialect, struct civil_date *date)
{
    int first, digits = take_digits(reader, 4, &first);
    if (!digits) {
        if (!take_month_name(reader, &date->month) || !take(reader, ' ') ||
            !take_digits(reader, 2, &date->day))
            return READ_OTHER;
        take(reader, ',');
        return take(reader, ' ') ? take_year(reader, date) : READ_OTHER;
    }
    if (digits == 3 || reader->at == reader->end)
        return READ_OTHER;
    char separator = *reader->at++;
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ')
        return READ_OTHER;
    bool numbered = separator != ' ' && take_digits(reader, 2, &date->month);
    if ((!numbered && !take_month_name(reader, &date->month)) || !take(reader, separator))
        return READ_OTHER;
    if (digits == 4) {
        date->year = first;
        return take_digits(reader, 2, &date->day) ? READ_OK : READ_OTHER;
    }
    date->day = first;
    enum reading reading = take_year(reader, date);
    if (!numbered)
        return reading;
    /* 1.2.34 and 10-11-12 are as likely a version and a code. */
    if (reading == READ_SHORT_YEAR && separator != '/' &&
        !(separator == '.' && digits == 2 && reader->at[-6] == '.'))
        return READ_OTHER;
    return reading == READ_OK ? settle_order(date, separator, dialect) : reading;
}

/* Subtracts the zone's offset, if there is one. */
static bool take_zone(struct reader *reader, int64_t *seconds)
{
    if (reader->at == reader->end || take(reader, 'Z') || take(reader, 'z'))
        return true;
    take(reader, ' ');
    if (!take_word(reader, "UTC"))
        take_word(reader, "GMT");
    int sign = take(reader, '+') ? 1 : take(reader, '-') ? -1 : 0, hours, minutes;
    if (!sign)
        return true;
    if (!take_digits(reader, 2, &hours))
        return false;
    take(reader, ':');
    if (take_digits(reader, 2, &minutes) == 1 || hours > 23 || minutes > 59)
        return false;
    *seconds -= (int64_t)sign * (hours * 3600 + minutes * 60);
    take_word(reader, " UTC");
    return true;
}

static bool take_clock(struct reader *reader, struct value *out)
{
    int hour, minute, second = 0, nanos = 0;
    if (!take_digits(reader, 2, &hour) || !take(reader, ':') ||
        take_digits(reader, 2, &minute) != 2)
        return false;
    if (take(reader, ':') && take_digits(reader, 2, &second) != 2)
        return false;
    if (take(reader, '.') || take(reader, ',')) {
        int digits = take_digits(reader, 9, &nanos);
        nanos *= (int)POWERS_OF_TEN[9 - digits];
    }
    if (reader->end - reader->at >= 2) {
        bool morning = take_word(reader, " AM") || take_word(reader, "AM");
        bool evening = !morning && (take_word(reader, " PM") || take_word(reader, "PM"));
        if ((morning || evening) && hour > 12)
            return false;
        if (morning || evening)
            hour = hour % 12 + (evening ? 12 : 0);
    }
    *out = value_time(hour * 3600 + minute * 60 + second, (uint32_t)nanos);
    return hour < 24 && minute < 60 && second <= 60 && take_zone(reader, &out->seconds);
}

enum reading time_read(struct text text, unsigned dialect, struct value *out)
{
    text = utf8_trim(text);
    struct reader reader = {text.data, text.data + text.size};
    struct civil_date date = {0};
    struct value time = value_date(0);
    enum reading reading = text.size >= 6 ? take_date(&reader, dialect, &date) : READ_OTHER;
    if (reading == READ_OTHER)
        return text_is_marker(text) ? READ_MARKER : READ_OTHER;
    if (reader.at < reader.end && !take_word(&reader, " UTC")) {
        take(&reader, ',');
        if (!(take(&reader, 'T') || take(&reader, ' ') || take(&reader, 't')) ||
            !take_clock(&reader, &time))
            return READ_OTHER;
    }
    if (reader.at != reader.end)
        return READ_OTHER;
    if (reading != READ_OK)
        return reading;
    time.seconds += day_of_date(date) * SECONDS_PER_DAY;
    if (!date_is_valid(date) || !time_in_range(time.seconds))
        return READ_OTHER;
    *out = time;
    return READ_OK;
}

static char *put_digits(char *to, char before, int64_t number, int count)
{
    if (before)
        *to++ = before;
    for (int at = count; at--; number /= 10)
        to[at] = (char)('0' + number % 10);
    return to + count;
}

char *time_format(char *to, struct value time)
{
    int64_t day = time_day(time), second = time.seconds - day * SECONDS_PER_DAY;
    struct civil_date date = date_of_day(day);
    to = put_digits(to, 0, date.year, 4);
    to = put_digits(to, '-', date.month, 2);
    to = put_digits(to, '-', date.day, 2);
    if (time.type == VALUE_DATE)
        return to;
    to = put_digits(to, 'T', second / 3600, 2);
    to = put_digits(to, ':', second / 60 % 60, 2);
    to = put_digits(to, ':', second % 60, 2);
    if (time.nanos) {
        to = put_digits(to, '.', time.nanos, 9);
        while (to[-1] == '0')
            to--;
    }
    *to++ = 'Z';
    return to;
}
