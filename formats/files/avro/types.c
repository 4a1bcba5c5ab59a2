#include "formats/files/avro/types.h"

#include "engine/base/alloc_guard.h"
#include "engine/base/key_table.h"
#include "engine/base/limits.h"
#include "engine/values/nested.h"

struct table_head {
    uint32_t node_count, member_count;
};

struct compiler {
    enum avro_naming naming;
    struct buffer text, nodes, members, strings;
    struct key_table names; /* the full name of each named type */
    struct buffer named;    /* uint32_t: the node of each of those */
    struct error *err;
};

static const char *const KINDS[] = {
    [AVRO_STRING] = "string",   [AVRO_BYTES] = "bytes", [AVRO_INT32] = "int",
    [AVRO_INT64] = "long",      [AVRO_FLOAT] = "float", [AVRO_DOUBLE] = "double",
    [AVRO_BOOLEAN] = "boolean", [AVRO_NULL] = "null",   [AVRO_RECORD] = "record",
    [AVRO_ENUM] = "enum",       [AVRO_FIXED] = "fixed", [AVRO_MAP] = "map",
    [AVRO_ARRAY] = "array",     [AVRO_UNION] = ""};

static const struct logical_type {
    const char *name;
    enum logical logical;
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

static int invalid(struct compiler *compiler, const char *reason, const json_t *json)
{
    const char *shown = json ? json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY) : "nothing";
    return error_set(compiler->err, EINVAL, "the Avro schema is invalid: %s: %s", reason,
                     excerpt_of(text_of(shown)).text);
}

bool avro_name_is_legal(struct text name)
{
    for (size_t at = 0; at < name.size; at++)
        if (!avro_is_name_character(name.data[at]))
            return false;
    return name.size && !is_digit(name.data[0]);
}

static uint32_t add_string(struct compiler *compiler, struct text text)
{
    uint32_t offset = (uint32_t)compiler->strings.size;
    buffer_append_text(&compiler->strings, text);
    buffer_append_byte(&compiler->strings, '\0');
    return offset;
}

static struct avro_node *node_at(const struct compiler *compiler, int place)
{
    return BUFFER_ITEMS(&compiler->nodes, struct avro_node) + place;
}

/* A namespace is kept with its final dot, and so is the start of a full name. */
static const char *full_name(const char *name, const char *space)
{
    const char *full =
        strchr(name, '.') ? name : json_string_value(json_sprintf("%s%s", space, name));
    return full + (*full == '.');
}

/* A named type is known from its start, since it may hold itself. Sets its members' namespace. */
static int define_name(struct compiler *compiler, const json_t *json, const char **space)
{
    const char *name = json_string_value(json_object_get(json, "name"));
    const char *given = json_string_value(json_object_get(json, "namespace"));
    if (!name)
        return invalid(compiler, "a type has no name", json);
    name = full_name(name, given ? json_string_value(json_sprintf("%s.", given)) : *space);
    const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;
    *space = json_string_value(json_stringn(name, (size_t)(last - name)));
    if (compiler->naming == NAMES_LEGAL && !avro_name_is_legal(text_of(last)))
        return invalid(compiler, "a name is not legal", json_string(name));
    uint32_t id = key_table_add(&compiler->names, text_of(name));
    if (id < BUFFER_COUNT(&compiler->named, uint32_t))
        return invalid(compiler, "two types have one name", json_string(name));
    uint32_t node = BUFFER_COUNT(&compiler->nodes, struct avro_node);
    buffer_append(&compiler->named, &node, sizeof node);
    return id == KEY_ABSENT || compiler->named.failed ? error_no_memory(compiler->err) : 0;
}

/* Returns its node. A bare name may also be that of a type with no namespace. */
static int find_named(struct compiler *compiler, const json_t *json, const char *space)
{
    const char *name = json_string_value(json);
    uint32_t id =
        name ? key_table_find(&compiler->names, text_of(full_name(name, space))) : KEY_ABSENT;
    if (name && id == KEY_ABSENT)
        id = key_table_find(&compiler->names, text_of(name));
    return id == KEY_ABSENT ? invalid(compiler, "a type is unknown", json)
                            : (int)BUFFER_ITEMS(&compiler->named, uint32_t)[id];
}

