#include "formats/files/avro/decode.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/nested.h"
#include "formats/files/avro/scalar.h"

const char WIRE_ENDED[] = "a value runs past its end";

static struct value checked(struct avro_decoder *decoder, struct value value)
{
    if (UNLIKELY(value.type == VALUE_FAILED) && !decoder->flaw)
        decoder->flaw = value.data;
    return value.type == VALUE_FAILED ? value_missing() : value;
}

ALWAYS_INLINE struct text take_string(struct avro_decoder *decoder)
{
    struct text text = wire_take_bytes(&decoder->wire);
    uint64_t high = load_prefix(text.data, text.size) |
                    load_prefix(text.data + 8, text.size - MIN(text.size, 8));
    if ((text.size > 16 || high & 0x8080808080808080) && utf8_valid_prefix(text) != text.size)
        decoder->flaw = decoder->flaw ? decoder->flaw : "text that is not UTF-8";
    return text;
}

/* One of a union's branches or an enum's symbols. */
ALWAYS_INLINE uint32_t take_place(struct wire *wire, const struct avro_node *node)
{
    uint64_t place = (uint64_t)wire_take_long(wire);
    if (UNLIKELY(place >= node->count))
        wire_fail(wire, "a value is of a type or a symbol that its schema lacks");
    return (uint32_t)place;
}

/* The type of the value that comes next: never a union. */
ALWAYS_INLINE const struct avro_node *take_type(struct avro_decoder *decoder,
                                                const struct avro_node *node)
{
    static const struct avro_node nothing = {.kind = AVRO_NULL, .is_empty = true};
    if (node->kind != AVRO_UNION)
        return node;
    uint32_t place = take_place(&decoder->wire, node);
    return decoder->wire.fault ? &nothing : avro_inner(&decoder->types, node, place);
}

/* The direct decoder of one scalar, which also checks it. */
ALWAYS_INLINE union scalar take_scalar(struct avro_decoder *decoder, const struct avro_node *node)
{
    struct wire *wire = &decoder->wire;
    union scalar out = {0};
    switch (node->kind) {
    case AVRO_STRING:
        return (union scalar){.bytes = take_string(decoder)};
    case AVRO_INT32:
    case AVRO_INT64:
        out.number = wire_take_long(wire);
        if (UNLIKELY(node->kind == AVRO_INT32 && out.number != (int32_t)out.number))
            wire_fail(wire, "an int passes 32 bits");
        return out;
    case AVRO_BOOLEAN:
        out.number = (uint8_t)*wire_take_fixed(wire, 1).data;
        if (UNLIKELY(out.number > 1))
            wire_fail(wire, "a boolean is neither 0 nor 1");
        return out;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        out.number =
            (int64_t)load_u64(wire_take_fixed(wire, node->kind == AVRO_FLOAT ? 4 : 8).data);
        return out;
    case AVRO_ENUM:
        return (union scalar){.number = take_place(wire, node)};
    default: /* null takes no bytes, as its size says */
        out.bytes =
            node->kind == AVRO_BYTES ? wire_take_bytes(wire) : wire_take_fixed(wire, node->size);
        if (out.bytes.size > LIMIT_RECORD_BYTES)
            wire_fail(wire, TOO_LONG_RECORD);
        return out;
    }
}

ALWAYS_INLINE struct value value_of(struct avro_decoder *decoder, const struct avro_node *node,
                                    union scalar scalar)
{
    switch (node->kind) {
    case AVRO_STRING:
        return value_of_bytes(VALUE_STRING, scalar.bytes, decoder->dialect);
    case AVRO_ENUM:
        return value_of_bytes(VALUE_STRING,
                              avro_member_name(&decoder->types, node, (uint32_t)scalar.number),
                              decoder->dialect);
    case AVRO_INT32:
    case AVRO_INT64:
        return node->logical
                   ? checked(decoder, avro_logical_of_long(node, scalar.number, decoder->arena))
                   : value_integer(scalar.number);
    case AVRO_DOUBLE:
        return value_double(scalar.real);
    case AVRO_FLOAT:
        return value_double(float_widen(scalar.narrow));
    case AVRO_BOOLEAN:
        return value_bool(scalar.number);
    case AVRO_NULL:
        return value_missing();
    default:
        return checked(decoder, avro_logical_of_bytes(node, scalar.bytes, decoder->arena));
    }
}

/* Passes a value. avro-c trusts the lengths, counts and depth that it meets, so this comes first.
 */
