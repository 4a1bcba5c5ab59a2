#include "engine/values/value.h"

#include "engine/base/buffer.h"
#include "engine/base/percent.h"
#include "engine/base/utf8.h"
#include "engine/values/digits.h"
#include "engine/values/reader.h"
#include "engine/values/timestamp.h"

char *value_format(char *to, struct value value)
{
    switch (value.type) {
    case VALUE_BOOL:
        return stpcpy(to, value.units ? "true" : "false");
    case VALUE_DECIMAL:
        return decimal_format(to, value.units, value.scale);
    case VALUE_DOUBLE:
        return double_format(to, value.real);
    case VALUE_DATE:
    case VALUE_TIME:
        return time_format(to, value);
    case VALUE_CLOCK:
        return clock_format(to, value.units);
    default:
        return to;
    }
}

struct value value_copy(struct value value, struct arena *arena)
{
    if (!value_has_bytes(value))
        return value;
    value.data = arena_copy(arena, value_bytes(value));
    return value.data ? value : value_missing();
}

struct value value_as_text(struct value value, struct arena *arena)
{
    if (value_is_text(value) || value.type == VALUE_MISSING || value.type == VALUE_FAILED)
        return value;
    struct value_room room;
    return value_copy(value_of_bytes(VALUE_TEXT, value_text(value, &room), DIALECT_POINT), arena);
}

struct value value_of_any_bytes(struct text bytes, unsigned dialect, struct arena *arena)
{
    SCOPED_BUFFER valid = {0};
    for (size_t size; (size = utf8_valid_prefix(bytes)) < bytes.size;) {
        buffer_append(&valid, bytes.data, size);
        percent_append_byte(&valid, bytes.data[size]);
        bytes = (struct text){bytes.data + size + 1, bytes.size - size - 1};
    }
    buffer_append_text(&valid, bytes);
    arena->failed |= valid.failed;
    return value_copy(value_of_bytes(VALUE_TEXT, buffer_text(&valid), dialect), arena);
}

bool text_is_marker(struct text text)
{
    text = text_trimmed(text);
    switch (text.size) {
    case 0:
        return true;
    case 1:
        return text.data[0] == '-';
    case 2:
        return text_is_word(text, "na") || text_is_word(text, "\\n");
    case 3:
        return text_is_word(text, "n/a") || text_is_word(text, "nan");
    case 4:
        return text_is_word(text, "null") || text_is_word(text, "#n/a");
    default:
        return false;
    }
}

bool text_read_truth(struct text text, bool *out)
{
    text = text_trimmed(text);
    *out = text_is_word(text, "true");
    return *out || text_is_word(text, "false");
}

enum reading text_read(struct text text, unsigned dialect, struct arena *arena, struct value *out)
{
    enum reading reading = number_read(text, dialect, arena, out);
    return reading == READ_OTHER ? time_read(text, dialect, out) : reading;
}

#define LETTERS(a, b, c) ((a) | (b) << 8 | (c) << 16)
#define WORD(a, b, c) [MEASURE_WORD_SLOT(LETTERS(a, b, c))] = LETTERS(a, b, c)

/* A collision would not compile. */
const uint32_t MEASURE_WORDS[64] = {
    WORD('j', 'a', 'n'), WORD('f', 'e', 'b'), WORD('m', 'a', 'r'), WORD('a', 'p', 'r'),
    WORD('m', 'a', 'y'), WORD('j', 'u', 'n'), WORD('j', 'u', 'l'), WORD('a', 'u', 'g'),
    WORD('s', 'e', 'p'), WORD('o', 'c', 't'), WORD('n', 'o', 'v'), WORD('d', 'e', 'c'),
    WORD('m', 'o', 'n'), WORD('t', 'u', 'e'), WORD('w', 'e', 'd'), WORD('t', 'h', 'u'),
    WORD('f', 'r', 'i'), WORD('s', 'a', 't'), WORD('s', 'u', 'n'), WORD('i', 'n', 'f'),
    WORD('t', 'r', 'u'), WORD('f', 'a', 'l')};

enum reading measure_read(struct text text, unsigned dialect, struct arena *arena,
                          struct value *out)
{
    if (dialect & DIALECT_PLAIN)
        return READ_OTHER;
    if (!text.size || !text_may_be_measure(text))
        return text_is_marker(text) ? READ_MARKER : READ_OTHER;
    if (number_read_short(value_of_bytes(VALUE_TEXT, text, dialect), out))
        return READ_OK;
    /* What follows the first digits leaves one kind to try, or none. */
    text = text_trimmed(text);
    const char *end = text.data + text.size;
    const char *after = digits_skip(text.data, text.data + MIN(text.size, 9));
    if (after == text.data || after == end)
        return text_read(text, dialect, arena, out);
    if (*after == ':')
        return clock_read(text, out) ? READ_OK : READ_OTHER;
    if (*after == '-' || *after == '/')
        return after - text.data == 3 || after - text.data > 4 ? READ_OTHER
                                                               : time_read(text, dialect, out);
    if (is_letter(*after))
        return (*after | 0x20) == 'e' ? number_read(text, dialect, arena, out) : READ_OTHER;
    return text_is_identifier(text, dialect) ? READ_OTHER : text_read(text, dialect, arena, out);
}

const char *reading_advice(enum reading reading)
{
    switch (reading) {
    case READ_OPEN_MARK:
        return "whose mark may be decimal or for thousands; say read:decimal=point or "
               "read:decimal=comma";
    case READ_WRONG_MARK:
        return "which contradicts the file's decimal mark; read:decimal=point or "
               "read:decimal=comma sets the mark";
    case READ_OPEN_ORDER:
        return "whose day and month may be either way round; say read:dates=dmy or read:dates=mdy";
    case READ_WRONG_ORDER:
        return "which contradicts the file's order of day and month; read:dates=dmy or "
               "read:dates=mdy sets the order";
    case READ_NO_YEAR:
        return "which has no year; give the first row's, as in read:year=2026";
    default:
        return "whose year has no century; spell out its format, as in time(x,\"%d%2F%m%2F%y\")";
    }
}