static int compile(struct compiler *compiler, const json_t *json, const char *space);

/* `json` is a field, a symbol or a type. Returns the member's node. */
static int compile_member(struct compiler *compiler, avro_type_t kind, const json_t *json,
                          const char *space, struct avro_member *member)
{
    if (kind == AVRO_UNION && json_is_array(json))
        return invalid(compiler, "a union holds another union", json);
    if (kind != AVRO_RECORD && kind != AVRO_ENUM)
        return compile(compiler, json, space);
    const json_t *named = kind == AVRO_ENUM ? json : json_object_get(json, "name");
    struct text name = {json_string_value(named), json_string_length(named)};
    if (!name.data ||
        (kind == AVRO_RECORD && compiler->naming == NAMES_LEGAL && !avro_name_is_legal(name)))
        return invalid(compiler, "a field or a symbol has no legal name", json);
    member->name_size = (uint32_t)name.size;
    member->name = add_string(compiler, name);
    json_t *fallback = json_object_get(json, "default");
    if (fallback)
        member->fallback = add_string(compiler, text_of(json_dumps(json_pack("[O]", fallback), 0)));
    return kind == AVRO_ENUM ? 0 : compile(compiler, json_object_get(json, "type"), space);
}

/* An array of the type's fields, symbols or inner types; or something else if it lacks them. */
static const json_t *members_of(avro_type_t kind, const json_t *json)
{
    if (kind == AVRO_RECORD || kind == AVRO_ENUM)
        return json_object_get(json, kind == AVRO_ENUM ? "symbols" : "fields");
    if (kind == AVRO_ARRAY || kind == AVRO_MAP)
        return json_pack("[O]", json_object_get(json, kind == AVRO_MAP ? "values" : "items"));
    return kind == AVRO_UNION ? json : json_array();
}

/* AVRO_LINK for the name of another type. An error is a record that a protocol may raise. */
static avro_type_t kind_of(const json_t *json, const char *name)
{
    avro_type_t last = json_is_object(json) ? AVRO_ARRAY : AVRO_NULL;
    for (avro_type_t kind = 0; name && kind <= last; kind++)
        if (!strcmp(name, KINDS[kind]))
            return kind;
    if (name && !strcmp(name, "error") && json_object_get(json, "fields"))
        return AVRO_RECORD;
    return json_is_array(json) ? AVRO_UNION : AVRO_LINK;
}

/* Returns the type's node. */
static int compile(struct compiler *compiler, const json_t *json, const char *space)
{
    const json_t *type = json_is_object(json) ? json_object_get(json, "type") : json;
    avro_type_t kind = kind_of(json, json_string_value(type));
    if (kind == AVRO_LINK)
        return find_named(compiler, type, space);
    if ((kind == AVRO_RECORD || kind == AVRO_ENUM || kind == AVRO_FIXED) &&
        define_name(compiler, json, &space) < 0)
        return error_status(compiler->err);
    const json_t *members = members_of(kind, json), *sized = json_object_get(json, "size");
    if (!json_is_array(members))
        return invalid(compiler, "a type lacks its fields, symbols, items or values", json);
    json_int_t size = kind != AVRO_FIXED       ? 0
                      : json_is_integer(sized) ? json_integer_value(sized)
                                               : -1;
    if (size < 0 || size > LIMIT_RECORD_BYTES)
        return invalid(compiler, "the size of a fixed is not between 0 and 64 MiB", json);
    int own = (int)BUFFER_COUNT(&compiler->nodes, struct avro_node);
    struct avro_node node = {.kind = kind,
                             .first = BUFFER_COUNT(&compiler->members, struct avro_member),
                             .count = (uint32_t)json_array_size(members),
                             .size = (uint32_t)size};
    set_logical(&node, json);
    buffer_append(&compiler->nodes, &node, sizeof node);
    buffer_fill(&compiler->members, 0, node.count * sizeof(struct avro_member));
    if (compiler->nodes.failed || compiler->members.failed)
        return error_no_memory(compiler->err);
    bool is_empty = kind == AVRO_NULL || kind == AVRO_RECORD || (kind == AVRO_FIXED && !size);
    for (uint32_t place = 0; place < node.count; place++) {
        struct avro_member member = {0};
        int inner = compile_member(compiler, kind, json_array_get(members, place), space, &member);
        if (inner < 0)
            return inner;
        member.node = (uint32_t)inner;
        is_empty &= node_at(compiler, inner)->is_empty;
        BUFFER_ITEMS(&compiler->members, struct avro_member)[node.first + place] = member;
    }
    node_at(compiler, own)->is_empty = is_empty;
    return own;
}

