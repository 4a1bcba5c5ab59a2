#include "formats/files/avro/types.h"

#include "engine/base/key_table.h"
#include "engine/base/limits.h"
#include "formats/files/avro/parse.h"

struct table_head {
    uint32_t node_count, member_count;
};

struct compiler {
    struct buffer nodes, members, strings;
    struct key_table seen; /* the address of each of avro-c's named types */
    struct buffer named;   /* uint32_t: the node of each of those */
    struct error *err;
};

static const struct logical_type {
    const char *name;
    enum avro_logical logical;
    avro_type_t kind;
    uint32_t scale, size;
} LOGICAL_TYPES[] = {
    {"decimal", LOGICAL_DECIMAL, AVRO_BYTES, 0, 0},
    {"decimal", LOGICAL_DECIMAL, AVRO_FIXED, 0, 0},
    {"big-decimal", LOGICAL_BIG_DECIMAL, AVRO_BYTES, 0, 0},
    {"date", LOGICAL_DATE, AVRO_INT32, 0, 0},
    {"time-millis", LOGICAL_CLOCK, AVRO_INT32, 3, 0},
    {"time-micros", LOGICAL_CLOCK, AVRO_INT64, 6, 0},
    {"timestamp-millis", LOGICAL_TIMESTAMP, AVRO_INT64, 3, 0},
    {"timestamp-micros", LOGICAL_TIMESTAMP, AVRO_INT64, 6, 0},
    {"timestamp-nanos", LOGICAL_TIMESTAMP, AVRO_INT64, 9, 0},
    {"local-timestamp-millis", LOGICAL_TIMESTAMP, AVRO_INT64, 3, 0},
    {"local-timestamp-micros", LOGICAL_TIMESTAMP, AVRO_INT64, 6, 0},
    {"local-timestamp-nanos", LOGICAL_TIMESTAMP, AVRO_INT64, 9, 0},
    {"uuid", LOGICAL_UUID, AVRO_STRING, 0, 0},
    {"uuid", LOGICAL_UUID, AVRO_FIXED, 0, 16},
    {"duration", LOGICAL_DURATION, AVRO_FIXED, 0, 12},
};

/* As the specification asks, a logical type that is unknown or ill-formed is ignored. */
static void set_logical(struct avro_node *node, const json_t *json)
{
    const char *name = json_string_value(json_object_get(json, "logicalType"));
    for (size_t i = 0; name && i < COUNT_OF(LOGICAL_TYPES); i++) {
        const struct logical_type *known = &LOGICAL_TYPES[i];
        if (!strcmp(name, known->name) && node->kind == known->kind &&
            (!known->size || node->size == known->size)) {
            node->logical = known->logical;
            node->scale = known->scale;
        }
    }
    if (node->logical != LOGICAL_DECIMAL)
        return;
    json_int_t precision = json_integer_value(json_object_get(json, "precision"));
    json_int_t scale = json_integer_value(json_object_get(json, "scale"));
    if (precision < 1 || precision > INT32_MAX || scale < 0 || scale > precision) {
        node->logical = LOGICAL_NONE;
        return;
    }
    node->precision = (uint32_t)precision;
    node->scale = (uint32_t)scale;
}

static int invalid(struct compiler *compiler, const char *reason)
{
    return error_set(compiler->err, EINVAL, "the Avro schema is invalid: %s", reason);
}

static uint32_t add_string(struct compiler *compiler, struct text text)
{
    uint32_t offset = (uint32_t)compiler->strings.size;
    buffer_append_text(&compiler->strings, text);
    buffer_append_byte(&compiler->strings, '\0');
    return offset;
}

static void name_member(struct compiler *compiler, struct avro_member *member, const json_t *name)
{
    member->name_size = (uint32_t)json_string_length(name);
    member->name = add_string(compiler, (struct text){json_string_value(name), member->name_size});
}

static uint32_t add_default(struct compiler *compiler, json_t *value)
{
    return value ? add_string(compiler, text_of(json_dumps(json_pack("[O]", value), JSON_COMPACT)))
                 : 0;
}