static void check(struct avro_decoder *decoder, const struct avro_node *node, uint32_t depth,
                  bool is_wanted)
{
    struct wire *wire = &decoder->wire;
    node = take_type(decoder, node);
    if (!avro_is_nested(node)) {
        take_scalar(decoder, node);
    } else if (depth + MAX(node->height, 1) > LIMIT_NESTING) {
        wire_fail(wire, TOO_DEEP);
    } else if (node->kind == AVRO_RECORD) {
        for (uint32_t place = 0; !node->is_empty && place < node->count && !wire->fault; place++)
            check(decoder, avro_inner(&decoder->types, node, place), depth + 1, is_wanted);
    } else {
        const struct avro_node *inner = avro_inner(&decoder->types, node, 0);
        bool takes_bytes = node->kind == AVRO_MAP || !inner->is_empty;
        for (uint64_t count; !wire->fault && (count = wire_take_count(wire));) {
            if (!takes_bytes && is_wanted && count > LIMIT_RECORD_BYTES / strlen("{},"))
                wire_fail(wire, TOO_LONG_RECORD);
            for (; takes_bytes && count && !wire->fault; count--) {
                if (node->kind == AVRO_MAP)
                    take_string(decoder);
                check(decoder, inner, depth + 1, is_wanted);
            }
        }
    }
}

static void append_json(struct avro_decoder *decoder, const struct avro_node *node,
                        avro_value_t value);

static void append_members(struct avro_decoder *decoder, const struct avro_node *node,
                           avro_value_t *value)
{
    const struct avro_types *types = &decoder->types;
    bool is_record = node->kind == AVRO_RECORD, is_array = node->kind == AVRO_ARRAY;
    size_t count = 0;
    avro_value_get_size(value, &count);
    buffer_append_byte(&decoder->json, is_array ? '[' : '{');
    for (uint32_t place = 0; place < count && !decoder->wire.fault; place++) {
        avro_value_t part = avro_generic_part(value, place);
        if (place)
            buffer_append_byte(&decoder->json, ',');
        if (is_record) {
            nested_append_string(&decoder->json, avro_member_name(types, node, place));
        } else if (!is_array) {
            avro_value_t key = avro_generic_part(&part, ENTRY_KEY);
            nested_append_string(&decoder->json, avro_generic_get(&key).bytes);
            part = avro_generic_part(&part, ENTRY_VALUE);
        }
        if (!is_array)
            buffer_append_byte(&decoder->json, ':');
        append_json(decoder, avro_inner(types, node, is_record ? place : 0), part);
    }
    buffer_append_byte(&decoder->json, is_array ? ']' : '}');
}

static void append_json(struct avro_decoder *decoder, const struct avro_node *node,
                        avro_value_t value)
{
    avro_value_t whole = value;
    int branch;
    if (node->kind == AVRO_UNION && !avro_value_get_discriminant(&whole, &branch) &&
        !avro_value_get_current_branch(&whole, &value))
        node = avro_inner(&decoder->types, node, (uint32_t)branch);
    if (decoder->json.size > LIMIT_RECORD_BYTES || decoder->json.failed) {
        wire_fail(&decoder->wire, TOO_LONG_RECORD);
    } else if (!avro_is_nested(node)) {
        struct arena before = *decoder->arena;
        nested_append_scalar(&decoder->json, value_of(decoder, node, avro_generic_get(&value)));
        arena_rewind(decoder->arena, &before);
    } else {
        append_members(decoder, node, &value);
    }
}

struct checked_value {
    struct avro_decoder *decoder;
    const struct avro_node *node;
    struct text bytes;
};

static int read_generic(void *context, avro_value_t *value)
{
    const struct checked_value *sound = context;
    if (avro_value_read(avro_reader_memory(sound->bytes.data, (int64_t)sound->bytes.size), value))
        return wire_fail(&sound->decoder->wire, "avro-c cannot decode a nested value");
    append_json(sound->decoder, sound->node, *value);
    return 0;
}

__attribute__((noinline)) static struct value
take_nested(struct avro_decoder *decoder, const struct avro_node *node, bool is_wanted)
{
    const char *start = decoder->wire.at;
    check(decoder, node, 0, is_wanted);
    if (!is_wanted || decoder->wire.fault)
        return value_missing();
    struct checked_value sound = {decoder, node, text_between(start, decoder->wire.at)};
    decoder->json.size = 0;
    int status = avro_generic_run(&decoder->generic, &decoder->types, node, read_generic, &sound);
    if (status == -E2BIG)
        wire_fail(&decoder->wire, TOO_LARGE_VALUE);
    decoder->arena->failed |= decoder->json.failed || status == -ENOMEM;
    return value_copy(
        value_of_bytes(VALUE_NESTED, buffer_text(&decoder->json), decoder->dialect | NESTED_TYPED),
        decoder->arena);
}

struct value avro_decode_value(struct avro_decoder *decoder, const struct avro_node *node,
                               bool is_wanted)
{
    node = take_type(decoder, node);
    if (avro_is_nested(node))
        return take_nested(decoder, node, is_wanted);
    union scalar scalar = take_scalar(decoder, node);
    return is_wanted && !decoder->wire.fault ? value_of(decoder, node, scalar) : value_missing();
}