/* avro-c makes a record's fields with it, and so would never end one that always holds itself. */
static bool fits_nesting(struct compiler *compiler, struct avro_node *node, uint32_t depth)
{
    uint32_t height = node->kind == AVRO_RECORD;
    for (uint32_t place = 0; height > 0 && !node->height && place < node->count; place++) {
        uint32_t inner =
            BUFFER_ITEMS(&compiler->members, struct avro_member)[node->first + place].node;
        if (depth > LIMIT_NESTING ||
            !fits_nesting(compiler, node_at(compiler, (int)inner), depth + 1))
            return false;
        height = MAX(height, node_at(compiler, (int)inner)->height + 1);
    }
    node->height = MAX(node->height, height);
    return node->height <= LIMIT_NESTING + 1;
}

/* Inside the allocation guard no allocation by jansson fails, and none needs to be freed. */
static int compile_text(void *context)
{
    struct compiler *compiler = context;
    json_error_t fault;
    const json_t *json = json_loadb(compiler->text.data, compiler->text.size,
                                    JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    if (!json)
        return error_set(compiler->err, EINVAL, "the Avro schema is not JSON, at line %d: %s",
                         fault.line, excerpt_of(text_of(fault.text)).text);
    if (compile(compiler, json, "") < 0)
        return error_status(compiler->err);
    for (size_t i = 0; i < BUFFER_COUNT(&compiler->nodes, struct avro_node); i++)
        if (!fits_nesting(compiler, node_at(compiler, (int)i), 0))
            return invalid(compiler, TOO_DEEP, json);
    return 0;
}

int avro_types_compile(struct text text, enum avro_naming naming, struct buffer *out,
                       struct error *err)
{
    struct compiler compiler = {.naming = naming, .err = err};
    add_string(&compiler, text_of(""));
    nested_append_standard(&compiler.text, text);
    int status =
        compiler.text.failed ? error_no_memory(err) : alloc_guard_run(compile_text, &compiler, err);
    struct table_head head = {BUFFER_COUNT(&compiler.nodes, struct avro_node),
                              BUFFER_COUNT(&compiler.members, struct avro_member)};
    buffer_append(out, &head, sizeof head);
    struct buffer *parts[] = {&compiler.nodes, &compiler.members, &compiler.strings};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_text(out, buffer_text(parts[i]));
        out->failed |= parts[i]->failed;
        buffer_free(parts[i]);
    }
    key_table_free(&compiler.names);
    buffer_free(&compiler.text);
    buffer_free(&compiler.named);
    return status < 0 ? status : buffer_check(out, err);
}

struct avro_types avro_types_view(const char *table)
{
    const struct table_head *head = (const void *)table;
    const struct avro_node *nodes = (const void *)(head + 1);
    const struct avro_member *members = (const void *)(nodes + head->node_count);
    return (struct avro_types){nodes, members, (const char *)(members + head->member_count),
                               head->node_count};
}

const struct avro_node *avro_without_null(const struct avro_types *types,
                                          const struct avro_node *node, int *null_branch)
{
    for (*null_branch = 0; node->kind == AVRO_UNION && node->count == 2 && *null_branch < 2;
         ++*null_branch)
        if (avro_inner(types, node, (uint32_t)*null_branch)->kind == AVRO_NULL)
            return avro_inner(types, node, !*null_branch);
    *null_branch = NO_BRANCH;
    return node;
}

static const char *node_name(const struct avro_node *node)
{
    for (size_t i = 0; i < COUNT_OF(LOGICAL_TYPES); i++)
        if (node->logical == LOGICAL_TYPES[i].logical &&
            (node->logical == LOGICAL_DECIMAL || node->scale == LOGICAL_TYPES[i].scale))
            return LOGICAL_TYPES[i].name;
    return KINDS[node->kind];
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
