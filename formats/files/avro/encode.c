#include "formats/files/avro/encode.h"

#include "engine/base/limits.h"
#include "engine/values/nested.h"
#include "formats/files/avro/scalar.h"
#include "formats/files/avro/wire.h"

#include <strings.h>

static bool put_value(struct avro_encoder *encoder, const struct avro_node *node,
                      struct value value);

/* Names the member in which a misfit lay, unless a deeper one has been named. */
static bool blame(struct avro_encoder *encoder, struct text key)
{
    if (!encoder->misfit.key.data)
        encoder->misfit.key = key;
    return false;
}

/* The count comes before the items, in the one byte kept for it unless it needs more. */
static void end_items(struct buffer *out, size_t start, int64_t count)
{
    char spelled[VARINT_MAX_BYTES];
    size_t size = (size_t)(wire_put_long(spelled, count) - spelled);
    if (!buffer_reserve(out, size) || out->failed)
        return;
    if (size > 1)
        memmove(out->data + start + size, out->data + start + 1, out->size - start - 1);
    memcpy(out->data + start, spelled, size);
    out->size += size - 1;
    if (count)
        wire_append_long(out, 0);
}

static bool put_items(struct avro_encoder *encoder, const struct avro_node *node,
                      struct nested_cursor *cursor)
{
    const struct avro_node *inner = avro_inner(&encoder->types, node, 0);
    size_t start = encoder->out.size;
    int64_t count = 0;
    struct text key = {0};
    buffer_append_byte(&encoder->out, 0);
    for (struct value item; nested_next(cursor, &encoder->arena, &key, &item); count++) {
        if (cursor->is_object)
            wire_append_bytes(&encoder->out, key);
        if (!put_value(encoder, inner, item))
            return blame(encoder, key);
    }
    end_items(&encoder->out, start, count);
    return true;
}

/* Exactly, or else ignoring case; node->count if there is none. Keys mostly come in order. */
static uint32_t find_field(const struct avro_types *types, const struct avro_node *node,
                           struct text key, uint32_t likely)
{
    if (likely < node->count && text_equal(key, avro_member_name(types, node, likely)))
        return likely;
    uint32_t similar = node->count;
    for (uint32_t place = 0; place < node->count; place++) {
        struct text name = avro_member_name(types, node, place);
        if (text_equal(key, name))
            return place;
        if (name.size == key.size && !strncasecmp(name.data, key.data, key.size))
            similar = place;
    }
    return similar;
}

static bool put_record(struct avro_encoder *encoder, const struct avro_node *node,
                       struct nested_cursor *cursor)
{
    const struct avro_types *types = &encoder->types;
    struct slot {
        struct value value;
        bool is_given;
    } *slots = ARENA_NEW(&encoder->arena, struct slot, node->count + 1);
    struct text key;
    struct value item;
    for (uint32_t place = 0; slots && nested_next(cursor, &encoder->arena, &key, &item); place++) {
        place = find_field(types, node, key, place);
        if (place == node->count && item.type == VALUE_MISSING)
            continue;
        if (place == node->count || slots[place].is_given) {
            encoder->misfit = (struct avro_misfit){node, item, key, .has_no_field = true};
            return false;
        }
        slots[place] = (struct slot){item, true};
    }
    for (uint32_t place = 0; slots && place < node->count; place++) {
        const struct avro_member *field = avro_member_at(types, node, place);
        if (slots[place].is_given ? !avro_encode_field(encoder, field, slots[place].value)
                                  : !avro_encode_absent(encoder, field))
            return blame(encoder, avro_member_name(types, node, place));
    }
    return slots != NULL;
}

/* XML shows an element that may repeat as a plain value wherever it happens to stand alone. */
static bool put_alone(struct avro_encoder *encoder, const struct avro_node *array,
                      struct value value)
{
    wire_append_long(&encoder->out, 1);
    bool fits = put_value(encoder, avro_inner(&encoder->types, array, 0), value);
    wire_append_long(&encoder->out, 0);
    return fits;
}

static bool put_nested(struct avro_encoder *encoder, const struct avro_node *node,
                       struct value value, enum avro_effort effort)
{
    struct nested_cursor cursor;
    bool is_array = node->kind == AVRO_ARRAY, is_nested = value.type == VALUE_NESTED;
    if (value.type == VALUE_MISSING || (!is_nested && effort != CONVERTED))
        return false;
    if (nested_open(value, &cursor) != NESTED_VALID || cursor.is_object == is_array)
        return is_array && effort == CONVERTED && put_alone(encoder, node, value);
    /* It has been tried as it is, and its members were converted even then. */
    if (is_nested && effort == CONVERTED)
        return false;
    return node->kind == AVRO_RECORD ? put_record(encoder, node, &cursor)
                                     : put_items(encoder, node, &cursor);
}

