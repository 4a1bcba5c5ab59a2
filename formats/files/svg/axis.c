#include "formats/files/svg/axis.h"

#include "engine/values/timestamp.h"
#include "formats/files/svg/ink.h"

#include <math.h>
#include <stdio.h>

enum { MINUTE = 60, HOUR = 3600, DAY = SECONDS_PER_DAY, MONTH = 2629746, LAST_YEAR = 9999 };

void extent_add(struct extent *range, double number)
{
    extent_join(range, (struct extent){number, number, true, number != floor(number)});
}

void extent_join(struct extent *range, struct extent other)
{
    if (!other.is_set)
        return;
    range->low = range->is_set ? MIN(range->low, other.low) : other.low;
    range->high = range->is_set ? MAX(range->high, other.high) : other.high;
    range->has_fractions |= other.has_fractions;
    range->is_set = true;
}

void number_label(char label[NUMBER_LABEL_BYTES], long double number, int decimals)
{
    long double size = fabsl(number);
    if (size == 0 || size >= 1e15L || size < 1e-6L || decimals > 20) {
        int digits = size == 0 ? 1 : (int)floorl(log10l(size) + 1e-9L) + 1 + decimals;
        snprintf(label, NUMBER_LABEL_BYTES, "%.*Lg", MAX(1, MIN(digits, 17)), size ? number : 0);
        return;
    }
    char plain[NUMBER_LABEL_BYTES];
    snprintf(plain, sizeof plain, "%.*Lf", MAX(decimals, 0), size);
    size_t whole = strcspn(plain, ".");
    if (number < 0)
        *label++ = '-';
    for (size_t at = 0; plain[at]; at++) {
        if (whole > 4 && at && at < whole && (whole - at) % 3 == 0)
            *label++ = ',';
        *label++ = plain[at];
    }
    *label = '\0';
}

/* The least of 1, 2, 5, 10, 20, ... and their like below 1 that is no less than `rough`. */
static long double round_step(long double rough)
{
    long double unit = powl(10, floorl(log10l(rough))), ratio = rough / unit - 1e-9L;
    return unit * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
}

void axis_of_numbers(struct axis *axis, struct extent range, int ticks)
{
    long double low = range.low, high = range.high, size = MAX(fabsl(low), fabsl(high));
    /* Ticks closer than a double's precision would all read the same. */
    if (high - low <= size * 1e-14L) {
        long double room = range.has_fractions || size >= 1e14L ? size / 10 : 1;
        low -= size ? room : 0;
        high += room;
    }
    long double step = round_step((high - low) / ticks);
    step = range.has_fractions ? step : MAX(step, 1);
    long double first = floorl(low / step + 1e-9L), last = ceill(high / step - 1e-9L);
    *axis = (struct axis){.low = first * step, .high = last * step};
    for (; axis->count < MOST_TICKS && first + axis->count <= last; axis->count++) {
        struct tick *tick = &axis->ticks[axis->count];
        tick->at = (first + axis->count) * step;
        number_label(tick->label, tick->at, -(int)floorl(log10l(step) + 1e-9L));
    }
}

double axis_widest_label(const struct axis *axis)
{
    double widest = 0;
    for (int i = 0; i < axis->count; i++)
        widest = fmax(widest, ink_width(text_of(axis->ticks[i].label)));
    return widest;
}

void axis_across(struct axis *axis, struct extent range, double width)
{
    int ticks = 10;
    do
        axis_of_numbers(axis, range, ticks);
    while ((axis_widest_label(axis) + 16) * (axis->count - 1) > width && --ticks > 1);
}

static void add_month_ticks(struct axis *axis, int months)
{
    struct civil_date start = date_of_day(floor_divide((int64_t)axis->low, DAY));
    for (int month = (start.year * 12 + start.month - 1) / months * months;
         axis->count < MOST_TICKS && month / 12 <= LAST_YEAR; month += months) {
        struct civil_date date = {month / 12, month % 12 + 1, 1};
        struct tick tick = {.at = (long double)day_of_date(date) * DAY};
        if (months < 12)
            snprintf(tick.label, sizeof tick.label, "%04d-%02d", date.year, date.month);
        else
            snprintf(tick.label, sizeof tick.label, "%04d", date.year);
        if (tick.at > axis->high)
            return;
        if (tick.at >= axis->low)
            axis->ticks[axis->count++] = tick;
    }
}

/* Within days, the date goes below the first tick of each. */
static void add_even_ticks(struct axis *axis, int64_t step)
{
    int64_t shown_day = INT64_MIN;
    for (int64_t at = -floor_divide(-(int64_t)ceill(axis->low), step) * step;
         at <= axis->high && axis->count < MOST_TICKS; at += step) {
        struct tick *tick = &axis->ticks[axis->count++];
        int64_t day = floor_divide(at, DAY);
        int second = (int)(at - day * DAY);
        tick->at = (long double)at;
        if (step < DAY) {
            snprintf(tick->label, sizeof tick->label, "%02d:%02d:%02d", second / HOUR,
                     second / MINUTE % 60, second % MINUTE);
            tick->label[step < MINUTE ? 8 : 5] = '\0';
        }
        if (day != shown_day)
            *time_format(step < DAY ? tick->below : tick->label, value_date(day)) = '\0';
        shown_day = day;
    }
}

static void add_time_ticks(struct axis *axis, struct extent seconds, int ticks)
{
    static const int steps[] = {
        1,          2,           5,           10,          15,      30,       MINUTE,   2 * MINUTE,
        5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR,    2 * HOUR, 3 * HOUR, 6 * HOUR,
        12 * HOUR,  DAY,         2 * DAY,     4 * DAY,     7 * DAY, 14 * DAY};
    *axis = (struct axis){.low = floor(seconds.low), .high = ceil(seconds.high)};
    bool spans_days = fmod(seconds.low, DAY) == 0 && fmod(seconds.high, DAY) == 0;
    long double rough = MAX((axis->high - axis->low) / ticks, spans_days ? DAY : 1);
    if (axis->low == axis->high) {
        axis->low -= 0.5L;
        axis->high += 0.5L;
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (steps[i] >= rough) {
            add_even_ticks(axis, steps[i]);
            return;
        }
    }
    long double months = rough / MONTH;
    add_month_ticks(axis, months <= 3   ? (int)ceill(months)
                          : months <= 6 ? 6
                                        : 12 * (int)round_step(MAX(months / 12, 1)));
}

/* The ticks are round on local clocks, and stand at the instants that those show them. */
void axis_of_times(struct axis *axis, struct extent seconds, const struct zone *zone, int ticks)
{
    int32_t first = zone_period_at(zone, (int64_t)seconds.low).offset,
            last = zone_period_at(zone, (int64_t)seconds.high).offset;
    /* Within the hour that clocks repeat, they may show an end that is before the start. */
    last = seconds.high + last <= seconds.low + first ? first : last;
    add_time_ticks(axis, (struct extent){.low = seconds.low + first, .high = seconds.high + last},
                   ticks);
    axis->low -= first;
    axis->high -= last;
    int kept = 0;
    for (int i = 0; i < axis->count; i++) {
        int64_t local = (int64_t)axis->ticks[i].at,
                instant = first == last && zone_period_at(zone, local - first).offset == first
                              ? local - first
                              : zone_first_instant(zone, local);
        if (instant + zone_period_at(zone, instant).offset != local || instant < axis->low ||
            instant > axis->high)
            continue;
        axis->ticks[kept] = axis->ticks[i];
        axis->ticks[kept++].at = (long double)instant;
    }
    axis->count = kept;
}
