#include "engine/values/zone.h"

#include <stdlib.h>

/* No zone is this far from UTC. */
enum { MOST_OFFSET = 2 * SECONDS_PER_DAY };

static int64_t day_of_change(const struct zone_change *change, int year)
{
    int64_t first = day_of_date((struct civil_date){year, MAX(change->month, 1), 1});
    if (change->form == 'J')
        return first + change->day - 1 +
               (change->day >= 60 && date_is_valid((struct civil_date){year, 2, 29}));
    if (!change->form)
        return first + change->day;
    int64_t day = first + (change->day - day_of_week(first) + 7) % 7 + (change->week - 1) * 7;
    return date_of_day(day).month == change->month ? day : day - 7;
}

static struct zone_period period_by_rule(const struct zone *zone, int64_t seconds)
{
    struct zone_period period = zone->standard;
    int64_t begin = INT64_MIN, end = INT64_MAX;
    int own_year = date_of_day(floor_divide(seconds, SECONDS_PER_DAY)).year;
    for (int year = own_year - 1; year <= own_year + 1; year++) {
        for (int is_summer = 1; is_summer >= 0; is_summer--) {
            const struct zone_change *change = is_summer ? &zone->to_summer : &zone->to_standard;
            int64_t at = day_of_change(change, year) * SECONDS_PER_DAY + change->local_seconds -
                         (is_summer ? zone->standard : zone->summer).offset;
            if (at > seconds) {
                end = MIN(end, at);
            } else if (at >= begin) {
                begin = at;
                period = is_summer ? zone->summer : zone->standard;
            }
        }
    }
    period.begin = MAX(begin, zone->periods[zone->period_count - 1].begin);
    period.end = end;
    return period;
}

struct zone_period zone_period_at(const struct zone *zone, int64_t seconds)
{
    if (!zone)
        return (struct zone_period){INT64_MIN, INT64_MAX, 0, "UTC"};
    const struct zone_period *period = zone->periods;
    for (uint32_t left = zone->period_count; left > 1; left -= left / 2)
        period += period[left / 2].begin <= seconds ? left / 2 : 0;
    return period->end == INT64_MAX && zone->summer.abbreviation ? period_by_rule(zone, seconds)
                                                                 : *period;
}

int64_t zone_first_instant(const struct zone *zone, int64_t local_seconds)
{
    struct zone_period period = zone_period_at(zone, local_seconds - MOST_OFFSET);
    while (local_seconds - period.offset >= period.end)
        period = zone_period_at(zone, period.end);
    return MAX(local_seconds - period.offset, period.begin);
}

struct value zone_start_of_date(const struct zone *zone, struct value value)
{
    return value.type == VALUE_DATE ? value_time(zone_first_instant(zone, value.seconds), 0)
                                    : value;
}

struct value zone_read_local(const struct zone *zone, struct value time, struct arena *arena)
{
    int64_t instant = zone_first_instant(zone, time.seconds);
    bool exists = instant + zone_period_at(zone, instant).offset == time.seconds;
    if (!zone || (exists && time_in_range(instant)))
        return value_time(instant, time.nanos);
    struct value_room room;
    struct text text = value_text(time, &room);
    const char *reason = arena_printf(
        arena, "there is no %.*s in %s, %s", (int)text.size - 1, text.data, zone->name,
        exists ? "as times lie in the years 0 to 9999" : "where the clocks were put forward");
    return reason ? value_of_bytes(VALUE_FAILED, text_of(reason), 0) : value_missing();
}

static char *put_pair(char *to, char before, int number)
{
    *to++ = before;
    *to++ = (char)('0' + number / 10);
    *to++ = (char)('0' + number % 10);
    return to;
}

struct value zone_print(const struct zone *zone, struct value value, struct arena *arena)
{
    if (!zone || value.type != VALUE_TIME)
        return value;
    int32_t offset = zone_period_at(zone, value.seconds).offset, size = abs(offset);
    char *text =
        time_in_range(value.seconds + offset) ? arena_alloc(arena, VALUE_FORMAT_BYTES) : NULL;
    if (!text)
        return value;
    char *to = time_format(text, value_time(value.seconds + offset, value.nanos)) - 1;
    to = put_pair(put_pair(to, offset < 0 ? '-' : '+', size / 3600), ':', size / 60 % 60);
    to = size % 60 ? put_pair(to, ':', size % 60) : to;
    return value_of_bytes(VALUE_TEXT, text_between(text, to), DIALECT_POINT);
}
