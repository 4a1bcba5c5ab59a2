#include "engine/jobs/spec/timetable.h"

#include <stdlib.h>
#include <strings.h>

/* 29 February may be eight years off, and on a given weekday forty. */
enum { MOST_DAYS_AHEAD = 41 * 366, MOST_DURATION_SECONDS = 366 * SECONDS_PER_DAY };

static const struct {
    const char *name, *words;
    int least, most;
} FIELDS[CRON_FIELDS] = {{"minute", "", 0, 59},
                         {"hour", "", 0, 23},
                         {"day", "", 1, 31},
                         {"month", "janfebmaraprmayjunjulaugsepoctnovdec", 1, 12},
                         {"weekday", "sunmontuewedthufrisat", 0, 7}};

bool duration_read(const char *text, int64_t *nanos)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},     {"ms", 0.001}, {"s", 1},     {"m", 60},
                 {"min", 60}, {"h", 3600},   {"d", 86400}, {"w", 7 * 86400}};
    char *unit;
    double amount = strtod(text, &unit);
    unit += strspn(unit, " ");
    for (size_t i = 0; is_digit(*text) && i < COUNT_OF(units); i++) {
        if (!strcmp(unit, units[i].name) && amount * units[i].seconds <= MOST_DURATION_SECONDS) {
            *nanos = (int64_t)(amount * units[i].seconds * NANOS_PER_SECOND);
            return true;
        }
    }
    return false;
}

/* -1 if no number comes next. */
static int take_digits(const char **at)
{
    char *end;
    long number = strtol(*at, &end, 10);
    if (!is_digit(**at) || end - *at > 2)
        return -1;
    *at = end;
    return (int)number;
}

static int take_number(const char **at, enum cron_field field)
{
    for (const char *word = FIELDS[field].words; *word; word += 3) {
        if (!strncasecmp(*at, word, 3)) {
            *at += 3;
            return FIELDS[field].least + (int)(word - FIELDS[field].words) / 3;
        }
    }
    return take_digits(at);
}

static bool take_sign(const char **at, char sign)
{
    bool is_next = **at == sign;
    *at += is_next;
    return is_next;
}

/* Takes one of *, 5 or 1-5, with any step after a slash. Returns its bits, or 0. */
static uint64_t take_range(const char **at, enum cron_field field)
{
    int first = FIELDS[field].least, last = FIELDS[field].most;
    if (**at == '*') {
        ++*at;
    } else if ((first = take_number(at, field)) >= 0 && **at != '/') {
        last = take_sign(at, '-') ? take_number(at, field) : first;
        last = field == CRON_WEEKDAY && first && !last ? 7 : last;
    }
    if (first < 0 || last < 0)
        return 0;
    int step = take_sign(at, '/') ? take_digits(at) : 1;
    uint64_t bits = 0;
    if (first >= FIELDS[field].least && last <= FIELDS[field].most && step > 0)
        for (; first <= last; first += step)
            bits |= (uint64_t)1 << first;
    return bits;
}

static int read_field(const char **at, enum cron_field field, uint64_t *out, struct error *err)
{
    struct text written = {*at, strcspn(*at, " \t")};
    uint64_t bits;
    do
        *out |= bits = take_range(at, field);
    while (bits && take_sign(at, ','));
    if (!bits || *at != written.data + written.size)
        return error_set(
            err, EINVAL, "the %s is from %d to %d, as in *, 5, 1-5, 1,3 or */2, not \"%s\"",
            FIELDS[field].name, FIELDS[field].least, FIELDS[field].most, excerpt_of(written).text);
    *at += strspn(*at, " \t");
    return 0;
}

static bool matches(const struct timetable *self, enum cron_field field, int number)
{
    return self->fields[field] >> number & 1;
}

static bool matches_day(const struct timetable *self, int64_t day)
{
    struct civil_date date = date_of_day(day);
    int count = matches(self, CRON_DAY, date.day) + matches(self, CRON_WEEKDAY, day_of_week(day));
    return matches(self, CRON_MONTH, date.month) && count + self->takes_either_day >= 2;
}

/* A skipped time comes as the clocks go forward, and a repeated one only the first time. */
int64_t timetable_next(const struct timetable *self, const struct zone *zone, int64_t served)
{
    if (self->kind == TIMETABLE_INTERVAL)
        return served + self->interval;
    int64_t after = floor_divide(served, NANOS_PER_SECOND);
    int64_t today = floor_divide(after + zone_period_at(zone, after).offset, SECONDS_PER_DAY);
    for (int64_t day = today; day < today + MOST_DAYS_AHEAD; day++) {
        int minutes = matches_day(self, day) ? SECONDS_PER_DAY / 60 : 0;
        for (int minute = 0; minute < minutes; minute++) {
            if (!matches(self, CRON_HOUR, minute / 60) || !matches(self, CRON_MINUTE, minute % 60))
                continue;
            int64_t instant = zone_first_instant(zone, day * SECONDS_PER_DAY + minute * 60L);
            if (instant > after)
                return instant * NANOS_PER_SECOND;
        }
    }
    return INT64_MAX;
}

static int count_words(const char *text)
{
    int count = 0;
    for (; *text; text += strspn(text, " \t"), count++)
        text += strcspn(text, " \t");
    return count;
}

int timetable_read(const char *text, struct timetable *out, struct error *err)
{
    struct timetable read = {.kind = TIMETABLE_CRON, .takes_either_day = true};
    if (!strcasecmp(text, "change"))
        read.kind = TIMETABLE_CHANGE;
    else if (duration_read(text, &read.interval) && read.interval >= NANOS_PER_SECOND)
        read.kind = TIMETABLE_INTERVAL;
    else if (count_words(text) != CRON_FIELDS)
        return error_set(err, EINVAL,
                         "expected cron's five fields such as 0 2 * * *, a time from 1s such as "
                         "15m, or change; not \"%s\"",
                         excerpt_of(text_of(text)).text);
    for (enum cron_field field = 0; read.kind == TIMETABLE_CRON && field < CRON_FIELDS; field++) {
        read.takes_either_day &= *text != '*' || (field != CRON_DAY && field != CRON_WEEKDAY);
        if (read_field(&text, field, &read.fields[field], err) < 0)
            return error_status(err);
    }
    read.fields[CRON_WEEKDAY] |= matches(&read, CRON_WEEKDAY, 7);
    if (read.kind == TIMETABLE_CRON && timetable_next(&read, NULL, 0) == INT64_MAX)
        return error_set(err, EINVAL, "no month of the schedule has that day");
    *out = read;
    return 0;
}
