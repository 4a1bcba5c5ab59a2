/*
 * Reads a zone's TZif file (RFC 8536). The C library knows only one zone for a whole process, and
 * queries that run side by side each have their own.
 */
#include "engine/base/files.h"
#include "engine/values/reader.h"
#include "engine/values/zone.h"

#include <fcntl.h>
#include <stdlib.h>
#include <xxhash.h>

enum { MOST_FILE_BYTES = 64 << 10, HEADER_BYTES = 44, TYPE_BYTES = 6, HOUR = 3600 };

/* The counts in a header, in their order. */
enum { UT_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, CHANGES, TYPES, LETTERS, COUNTS };

static bool take_header(struct text *file, size_t *counts)
{
    const char *header = text_take(file, HEADER_BYTES);
    if (!header || memcmp(header, "TZif", 4) != 0 || header[4] < '2')
        return false;
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = __builtin_bswap32(load_u32(header + 20 + 4 * i));
    return !counts[LEAP_SECONDS] && counts[TYPES];
}

static const char *take_body(struct text *file, const size_t *counts, size_t time_bytes)
{
    return text_take(file, counts[CHANGES] * (time_bytes + 1) + counts[TYPES] * TYPE_BYTES +
                               counts[LETTERS] + counts[UT_FLAGS] + counts[STANDARD_FLAGS]);
}

static bool read_periods(const char *times, const size_t *counts, struct zone_period *periods)
{
    const char *type_numbers = times + 8 * counts[CHANGES], *types = type_numbers + counts[CHANGES];
    for (size_t i = 0; i <= counts[CHANGES]; i++) {
        size_t number = i ? (uint8_t)type_numbers[i - 1] : 0;
        const char *type = types + number * TYPE_BYTES;
        if (number >= counts[TYPES] || (uint8_t)type[5] >= counts[LETTERS])
            return false;
        periods[i] = (struct zone_period){
            i ? periods[i - 1].end : INT64_MIN,
            i < counts[CHANGES] ? (int64_t)__builtin_bswap64(load_u64(times + 8 * i)) : INT64_MAX,
            (int32_t)__builtin_bswap32(load_u32(type)),
            types + counts[TYPES] * TYPE_BYTES + (uint8_t)type[5]};
        if (periods[i].end <= periods[i].begin || labs(periods[i].offset) > 26 * HOUR)
            return false;
    }
    return true;
}

/* [+-]h[:mm[:ss]], or else `usual`. */
static int32_t take_span(struct text_cursor *cursor, int32_t usual)
{
    int sign = !take(cursor, '+') && take(cursor, '-') ? -1 : 1, hours, minutes = 0, seconds = 0;
    if (!take_digits(cursor, 3, &hours))
        return usual;
    if (take(cursor, ':') && take_digits(cursor, 2, &minutes) && take(cursor, ':'))
        take_digits(cursor, 2, &seconds);
    return sign * (hours * HOUR + minutes * 60 + seconds);
}

/* A name, and hours west of UTC. */
static struct zone_period take_time(struct text_cursor *cursor, int32_t usual, struct arena *arena)
{
    bool is_quoted = take(cursor, '<');
    const char *begin = cursor->at;
    while (cursor_left(cursor) && (is_quoted ? *cursor->at != '>' : is_letter(*cursor->at)))
        cursor->at++;
    const char *name =
        cursor->at > begin ? arena_copy(arena, text_between(begin, cursor->at)) : NULL;
    take(cursor, '>');
    return (struct zone_period){.offset = -take_span(cursor, -usual), .abbreviation = name};
}

static bool take_change(struct text_cursor *cursor, struct zone_change *out)
{
    if (!take(cursor, ','))
        return false;
    out->form = (char)(take(cursor, 'M') ? 'M' : take(cursor, 'J') ? 'J' : 0);
    if (out->form == 'M' && !(take_digits(cursor, 2, &out->month) && take(cursor, '.') &&
                              take_digits(cursor, 1, &out->week) && take(cursor, '.')))
        return false;
    bool has_day = take_digits(cursor, 3, &out->day);
    out->local_seconds = take(cursor, '/') ? take_span(cursor, 0) : 2 * HOUR;
    return has_day && out->month <= 12;
}

static bool read_rule(struct text footer, struct zone *zone, struct arena *arena)
{
    struct text_cursor cursor = cursor_of(utf8_trim(footer));
    zone->standard = take_time(&cursor, 0, arena);
    zone->summer = take_time(&cursor, zone->standard.offset + HOUR, arena);
    return (!zone->summer.abbreviation ||
            (take_change(&cursor, &zone->to_summer) && take_change(&cursor, &zone->to_standard))) &&
           !cursor_left(&cursor);
}

static bool read_zone(struct text file, struct zone *zone, struct arena *arena)
{
    size_t counts[COUNTS];
    zone->digest = XXH3_64bits(file.data, file.size);
    if (!take_header(&file, counts) || !take_body(&file, counts, 4) || !take_header(&file, counts))
        return false;
    const char *body = take_body(&file, counts, 8);
    zone->period_count = (uint32_t)counts[CHANGES] + 1;
    struct zone_period *periods =
        body ? ARENA_NEW(arena, struct zone_period, zone->period_count) : NULL;
    zone->periods = periods;
    return periods && read_periods(body, counts, periods) && read_rule(file, zone, arena);
}

/* With no dot left in it, a name cannot lead out of the database's folder. */
static bool settle_name(char *name)
{
    bool is_sound = is_letter(*name);
    for (char *at = name; *at; at++) {
        *at = (char)(*at == '.' ? '/' : *at);
        is_sound &= is_letter(*at) || is_digit(*at) || is_one_of(*at, "/_+-");
    }
    return is_sound;
}

int zone_load(const char *given, struct arena *arena, const struct zone **out, struct error *err)
{
    *out = NULL;
    if (!strcasecmp(given, "UTC"))
        return 0;
    char *name = arena_copy(arena, text_of(given)), room[MOST_FILE_BYTES];
    struct zone *zone = ARENA_NEW(arena, struct zone, 1);
    const char *path =
        name && settle_name(name)
            ? arena_printf(arena, "%s/%s", getenv("TZDIR") ?: "/usr/share/zoneinfo", name)
            : NULL;
    SCOPED_FD fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t size = fd >= 0 ? file_read_at(fd, room, sizeof room, 0) : -1;
    if (path && size < 0 && errno != ENOENT && errno != EISDIR && errno != ENOTDIR &&
        errno != ENAMETOOLONG)
        return error_from_errno(err, "read", path);
    const char *bytes = size > 0 ? arena_copy(arena, (struct text){room, (size_t)size}) : NULL;
    bool is_read = bytes && zone && read_zone((struct text){bytes, (size_t)size}, zone, arena);
    if (arena->failed)
        return error_no_memory(err);
    if (!is_read)
        return error_set(err, EINVAL,
                         "no time zone \"%s\" in the system's tzdata; names are such as "
                         "Europe.Berlin, America.New_York and UTC",
                         excerpt_of(text_of(given)).text);
    zone->name = name;
    *out = zone;
    return 0;
}