static bool put_branch(struct avro_encoder *encoder, const struct avro_node *node,
                       struct value value, enum avro_effort effort)
{
    if (node->kind != AVRO_RECORD && node->kind != AVRO_ARRAY && node->kind != AVRO_MAP)
        return avro_put_scalar(&encoder->types, node, value, effort, &encoder->out,
                               &encoder->arena);
    /* Only a default that holds itself goes deeper than any value. */
    bool fits = ++encoder->depth <= 2 * LIMIT_NESTING && put_nested(encoder, node, value, effort);
    encoder->depth--;
    return fits;
}

static bool put_first_fit(struct avro_encoder *encoder, const struct avro_node *node,
                          struct value value, enum avro_effort effort)
{
    bool is_union = node->kind == AVRO_UNION;
    size_t start = encoder->out.size;
    for (uint32_t place = 0; place < (is_union ? node->count : 1); place++) {
        if (is_union)
            wire_append_long(&encoder->out, place);
        if (put_branch(encoder, is_union ? avro_inner(&encoder->types, node, place) : node, value,
                       effort))
            return true;
        encoder->out.size = start;
    }
    return false;
}

static bool put_somehow(struct avro_encoder *encoder, const struct avro_node *node,
                        struct value value)
{
    if (encoder->in_default)
        return put_first_fit(encoder, node, value, AS_DEFAULT);
    for (int effort = AS_IT_IS; effort <= (value.type == VALUE_NESTED ? CONVERTED : ROUNDED);
         effort++)
        if (put_first_fit(encoder, node, value, effort))
            return true;
    return value_is_text(value) && text_is_marker(value_bytes(value)) &&
           put_first_fit(encoder, node, value_missing(), AS_IT_IS);
}

static bool put_value(struct avro_encoder *encoder, const struct avro_node *node,
                      struct value value)
{
    struct avro_misfit earlier = encoder->misfit;
    if (put_somehow(encoder, node, value)) {
        encoder->misfit = earlier;
        return true;
    }
    if (!encoder->misfit.node)
        encoder->misfit = (struct avro_misfit){.node = node, .value = value};
    return false;
}

bool avro_encode_absent(struct avro_encoder *encoder, const struct avro_member *field)
{
    const struct avro_node *node = &encoder->types.nodes[field->node];
    if (!field->fallback)
        return put_value(encoder, node, value_missing());
    struct text json = text_of(encoder->types.strings + field->fallback);
    struct nested_cursor cursor;
    struct value fallback = value_missing();
    if (nested_open(value_of_bytes(VALUE_NESTED, json, DIALECT_POINT), &cursor) == NESTED_VALID)
        nested_next(&cursor, &encoder->arena, NULL, &fallback);
    bool was_in_default = encoder->in_default;
    encoder->in_default = true;
    bool fits = put_value(encoder, node, fallback);
    encoder->in_default = was_in_default;
    return fits;
}

bool avro_encode_field(struct avro_encoder *encoder, const struct avro_member *field,
                       struct value value)
{
    const struct avro_node *node = &encoder->types.nodes[field->node];
    if (value.type != VALUE_MISSING)
        return put_value(encoder, node, value);
    return put_first_fit(encoder, node, value, AS_IT_IS) || avro_encode_absent(encoder, field);
}

int avro_encoder_explain(const struct avro_encoder *encoder, const char *column, struct error *err)
{
    const struct avro_misfit *misfit = &encoder->misfit;
    if (encoder->out.failed || encoder->arena.failed || !misfit->node)
        return error_no_memory(err);
    SCOPED_BUFFER message = {0};
    struct value_room room;
    buffer_printf(&message, "column \"%s\" ", excerpt_of(text_of(column)).text);
    if (misfit->value.type == VALUE_MISSING)
        buffer_printf(&message, "has a missing value");
    else
        buffer_printf(&message, "holds \"%s\"", excerpt_of(value_text(misfit->value, &room)).text);
    if (misfit->key.data)
        buffer_printf(&message, " under \"%s\"", excerpt_of(misfit->key).text);
    if (misfit->has_no_field) {
        buffer_printf(&message, ", for which the schema's record has no field");
    } else {
        buffer_printf(&message, ", which does not fit the schema's type, ");
        avro_node_describe(&encoder->types, misfit->node, &message);
    }
    return message.failed ? error_no_memory(err) : error_set(err, EINVAL, "%s", message.data);
}
