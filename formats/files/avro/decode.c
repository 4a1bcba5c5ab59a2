#include "formats/files/avro/decode.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/nested.h"
#include "formats/files/avro/logical.h"

#include <math.h>

const char WIRE_ENDED[] = "a value runs past its end";

static struct value flawed(struct avro_decoder *decoder, const char *flaw)
{
    if (!decoder->flaw)
        decoder->flaw = flaw;
    return value_missing();
}

static struct value checked(struct avro_decoder *decoder, struct value value)
{
    return UNLIKELY(value.type == VALUE_FAILED) ? flawed(decoder, value.data) : value;
}

ALWAYS_INLINE struct text take_string(struct avro_decoder *decoder)
{
    struct text text = wire_take_bytes(&decoder->wire);
    uint64_t high = load_prefix(text.data, text.size) |
                    load_prefix(text.data + 8, text.size - MIN(text.size, 8));
    if ((text.size > 16 || high & 0x8080808080808080) && utf8_valid_prefix(text) != text.size)
        flawed(decoder, "text that is not UTF-8");
    return text;
}

/* One of a union's branches or an enum's symbols. False after a fault. */
ALWAYS_INLINE bool take_place(struct wire *wire, const struct avro_node *node, uint32_t *out)
{
    uint64_t place = (uint64_t)wire_take_long(wire);
    *out = (uint32_t)place;
    return LIKELY(place < node->count) ||
           wire_fail(wire, "a value is of a type or a symbol that its schema lacks");
}

/* The type of the value that comes next: never a union. */
ALWAYS_INLINE const struct avro_node *take_type(struct avro_decoder *decoder,
                                                const struct avro_node *node)
{
    static const struct avro_node nothing = {.kind = AVRO_NULL, .is_empty = true};
    uint32_t place;
    if (node->kind != AVRO_UNION)
        return node;
    return take_place(&decoder->wire, node, &place) ? avro_inner(&decoder->types, node, place)
                                                    : &nothing;
}

static struct value take_binary(struct avro_decoder *decoder, const struct avro_node *node,
                                bool is_wanted)
{
    struct wire *wire = &decoder->wire;
    struct text bytes =
        node->kind == AVRO_FIXED ? wire_take_fixed(wire, node->size) : wire_take_bytes(wire);
    if (bytes.size > LIMIT_RECORD_BYTES)
        wire_fail(wire, TOO_LONG_RECORD);
    if (!is_wanted || wire->fault)
        return value_missing();
    return checked(decoder, avro_logical_of_bytes(node, bytes, decoder->arena));
}

static bool is_nested(const struct avro_node *node)
{
    return node->kind == AVRO_RECORD || node->kind == AVRO_ARRAY || node->kind == AVRO_MAP;
}

static struct value take_nested(struct avro_decoder *decoder, const struct avro_node *node,
                                bool is_wanted);

ALWAYS_INLINE struct value take_value(struct avro_decoder *decoder, const struct avro_node *node,
                                      bool is_wanted)
{
    struct wire *wire = &decoder->wire;
    switch (node->kind) {
    case AVRO_STRING:
        return value_of_bytes(VALUE_STRING, take_string(decoder), decoder->dialect);
    case AVRO_INT32:
    case AVRO_INT64: {
        int64_t number = wire_take_long(wire);
        if (UNLIKELY(node->kind == AVRO_INT32 && number != (int32_t)number))
            wire_fail(wire, "an int passes 32 bits");
        return node->logical && is_wanted
                   ? checked(decoder, avro_logical_of_long(node, number, decoder->arena))
                   : value_integer(number);
    }
    case AVRO_DOUBLE: {
        double real;
        memcpy(&real, wire_take_fixed(wire, sizeof real).data, sizeof real);
        return value_double(real);
    }
    case AVRO_FLOAT: {
        float real;
        memcpy(&real, wire_take_fixed(wire, sizeof real).data, sizeof real);
        return value_double(is_wanted ? avro_float_widen(real) : 0);
    }
    case AVRO_BOOLEAN: {
        uint8_t byte = (uint8_t)*wire_take_fixed(wire, 1).data;
        if (UNLIKELY(byte > 1))
            wire_fail(wire, "a boolean is neither 0 nor 1");
        return value_bool(byte);
    }
    case AVRO_ENUM: {
        uint32_t place;
        if (!take_place(wire, node, &place))
            return value_missing();
        return value_of_bytes(VALUE_STRING, avro_member_name(&decoder->types, node, place),
                              decoder->dialect);
    }
    case AVRO_BYTES:
    case AVRO_FIXED:
        return take_binary(decoder, node, is_wanted);
    case AVRO_NULL:
        return value_missing();
    default:
        return take_nested(decoder, node, is_wanted);
    }
}

