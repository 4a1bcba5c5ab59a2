#include "engine/values/value.h"

#include "engine/base/buffer.h"
#include "engine/base/utf8.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"

#include <strings.h>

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
        buffer_printf(&valid, "%%%02X", (uint8_t)bytes.data[size]);
        bytes = (struct text){bytes.data + size + 1, bytes.size - size - 1};
    }
    buffer_append_text(&valid, bytes);
    arena->failed |= valid.failed;
    return value_copy(value_of_bytes(VALUE_TEXT, buffer_text(&valid), dialect), arena);
}

bool text_is_marker(struct text text)
{
    static const char *const markers[] = {"", "NA", "N/A", "#N/A", "null", "NaN", "-", "\\N"};
    text = utf8_trim(text);
    if (text.size > 4)
        return false;
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (strlen(markers[i]) == text.size && !strncasecmp(markers[i], text.data, text.size))
            return true;
    return false;
}

enum reading text_read(struct text text, unsigned dialect, struct arena *arena, struct value *out)
{
    enum reading reading = number_read(text, dialect, arena, out);
    return reading == READ_OTHER ? time_read(text, dialect, out) : reading;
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
    default:
        return "whose year has no century; spell out its format, as in time(x,\"%d%2F%m%2F%y\")";
    }
}
