#include "formats/files/avro/scalar.h"

#include "engine/base/utf8.h"
#include "engine/values/number.h"
#include "formats/files/avro/wire.h"

#include <unistr.h>

static struct value big_decimal(struct text bytes, struct arena *arena)
{
    struct wire wire = wire_of(bytes);
    struct text units = wire_take_bytes(&wire);
    int64_t scale = wire_take_long(&wire);
    if (wire.fault || wire_left(&wire) || scale < -MOST_DECIMAL_DIGITS || scale > INT32_MAX)
        return value_of_bytes(VALUE_FAILED, text_of("a big-decimal that is malformed"), 0);
    struct scalar_type type = {SCALAR_BYTES, LOGICAL_DECIMAL, .scale = (uint32_t)MAX(scale, 0)};
    struct value number = logical_of_bytes(&type, units, arena);
    if (scale >= 0 || !value_is_number(number))
        return number;
    struct value_room room;
    struct text digits = value_text(number, &room);
    const char *whole =
        arena_printf(arena, "%.*s%0*d", (int)digits.size, digits.data, (int)-scale, 0);
    if (!whole || number_read(text_of(whole), DIALECT_POINT, arena, &number) != READ_OK)
        return value_missing();
    return number;
}

struct value avro_logical_of_bytes(const struct avro_node *node, struct text bytes,
                                   struct arena *arena)
{
    struct scalar_type type = avro_scalar_type(node);
    return node->logical == LOGICAL_BIG_DECIMAL ? big_decimal(bytes, arena)
                                                : logical_of_bytes(&type, bytes, arena);
}

static bool to_big_decimal(struct value number, enum effort effort, struct arena *arena,
                           union scalar *out)
{
    number = effort != AS_IT_IS && value_is_text(number) ? scalar_read_text(number, arena) : number;
    struct scalar_type type = {SCALAR_BYTES, LOGICAL_DECIMAL, .precision = LIMIT_DIGITS,
                               .scale = number.type == VALUE_DECIMAL ? number.scale : 0};
    for (; !scalar_convert(&type, number, AS_IT_IS, arena, out); type.scale++)
        if (type.scale == LIMIT_DIGITS)
            return false;
    char *room = arena_alloc(arena, sizeof(int128) + 2 * VARINT_MAX_BYTES);
    if (room)
        out->bytes =
            text_between(room, wire_put_long(wire_put_bytes(room, out->bytes), type.scale));
    return room;
}

/* A default spells each byte as the character of that number. */
static bool to_default_bytes(const struct avro_node *node, struct text text, struct arena *arena,
                             struct text *out)
{
    size_t size = utf8_length(text);
    char *to = node->kind != AVRO_FIXED || size == node->size ? arena_alloc(arena, size) : NULL;
    *out = (struct text){to, size};
    for (size_t at = 0; to && at < text.size;) {
        ucs4_t character;
        at += (size_t)u8_mbtouc(&character, (const uint8_t *)text.data + at, text.size - at);
        if (character > UINT8_MAX)
            return false;
        *to++ = (char)character;
    }
    return to != NULL;
}

static bool to_symbol(const struct avro_types *types, const struct avro_node *node,
                      union scalar *out)
{
    struct text text = out->bytes;
    for (out->number = 0; out->number < node->count; out->number++)
        if (text_equal(text, avro_member_name(types, node, (uint32_t)out->number)))
            return true;
    return false;
}

bool avro_scalar_convert(const struct avro_types *types, const struct avro_node *node,
                         struct value value, enum effort effort, struct arena *arena,
                         union scalar *out)
{
    if (value.type == VALUE_MISSING || node->kind == AVRO_NULL)
        return value.type == VALUE_MISSING && node->kind == AVRO_NULL;
    struct scalar_type type = avro_scalar_type(node);
    /* A default spells a logical type by what lies under it. */
    type.logical = effort == AS_DEFAULT ? LOGICAL_NONE : type.logical;
    if (effort == AS_DEFAULT && type.kind >= SCALAR_BYTES && value_is_text(value))
        return to_default_bytes(node, value_bytes(value), arena, &out->bytes);
    if (type.logical == LOGICAL_BIG_DECIMAL)
        return to_big_decimal(value, effort, arena, out);
    return scalar_convert(&type, value, effort, arena, out) &&
           (node->kind != AVRO_ENUM || to_symbol(types, node, out));
}