/* A whole double gets a fraction, so that it is still one when the JSON is read. */
static void append_scalar(struct buffer *json, struct value value)
{
    struct value_room room;
    struct text text = value.type == VALUE_MISSING ? text_of("null") : value_text(value, &room);
    bool is_double = value.type == VALUE_DOUBLE;
    if (value_is_text(value) || value_is_time(value) || value.type == VALUE_BYTES ||
        (is_double && !isfinite(value.real))) {
        nested_append_string(json, text);
        return;
    }
    buffer_append_text(json, text);
    if (is_double && !memchr(text.data, '.', text.size) && !memchr(text.data, 'e', text.size))
        buffer_append(json, ".0", 2);
}

static void mark(struct buffer *json, char sign)
{
    if (json)
        buffer_append_byte(json, sign);
}

static void append_key(struct buffer *json, struct text key)
{
    if (json)
        nested_append_string(json, key);
    mark(json, ':');
}

static void walk(struct avro_decoder *decoder, const struct avro_node *node, int depth,
                 struct buffer *json);

static void walk_items(struct avro_decoder *decoder, const struct avro_node *node, int depth,
                       struct buffer *json)
{
    struct wire *wire = &decoder->wire;
    const struct avro_node *inner = avro_inner(&decoder->types, node, 0);
    bool is_map = node->kind == AVRO_MAP, is_first = true;
    for (uint64_t count; !wire->fault && (count = wire_take_count(wire));) {
        if (!json && !is_map && inner->is_empty)
            continue;
        for (; count && !wire->fault; count--, is_first = false) {
            if (!is_first)
                mark(json, ',');
            if (is_map)
                append_key(json, take_string(decoder));
            walk(decoder, inner, depth + 1, json);
        }
    }
}

/* Passes one value, and appends it to `json` unless that is NULL. */
static void walk(struct avro_decoder *decoder, const struct avro_node *node, int depth,
                 struct buffer *json)
{
    node = take_type(decoder, node);
    if (json && (json->size > LIMIT_RECORD_BYTES || json->failed)) {
        wire_fail(&decoder->wire, TOO_LONG_RECORD);
    } else if (!is_nested(node)) {
        struct arena before = *decoder->arena;
        struct value value = take_value(decoder, node, json != NULL);
        if (json)
            append_scalar(json, value);
        arena_rewind(decoder->arena, &before);
    } else if (depth == LIMIT_NESTING) {
        wire_fail(&decoder->wire, TOO_DEEP);
    } else if (node->kind != AVRO_RECORD) {
        mark(json, node->kind == AVRO_MAP ? '{' : '[');
        walk_items(decoder, node, depth, json);
        mark(json, node->kind == AVRO_MAP ? '}' : ']');
    } else if (json || !node->is_empty) {
        mark(json, '{');
        for (uint32_t place = 0; place < node->count && !decoder->wire.fault; place++) {
            if (place)
                mark(json, ',');
            append_key(json, avro_member_name(&decoder->types, node, place));
            walk(decoder, avro_inner(&decoder->types, node, place), depth + 1, json);
        }
        mark(json, '}');
    }
}

static struct value take_nested(struct avro_decoder *decoder, const struct avro_node *node,
                                bool is_wanted)
{
    decoder->json.size = 0;
    walk(decoder, node, 0, is_wanted ? &decoder->json : NULL);
    decoder->arena->failed |= decoder->json.failed;
    if (!is_wanted || decoder->wire.fault)
        return value_missing();
    return value_copy(
        value_of_bytes(VALUE_NESTED, buffer_text(&decoder->json), decoder->dialect | NESTED_TYPED),
        decoder->arena);
}

struct value avro_decode_value(struct avro_decoder *decoder, const struct avro_node *node,
                               bool is_wanted)
{
    return take_value(decoder, take_type(decoder, node), is_wanted);
}

uint32_t avro_decode_record(struct avro_decoder *decoder, const bool *wanted, struct value *cells)
{
    static const struct avro_member whole = {.node = 0};
    const struct avro_node *nodes = decoder->types.nodes;
    const struct avro_member *fields =
        nodes->kind == AVRO_RECORD ? decoder->types.members + nodes->first : &whole;
    uint32_t width = avro_column_count(&decoder->types), sound = 0;
    for (uint32_t column = 0; column < width; column++) {
        cells[column] = avro_decode_value(decoder, nodes + fields[column].node, wanted[column]);
        sound += !decoder->flaw;
    }
    return sound;
}
