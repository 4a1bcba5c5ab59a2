#include "engine/values/key.h"

#include "engine/base/utf8.h"
#include "engine/values/number.h"
#include "engine/values/order.h"
#include "engine/values/timestamp.h"

#include <math.h>

static struct value characters(struct text text)
{
    return value_of_bytes(VALUE_TEXT, text, 0);
}

static struct value of_truth(bool truth)
{
    static const char words[2][8 + SLACK_BYTES] = {"false", "true"};
    return characters(text_of(words[truth]));
}

struct value key_shortest(struct value key, struct arena *arena)
{
    struct exact exact;
    key = number_shortest(key);
    return key.type == VALUE_WIDE && exact_of(key, &exact) ? exact_value(exact, arena) : key;
}

/* The decimal that it prints as, if that is within the limit. */
static struct value of_double(struct value number, struct arena *arena)
{
    if (!isfinite(number.real) || number.real == 0)
        return isnan(number.real) ? value_missing() : number.real ? number : value_integer(0);
    if (fabs(number.real) >= 1e38)
        return number;
    struct exact exact = exact_of_double(number.real);
    return exact_fits(exact) ? exact_value(exact, arena) : number;
}

/* The key of text that measure_read() has read. */
static struct value key_of_read(struct value text, struct value read, struct arena *arena)
{
    if (value_is_time(read))
        return value_time(read.seconds, read.nanos);
    if (read.type == VALUE_CLOCK)
        return value_clock(read.units);
    if (read.type == VALUE_DOUBLE || number_has_leading_zero(utf8_trim(value_bytes(text))))
        return characters(value_bytes(text));
    struct value shortest = key_shortest(read, arena);
    bool is_whole =
        shortest.type == VALUE_WIDE ? !memchr(shortest.data, '.', shortest.size) : !shortest.scale;
    return is_whole ? shortest : read;
}

/* False for some text that is. */
ALWAYS_INLINE bool is_own_key(struct value text)
{
    return text.dialect & DIALECT_PLAIN || !text_may_be_measure(value_bytes(text)) ||
           text_is_identifier(value_bytes(text), text.dialect);
}

struct value key_of(struct value value, struct arena *arena)
{
    struct value read;
    bool truth;
    switch (value.type) {
    case VALUE_TEXT:
    case VALUE_STRING:
        if (is_own_key(value))
            return characters(value_bytes(value));
        if (measure_read(value_bytes(value), value.dialect, arena, &read) == READ_OK)
            return key_of_read(value, read, arena);
        return text_read_truth(value_bytes(value), &truth) ? of_truth(truth)
                                                           : characters(value_bytes(value));
    case VALUE_BOOL:
        return of_truth(value.units);
    case VALUE_DECIMAL:
    case VALUE_WIDE:
        return key_shortest(value, arena);
    case VALUE_DOUBLE:
        return of_double(value, arena);
    case VALUE_DATE:
    case VALUE_TIME:
    case VALUE_CLOCK:
        return key_of_read(value, value, arena);
    default:
        return value_has_bytes(value) ? characters(value_bytes(value)) : value_missing();
    }
}

/* Keys of equal value follow the order of their text, but the plain one's need not be written. */
enum { BEFORE_PLAIN = 1, PLAIN, AFTER_PLAIN };

char *key_put_simple(char *to, struct value value)
{
    to = order_key_put(to, value, false);
    *to++ = PLAIN;
    return to;
}

void key_append(struct buffer *out, struct value value, struct arena *scratch)
{
    if (value_is_text(value) && is_own_key(value)) {
        order_key_append(out, characters(value_bytes(value)), false);
        return;
    }
    struct value key = key_of(value, scratch), read = key;
    bool is_read = value_is_text(value) && key.type == VALUE_TEXT &&
                   text_may_be_measure(value_bytes(key)) &&
                   measure_read(value_bytes(key), value.dialect, scratch, &read) == READ_OK;
    order_key_append(out, is_read ? read : key, false);
    if (!is_read && (key.type == VALUE_TEXT || key.type == VALUE_MISSING))
        return;
    struct value_room rooms[2];
    struct value shortest = number_shortest(read);
    struct text own = is_read || shortest.tag != key.tag ? value_text(key, &rooms[0]) : text_of("");
    int order = own.size ? text_compare(own, value_text(shortest, &rooms[1])) : 0;
    buffer_append_byte(out, (char)(!own.size ? PLAIN : order < 0 ? BEFORE_PLAIN : AFTER_PLAIN));
    if (own.size)
        order_key_append(out, characters(own), false);
}