static int compile(struct compiler *compiler, avro_schema_t parsed, const json_t *json);

static struct avro_node *node_at(const struct compiler *compiler, int place)
{
    return BUFFER_ITEMS(&compiler->nodes, struct avro_node) + place;
}

/* Returns the member's node. */
static int compile_member(struct compiler *compiler, avro_schema_t parsed, const json_t *json,
                          int place, struct avro_member *member)
{
    const json_t *field = json_array_get(json_object_get(json, "fields"), (size_t)place);
    switch (avro_typeof(parsed)) {
    case AVRO_RECORD:
        name_member(compiler, member, json_object_get(field, "name"));
        member->fallback = add_default(compiler, json_object_get(field, "default"));
        return compile(compiler, avro_schema_record_field_get_by_index(parsed, place),
                       json_object_get(field, "type"));
    case AVRO_ENUM:
        name_member(compiler, member,
                    json_array_get(json_object_get(json, "symbols"), (size_t)place));
        return 0;
    case AVRO_ARRAY:
        return compile(compiler, avro_schema_array_items(parsed), json_object_get(json, "items"));
    case AVRO_MAP:
        return compile(compiler, avro_schema_map_values(parsed), json_object_get(json, "values"));
    default:
        if (is_avro_union(avro_schema_union_branch(parsed, place)))
            return invalid(compiler, "a union holds another union");
        return compile(compiler, avro_schema_union_branch(parsed, place),
                       json_array_get(json, (size_t)place));
    }
}

static uint32_t count_members(avro_schema_t parsed)
{
    switch (avro_typeof(parsed)) {
    case AVRO_RECORD:
        return (uint32_t)avro_schema_record_size(parsed);
    case AVRO_ENUM:
        return (uint32_t)avro_schema_enum_number_of_symbols(parsed);
    case AVRO_UNION:
        return (uint32_t)avro_schema_union_size(parsed);
    default:
        return is_avro_array(parsed) || is_avro_map(parsed);
    }
}

/* A named type is known from its start, since it may hold itself. Returns its node. */
static int find_named(struct compiler *compiler, avro_schema_t named, uint32_t node_if_new)
{
    uintptr_t address[2] = {(uintptr_t)named};
    uint32_t id = key_table_add(&compiler->seen, (struct text){(char *)address, sizeof address});
    if (id == BUFFER_COUNT(&compiler->named, uint32_t))
        buffer_append(&compiler->named, &node_if_new, sizeof node_if_new);
    if (id == KEY_ABSENT || compiler->named.failed)
        return error_no_memory(compiler->err);
    return (int)BUFFER_ITEMS(&compiler->named, uint32_t)[id];
}

/* Returns the type's node. */
static int compile(struct compiler *compiler, avro_schema_t parsed, const json_t *json)
{
    int own = (int)BUFFER_COUNT(&compiler->nodes, struct avro_node);
    if (is_avro_link(parsed))
        parsed = avro_schema_link_target(parsed);
    int known = is_avro_named_type(parsed) ? find_named(compiler, parsed, (uint32_t)own) : own;
    if (known != own)
        return known;
    int64_t size = is_avro_fixed(parsed) ? avro_schema_fixed_size(parsed) : 0;
    if (size < 0 || size > LIMIT_RECORD_BYTES)
        return invalid(compiler, "the size of a fixed is not between 0 and 64 MiB");
    struct avro_node node = {.kind = avro_typeof(parsed),
                             .first = BUFFER_COUNT(&compiler->members, struct avro_member),
                             .count = count_members(parsed),
                             .size = (uint32_t)size};
    set_logical(&node, json);
    buffer_append(&compiler->nodes, &node, sizeof node);
    buffer_fill(&compiler->members, 0, node.count * sizeof(struct avro_member));
    if (compiler->nodes.failed || compiler->members.failed)
        return error_no_memory(compiler->err);
    bool is_empty =
        node.kind == AVRO_NULL || node.kind == AVRO_RECORD || (node.kind == AVRO_FIXED && !size);
    for (uint32_t place = 0; place < node.count; place++) {
        struct avro_member member = {0};
        int inner = compile_member(compiler, parsed, json, (int)place, &member);
        if (inner < 0)
            return inner;
        member.node = (uint32_t)inner;
        is_empty &= node_at(compiler, inner)->is_empty;
        BUFFER_ITEMS(&compiler->members, struct avro_member)[node.first + place] = member;
    }
    node_at(compiler, own)->is_empty = is_empty;
    return own;
}

