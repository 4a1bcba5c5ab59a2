/* The formats of time(x,format): one for strptime, or a unit. */
#pragma once

#include "engine/values/value.h"
#include "engine/values/zone.h"

/* NULL, or what is needed instead, to follow "expected ". `has_year`: read:year= gives one. */
const char *time_format_check(const char *format, bool has_year);
/* "s", "ms", "us" and "ns" count from 1970. "excel" is a spreadsheet's serial day. */
bool time_format_is_unit(const char *format);
/* True of a unit too. */
bool time_format_has_year(const char *format);
/* Whether it gives instants whatever the zone; and whether it has a time of day. */
bool time_format_has_zone(const char *format);
bool time_format_has_clock(const char *format);

/* Gives a VALUE_TIME. False if the number is no time in the years 0 to 9999. */
bool time_from_number(struct value number, const char *unit, struct value *out);
/* Gives a VALUE_TIME, READ_MARKER or READ_OTHER. `year` is for a format with none. */
enum reading time_read_formatted(struct text text, const char *format, int year,
                                 struct arena *arena, struct value *out);
/* The month as it is written, for a format with no year; 0 if the text does not fit. */
int time_formatted_month(struct text text, const char *format, struct arena *arena);

/* For format_time(): NULL, or what is needed instead. */
const char *time_format_check_printing(const char *format);
/* The seconds in the least of a second, a minute, an hour and a day that the format shows. */
int64_t time_format_resolution(const char *format);
/* A time within the period, as strftime() prints it. */
struct value time_print_formatted(int64_t seconds, const struct zone_period *period,
                                  const char *format, struct arena *arena);
