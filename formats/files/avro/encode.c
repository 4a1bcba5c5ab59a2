#include "formats/files/avro/encode.h"

#include "engine/base/limits.h"
#include "engine/values/nested.h"
#include "formats/files/avro/scalar.h"

#include <strings.h>

static bool put_value(struct avro_encoder *encoder, const struct avro_node *node,
                      struct value value, avro_value_t into);
static bool put_field(struct avro_encoder *encoder, const struct avro_member *field,
                      const struct value *value, avro_value_t into);

/* Names the member in which a misfit lay, unless a deeper one has been named. */
static bool blame(struct avro_encoder *encoder, struct text key)
{
    if (!encoder->misfit.key.data)
        encoder->misfit.key = key;
    return false;
}

static bool put_item(struct avro_encoder *encoder, const struct avro_node *node, struct text key,
                     struct value value, avro_value_t *into)
{
    avro_value_t item;
    avro_value_append(into, &item, NULL);
    if (node->kind == AVRO_MAP) {
        avro_value_t name = avro_generic_part(&item, ENTRY_KEY);
        avro_generic_set(&name, (union scalar){.bytes = key});
        item = avro_generic_part(&item, ENTRY_VALUE);
    }
    return put_value(encoder, avro_inner(&encoder->types, node, 0), value, item) ||
           blame(encoder, key);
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
                       struct nested_cursor *cursor, avro_value_t *into)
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
        if (!put_field(encoder, avro_member_at(types, node, place),
                       slots[place].is_given ? &slots[place].value : NULL,
                       avro_generic_part(into, place)))
            return blame(encoder, avro_member_name(types, node, place));
    }
    return slots != NULL;
}

static bool put_nested(struct avro_encoder *encoder, const struct avro_node *node,
                       struct value value, enum effort effort, avro_value_t *into)
{
    struct nested_cursor cursor;
    struct text key = {0};
    bool is_array = node->kind == AVRO_ARRAY, is_nested = value.type == VALUE_NESTED;
    if (!is_nested && effort != CONVERTED)
        return false;
    if (node->kind != AVRO_RECORD)
        avro_value_reset(into); /* of the items that a lesser effort left */
    /* XML shows an element that may repeat as a plain value wherever it happens to stand alone. */
    if (nested_open(value, &cursor) != NESTED_VALID || cursor.is_object == is_array)
        return is_array && effort == CONVERTED && put_item(encoder, node, key, value, into);
    /* It has been tried as it is, and its members were converted even then. */
    if (is_nested && effort == CONVERTED)
        return false;
    if (node->kind == AVRO_RECORD)
        return put_record(encoder, node, &cursor, into);
    for (struct value item; nested_next(&cursor, &encoder->arena, &key, &item);)
        if (!put_item(encoder, node, key, item, into))
            return false;
    return true;
}

static bool put_branch(struct avro_encoder *encoder, const struct avro_node *node,
                       struct value value, enum effort effort, avro_value_t *into)
{
    union scalar scalar = {0};
    if (!avro_is_nested(node)) {
        if (!avro_scalar_convert(&encoder->types, node, value, effort, &encoder->arena, &scalar))
            return false;
        avro_generic_set(into, scalar);
        return true;
    }
    /* Only a default that holds itself goes deeper than any value. */
    bool fits =
        ++encoder->depth <= 2 * LIMIT_NESTING && put_nested(encoder, node, value, effort, into);
    encoder->depth--;
    return fits;
}

static bool put_first_fit(struct avro_encoder *encoder, const struct avro_node *node,
                          struct value value, enum effort effort, avro_value_t into)
{
    bool is_union = node->kind == AVRO_UNION;
    for (uint32_t place = 0; place < (is_union ? node->count : 1); place++) {
        const struct avro_node *type = is_union ? avro_inner(&encoder->types, node, place) : node;
        avro_value_t branch = into;
        if ((value.type == VALUE_MISSING) != (type->kind == AVRO_NULL))
            continue;
        if (is_union)
            avro_value_set_branch(&into, (int)place, &branch);
        if (put_branch(encoder, type, value, effort, &branch))
            return true;
    }
    return false;
}

static bool put_somehow(struct avro_encoder *encoder, const struct avro_node *node,
                        struct value value, avro_value_t into)
{
    if (encoder->in_default)
        return put_first_fit(encoder, node, value, AS_DEFAULT, into);
    for (int effort = AS_IT_IS; effort <= (value.type == VALUE_NESTED ? CONVERTED : ROUNDED);
         effort++)
        if (put_first_fit(encoder, node, value, effort, into))
            return true;
    return value_is_text(value) && text_is_marker(value_bytes(value)) &&
           put_first_fit(encoder, node, value_missing(), AS_IT_IS, into);
}

static bool put_value(struct avro_encoder *encoder, const struct avro_node *node,
                      struct value value, avro_value_t into)
{
    struct avro_misfit earlier = encoder->misfit;
    if (put_somehow(encoder, node, value, into)) {
        encoder->misfit = earlier;
        return true;
    }
    if (!encoder->misfit.node)
        encoder->misfit = (struct avro_misfit){.node = node, .value = value};
    return false;
}

static bool put_field(struct avro_encoder *encoder, const struct avro_member *field,
                      const struct value *value, avro_value_t into)
{
    const struct avro_node *node = &encoder->types.nodes[field->node];
    struct value fallback = value_missing();
    if (!field->fallback || (value && value->type != VALUE_MISSING))
        return put_value(encoder, node, value ? *value : fallback, into);
    if (value && put_first_fit(encoder, node, *value, AS_IT_IS, into))
        return true;
    struct text json = text_of(encoder->types.strings + field->fallback);
    struct nested_cursor cursor;
    if (nested_open(value_of_bytes(VALUE_NESTED, json, DIALECT_POINT), &cursor) == NESTED_VALID)
        nested_next(&cursor, &encoder->arena, NULL, &fallback);
    bool was_in_default = encoder->in_default;
    encoder->in_default = true;
    bool fits = put_value(encoder, node, fallback, into);
    encoder->in_default = was_in_default;
    return fits;
}

struct encoding {
    struct avro_encoder *encoder;
    const struct avro_member *field;
    const struct value *value;
    struct arena *arena;
    struct text *out;
};

static int write_generic(void *context, avro_value_t *value)
{
    const struct encoding *self = context;
    size_t size;
    if (!put_field(self->encoder, self->field, self->value, *value) ||
        avro_value_sizeof(value, &size))
        return -EINVAL;
    char *room = arena_alloc(self->arena, size);
    *self->out = (struct text){room, size};
    return !room || avro_value_write(avro_writer_memory(room, (int64_t)size), value) ? -EINVAL : 0;
}

int avro_encode_field(struct avro_encoder *encoder, const struct avro_member *field,
                      const struct value *value, struct arena *arena, struct text *out)
{
    arena_reset(&encoder->arena);
    int status =
        avro_generic_run(&encoder->generic, &encoder->types, &encoder->types.nodes[field->node],
                         write_generic, &(struct encoding){encoder, field, value, arena, out});
    return encoder->arena.failed || arena->failed ? -ENOMEM : status;
}

int avro_encoder_explain(const struct avro_encoder *encoder, int status, const char *column,
                         struct error *err)
{
    const struct avro_misfit *misfit = &encoder->misfit;
    if (status == -E2BIG)
        return error_set(err, EINVAL, "in column \"%s\", " TOO_LARGE_VALUE,
                         excerpt_of(text_of(column)).text);
    if (status == -ENOMEM || !misfit->node)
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