static int compile_top(void *compiler, avro_schema_t parsed, const json_t *json)
{
    return compile(compiler, parsed, json);
}

int avro_types_compile(struct text text, enum avro_naming naming, struct buffer *out,
                       struct error *err)
{
    struct compiler compiler = {.err = err};
    add_string(&compiler, text_of(""));
    int status = avro_parse(text, naming, compile_top, &compiler, err);
    struct table_head head = {BUFFER_COUNT(&compiler.nodes, struct avro_node),
                              BUFFER_COUNT(&compiler.members, struct avro_member)};
    buffer_append(out, &head, sizeof head);
    struct buffer *parts[] = {&compiler.nodes, &compiler.members, &compiler.strings};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_text(out, buffer_text(parts[i]));
        out->failed |= parts[i]->failed;
        buffer_free(parts[i]);
    }
    key_table_free(&compiler.seen);
    buffer_free(&compiler.named);
    return status < 0 ? status : buffer_check(out, err);
}

struct avro_types avro_types_view(const char *table)
{
    const struct table_head *head = (const void *)table;
    const struct avro_node *nodes = (const void *)(head + 1);
    const struct avro_member *members = (const void *)(nodes + head->node_count);
    return (struct avro_types){nodes, members, (const char *)(members + head->member_count)};
}

static const char *node_name(const struct avro_node *node)
{
    static const char *const names[] = {
        [AVRO_STRING] = "string",   [AVRO_BYTES] = "bytes", [AVRO_INT32] = "int",
        [AVRO_INT64] = "long",      [AVRO_FLOAT] = "float", [AVRO_DOUBLE] = "double",
        [AVRO_BOOLEAN] = "boolean", [AVRO_NULL] = "null",   [AVRO_RECORD] = "record",
        [AVRO_ENUM] = "enum",       [AVRO_FIXED] = "fixed", [AVRO_MAP] = "map",
        [AVRO_ARRAY] = "array",     [AVRO_UNION] = ""};
    for (size_t i = 0; i < COUNT_OF(LOGICAL_TYPES); i++)
        if (node->logical == LOGICAL_TYPES[i].logical &&
            (node->logical == LOGICAL_DECIMAL || node->scale == LOGICAL_TYPES[i].scale))
            return LOGICAL_TYPES[i].name;
    return names[node->kind];
}

void avro_node_describe(const struct avro_types *types, const struct avro_node *node,
                        struct buffer *out)
{
    enum { MOST_SYMBOLS = 8 };
    buffer_printf(out, "%s", node_name(node));
    if (node->logical == LOGICAL_DECIMAL)
        buffer_printf(out, "(%u,%u)", node->precision, node->scale);
    else if (node->kind == AVRO_FIXED && !node->logical)
        buffer_printf(out, "(%u)", node->size);
    for (uint32_t place = 0; node->kind == AVRO_UNION && place < node->count; place++) {
        buffer_printf(out, "%s", place ? " or " : "");
        avro_node_describe(types, avro_inner(types, node, place), out);
    }
    if (node->kind != AVRO_ENUM)
        return;
    for (uint32_t place = 0; place < MIN(node->count, MOST_SYMBOLS); place++)
        buffer_printf(out, "%s%s", place ? "," : "(", avro_member_name(types, node, place).data);
    buffer_printf(out, "%s)", node->count > MOST_SYMBOLS ? ",..." : "");
}
