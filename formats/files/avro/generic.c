#include "formats/files/avro/generic.h"

#include "engine/base/alloc_guard.h"
#include "engine/base/libraries.h"

enum { MOST_BYTES = 1 << 30 };

/* avro-c runs only in a guard, which frees all at its end. */
static void *resize(void *unused, void *old, size_t old_size, size_t size)
{
    return old && !size ? NULL : alloc_guard_resize(old, old_size, size);
}

static void hook_avro(void)
{
    alloc_guard_hook_jansson();
    avro_set_allocator(resize, NULL);
}
LIBRARY_SET_UP(avro_set_allocator, hook_avro)

/* A record is held through a link, so that it may hold itself, and takes memory only if used. */
static avro_schema_t make_schema(const struct avro_types *types, const struct avro_node *node,
                                 avro_schema_t *made)
{
    static avro_schema_t (*const primitives[])(void) = {
        [AVRO_STRING] = avro_schema_string,   [AVRO_BYTES] = avro_schema_bytes,
        [AVRO_INT32] = avro_schema_int,       [AVRO_INT64] = avro_schema_long,
        [AVRO_FLOAT] = avro_schema_float,     [AVRO_DOUBLE] = avro_schema_double,
        [AVRO_BOOLEAN] = avro_schema_boolean, [AVRO_NULL] = avro_schema_null,
        [AVRO_ENUM] = avro_schema_int};
    avro_schema_t *own = &made[node - types->nodes];
    if (*own)
        return node->kind == AVRO_RECORD ? avro_schema_link(*own) : *own;
    if (node->kind == AVRO_FIXED) /* avro-c fails on an array whose items take no memory */
        return *own = node->size ? avro_schema_fixed("f", node->size) : avro_schema_null();
    if (node->kind == AVRO_UNION) {
        *own = avro_schema_union();
        for (uint32_t place = 0; place < node->count; place++)
            avro_schema_union_append(*own,
                                     make_schema(types, avro_inner(types, node, place), made));
        return *own;
    }
    if (!avro_is_nested(node))
        return *own = primitives[node->kind]();
    avro_schema_t item = make_schema(types, avro_inner(types, node, 0), made);
    if (node->kind == AVRO_ARRAY)
        return *own = avro_schema_array(item);
    avro_schema_t entry = avro_schema_record("entry", NULL);
    avro_schema_record_field_append(entry, "key", avro_schema_string());
    avro_schema_record_field_append(entry, "value", item);
    return *own = avro_schema_array(entry);
}

struct run {
    struct avro_generic *generic;
    const struct avro_types *types;
    const struct avro_node *node;
    int (*use)(void *context, avro_value_t *value);
    void *context;
};

static int make_class(void *context)
{
    const struct run *run = context;
    const struct avro_types *types = run->types;
    avro_schema_t *made = avro_calloc(types->count, sizeof(avro_schema_t));
    avro_schema_t any = avro_schema_union();
    for (uint32_t i = 0; i < types->count; i++)
        made[i] = types->nodes[i].kind == AVRO_RECORD ? avro_schema_record("r", NULL) : NULL;
    for (uint32_t i = 0; i < types->count; i++) {
        const struct avro_node *node = &types->nodes[i];
        make_schema(types, node, made);
        for (uint32_t place = 0; node->kind == AVRO_RECORD && place < node->count; place++)
            avro_schema_record_field_append(
                made[i], "f", make_schema(types, avro_inner(types, node, place), made));
        avro_schema_union_append(any, made[i]);
    }
    run->generic->any_node = avro_generic_class_from_schema(any);
    return 0;
}

static int use_value(void *context)
{
    const struct run *run = context;
    avro_value_t any, value;
    avro_generic_value_new(run->generic->any_node, &any);
    avro_value_set_branch(&any, (int)(run->node - run->types->nodes), &value);
    return run->use(run->context, &value);
}

int avro_generic_run(struct avro_generic *generic, const struct avro_types *types,
                     const struct avro_node *node, int (*use)(void *context, avro_value_t *value),
                     void *context)
{
    struct run run = {generic, types, node, use, context};
    struct arena *arena = &generic->arena;
    int status = generic->any_node ? 0 : alloc_guard_run_in(arena, MOST_BYTES, make_class, &run);
    struct arena before = *arena;
    if (status == 0)
        status = alloc_guard_run_in(arena, MOST_BYTES, use_value, &run);
    arena_rewind(arena, &before);
    return status;
}

/* avro-c counts a NUL at the end of a string. */
union scalar avro_generic_get(avro_value_t *value)
{
    union scalar out = {.bytes = {NULL, 0}};
    const void **data = (const void **)&out.bytes.data;
    avro_type_t kind = avro_value_get_type(value);
    int small;
    if ((kind == AVRO_BOOLEAN && !avro_value_get_boolean(value, &small)) ||
        (kind == AVRO_INT32 && !avro_value_get_int(value, &small)))
        out.number = small;
    else if (kind == AVRO_INT64)
        avro_value_get_long(value, &out.number);
    else if (kind == AVRO_FLOAT)
        avro_value_get_float(value, &out.narrow);
    else if (kind == AVRO_DOUBLE)
        avro_value_get_double(value, &out.real);
    else if (kind == AVRO_STRING)
        avro_value_get_string(value, &out.bytes.data, &out.bytes.size);
    else if (kind == AVRO_BYTES)
        avro_value_get_bytes(value, data, &out.bytes.size);
    else if (kind == AVRO_FIXED)
        avro_value_get_fixed(value, data, &out.bytes.size);
    out.bytes.size -= kind == AVRO_STRING;
    return out;
}

void avro_generic_set(avro_value_t *value, union scalar scalar)
{
    avro_type_t kind = avro_value_get_type(value);
    if (kind == AVRO_BOOLEAN)
        avro_value_set_boolean(value, (int)scalar.number);
    else if (kind == AVRO_INT32)
        avro_value_set_int(value, (int32_t)scalar.number);
    else if (kind == AVRO_INT64)
        avro_value_set_long(value, scalar.number);
    else if (kind == AVRO_FLOAT)
        avro_value_set_float(value, scalar.narrow);
    else if (kind == AVRO_DOUBLE)
        avro_value_set_double(value, scalar.real);
    else if (kind == AVRO_STRING)
        avro_value_set_string_len(value, scalar.bytes.data, scalar.bytes.size + 1);
    else if (kind == AVRO_BYTES)
        avro_value_set_bytes(value, (void *)scalar.bytes.data, scalar.bytes.size);
    else if (kind == AVRO_FIXED)
        avro_value_set_fixed(value, (void *)scalar.bytes.data, scalar.bytes.size);
}
