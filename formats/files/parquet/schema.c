#include "formats/files/parquet/schema.h"

#include "engine/base/limits.h"
#include "engine/values/nested.h"

enum { MOST_LEAVES = 1 << 17 };

struct element {
    struct text name;
    bool is_leaf, is_unsigned;
    uint32_t physical, length, repetition, child_count;
    uint32_t annotation, scale, precision, bits;
};

struct builder {
    struct schema_parts *out;
    const struct element *next, *end;
    struct text path[MOST_SCHEMA_DEPTH + 1];
    uint32_t depth, leaf_count;
    struct arena *arena;
    struct error *err;
};

struct levels {
    uint32_t definition, repetition;
};

static void take_converted(struct element *element, uint32_t converted)
{
    static const uint8_t annotations[CONVERTED_NONE] = {
        ANNOTATION_STRING,    ANNOTATION_MAP,
        ANNOTATION_MAP,       ANNOTATION_LIST,
        ANNOTATION_ENUM,      ANNOTATION_DECIMAL,
        ANNOTATION_DATE,      ANNOTATION_TIME,
        ANNOTATION_TIME,      ANNOTATION_TIMESTAMP,
        ANNOTATION_TIMESTAMP, [CONVERTED_UINT_8... CONVERTED_JSON - 1] = ANNOTATION_INTEGER,
        ANNOTATION_JSON,      ANNOTATION_BSON,
        ANNOTATION_INTERVAL};
    element->annotation = converted < CONVERTED_NONE ? annotations[converted] : ANNOTATION_NONE;
    if (element->annotation == ANNOTATION_TIME || element->annotation == ANNOTATION_TIMESTAMP)
        element->scale = (converted - CONVERTED_TIME_MILLIS) % 2 ? 6 : 3;
    element->bits = 8U << (converted - CONVERTED_UINT_8) % 4;
    element->is_unsigned = converted < CONVERTED_INT_8;
}

/* Each of these has two fields: a decimal, an integer, a time and a timestamp. */
static void take_parameter(struct thrift *thrift, struct thrift_field field,
                           struct element *element)
{
    if (element->annotation == ANNOTATION_DECIMAL && field.id <= 2)
        *(field.id == 1 ? &element->scale : &element->precision) = thrift_count(thrift, field);
    else if (element->annotation == ANNOTATION_INTEGER && field.id == 1)
        element->bits = thrift_count(thrift, field);
    else if (element->annotation == ANNOTATION_INTEGER && field.id == 2)
        element->is_unsigned = !thrift_number(thrift, field);
    else if (element->annotation - ANNOTATION_TIME <= 1 && field.id == 2)
        FOR_THRIFT_FIELDS (unit, thrift, field.type)
            element->scale = 3 * (uint32_t)unit.id;
}

static struct element take_element(struct thrift *thrift)
{
    struct element element = {.name.data = ""};
    uint32_t converted = CONVERTED_NONE;
    uint32_t *const counts[] = {[ELEMENT_TYPE] = &element.physical,
                                &element.length,
                                &element.repetition,
                                [ELEMENT_CHILDREN] = &element.child_count,
                                &converted,
                                &element.scale,
                                &element.precision};
    FOR_THRIFT_FIELDS (field, thrift, THRIFT_STRUCT) {
        element.is_leaf |= field.id == ELEMENT_TYPE;
        if (field.id == ELEMENT_NAME) {
            element.name = thrift_bytes(thrift, field);
        } else if (field.id == ELEMENT_LOGICAL) {
            FOR_THRIFT_FIELDS (logical, thrift, field.type) {
                element.annotation = (uint32_t)logical.id;
                FOR_THRIFT_FIELDS (parameter, thrift, logical.type)
                    take_parameter(thrift, parameter, &element);
            }
        } else if (field.id > 0 && field.id < (int)COUNT_OF(counts)) {
            /* Some writers give -1 for what does not apply. */
            int64_t number = thrift_number(thrift, field);
            *counts[field.id] = number >= 0 ? (uint32_t)MIN(number, INT32_MAX) : *counts[field.id];
        }
    }
    if (!element.annotation || element.annotation > ANNOTATION_FLOAT16)
        take_converted(&element, converted);
    element.is_leaf &= !element.child_count;
    return element;
}

/* An annotation that does not suit its type is passed over, as one that is unknown is. */
static enum logical logical_of(const struct element *element)
{
    bool is_integer = element->physical == PHYSICAL_INT32 || element->physical == PHYSICAL_INT64;
    bool has_unit = element->scale && element->scale <= 9;
    uint32_t length = element->physical == PHYSICAL_FIXED ? element->length : 0;
    switch (element->annotation) {
    case ANNOTATION_DECIMAL:
        return is_integer || element->physical >= PHYSICAL_BYTES ? LOGICAL_DECIMAL : LOGICAL_NONE;
    case ANNOTATION_DATE:
        return element->physical == PHYSICAL_INT32 ? LOGICAL_DATE : LOGICAL_NONE;
    case ANNOTATION_TIME:
        return is_integer && has_unit ? LOGICAL_CLOCK : LOGICAL_NONE;
    case ANNOTATION_TIMESTAMP:
        return element->physical == PHYSICAL_INT64 && has_unit ? LOGICAL_TIMESTAMP : LOGICAL_NONE;
    case ANNOTATION_UUID:
        return length == 16 ? LOGICAL_UUID : LOGICAL_NONE;
    default:
        return element->annotation == ANNOTATION_INTERVAL && length == 12 ? LOGICAL_DURATION
                                                                          : LOGICAL_NONE;
    }
}

static void describe_leaf(const struct element *element, struct node *leaf)
{
    static const uint8_t kinds[] = {SCALAR_BOOLEAN, SCALAR_INT32,  SCALAR_INT64, SCALAR_FIXED,
                                    SCALAR_FLOAT,   SCALAR_DOUBLE, SCALAR_BYTES, SCALAR_FIXED};
    uint32_t annotation = element->annotation;
    bool is_text = element->physical >= PHYSICAL_BYTES &&
                   (annotation == ANNOTATION_STRING || annotation == ANNOTATION_ENUM ||
                    annotation == ANNOTATION_JSON);
    enum logical logical = logical_of(element);
    leaf->physical = element->physical;
    leaf->type =
        (struct scalar_type){is_text ? SCALAR_STRING : kinds[element->physical], logical,
                             element->length, element->precision, logical ? element->scale : 0};
    leaf->is_half_float = annotation == ANNOTATION_FLOAT16 && element->physical == PHYSICAL_FIXED &&
                          element->length == 2;
    if (annotation == ANNOTATION_INTEGER &&
        (leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64)) {
        leaf->integer_bits = MIN(element->bits, 64);
        leaf->is_unsigned = element->is_unsigned;
    }
}

static int damaged(struct builder *builder)
{
    return error_set(builder->err, EINVAL, "the footer is damaged: its schema makes no sense");
}

static struct node *node_at(const struct builder *builder, size_t place)
{
    return BUFFER_ITEMS(&builder->out->nodes, struct node) + place;
}

/* Returns its place. */
static int open_node(struct builder *builder, enum node_kind kind, struct text name,
                     struct levels levels)
{
    struct buffer *strings = &builder->out->strings;
    struct node node = {kind, (uint32_t)strings->size, .first_leaf = builder->leaf_count,
                        .definition = levels.definition, .repetition = levels.repetition};
    name = value_bytes(value_of_any_bytes(name, 0, builder->arena));
    if (builder->arena->failed)
        return error_no_memory(builder->err);
    buffer_append_text(strings, name);
    nested_append_string(strings, name);
    buffer_append_byte(strings, ':');
    node.name_size = (uint32_t)name.size;
    node.key_size = (uint32_t)strings->size - node.name - node.name_size;
    buffer_append(&builder->out->nodes, &node, sizeof node);
    return strings->failed || builder->out->nodes.failed
               ? error_no_memory(builder->err)
               : (int)BUFFER_COUNT(&builder->out->nodes, struct node) - 1;
}

static int close_node(struct builder *builder, int place, uint32_t child_count)
{
    if (builder->err->code)
        return error_status(builder->err);
    struct node *node = node_at(builder, (size_t)place);
    node->child_count = child_count;
    node->span = (uint32_t)BUFFER_COUNT(&builder->out->nodes, struct node) - (uint32_t)place;
    node->leaf_count = builder->leaf_count - node->first_leaf;
    if (place && !node->leaf_count)
        return error_set(builder->err, EINVAL, "the schema has a group with no fields");
    return 0;
}

/* The caller takes one from the depth when it is done with the element. NULL on failure. */
static const struct element *enter(struct builder *builder)
{
    if (builder->next == builder->end || builder->next->repetition > REPEATED)
        damaged(builder);
    else if (builder->depth == MOST_SCHEMA_DEPTH)
        error_record(builder->err, EINVAL, "the schema's nesting passes the limit of 120");
    if (builder->err->code)
        return NULL;
    builder->path[builder->depth++] = builder->next->name;
    return builder->next++;
}

static void note_path(struct builder *builder)
{
    SCOPED_BUFFER path = {0};
    thrift_put_list(&(struct thrift_writer){&path, META_PATH - 1}, META_PATH, THRIFT_BINARY,
                    builder->depth);
    for (uint32_t i = 0; i < builder->depth; i++)
        buffer_append_sized(&path, builder->path[i]);
    buffer_append_sized(builder->out->paths, buffer_text(&path));
    builder->out->paths->failed |= path.failed;
}

static int add_leaf(struct builder *builder, const struct element *element, struct levels levels)
{
    if (element->physical > PHYSICAL_FIXED ||
        (element->physical == PHYSICAL_FIXED && element->length - 1 >= LIMIT_RECORD_BYTES))
        return damaged(builder);
    if (builder->leaf_count == MOST_LEAVES)
        return error_set(builder->err, EINVAL, "the schema passes the limit of 131,072 leaves");
    int place = open_node(builder, NODE_LEAF, element->name, levels);
    if (place >= 0)
        describe_leaf(element, node_at(builder, (size_t)place));
    if (builder->out->paths)
        note_path(builder);
    builder->leaf_count++;
    return close_node(builder, place, 0);
}

static int add_value(struct builder *builder, const struct element *element, struct levels levels);

static int add_field(struct builder *builder, struct levels levels)
{
    const struct element *element = enter(builder);
    if (!element)
        return error_status(builder->err);
    bool is_repeated = element->repetition == REPEATED;
    levels.repetition += is_repeated;
    int list = is_repeated ? open_node(builder, NODE_LIST, element->name, levels) : 0;
    levels.definition += element->repetition != REQUIRED;
    int status = list < 0 ? list : add_value(builder, element, levels);
    builder->depth--;
    return is_repeated ? close_node(builder, list, 1) : status;
}

/* The older spellings of a list, in which the repeated field is itself the item. */
static bool is_item(const struct builder *builder, const struct element *list,
                    const struct element *repeated)
{
    struct text name = repeated->name, suffix = text_of("_tuple");
    return repeated->child_count != 1 || text_is(name, "array") ||
           (builder->next < builder->end && builder->next->repetition == REPEATED) ||
           (name.size == list->name.size + suffix.size &&
            !memcmp(name.data, list->name.data, list->name.size) &&
            !memcmp(name.data + list->name.size, suffix.data, suffix.size));
}

/* A map with no values is a list of its keys. */
static int add_collection(struct builder *builder, const struct element *element,
                          struct levels levels)
{
    const struct element *repeated = enter(builder);
    if (!repeated)
        return error_status(builder->err);
    bool is_map = element->annotation == ANNOTATION_MAP && repeated->child_count == 2;
    levels.repetition++;
    int place = open_node(builder, is_map ? NODE_MAP : NODE_LIST, element->name, levels);
    levels.definition++;
    if (!is_map && is_item(builder, element, repeated))
        add_value(builder, repeated, levels);
    else if (add_field(builder, levels) == 0 && is_map)
        add_field(builder, levels);
    builder->depth--;
    return close_node(builder, place, 1 + is_map);
}

static int add_struct(struct builder *builder, const struct element *element, struct levels levels)
{
    int place = open_node(builder, NODE_STRUCT, element->name, levels);
    for (uint32_t i = 0; i < element->child_count && !builder->err->code; i++)
        add_field(builder, levels);
    return close_node(builder, place, element->child_count);
}

static int add_value(struct builder *builder, const struct element *element, struct levels levels)
{
    if (element->is_leaf)
        return add_leaf(builder, element, levels);
    bool is_collection =
        (element->annotation == ANNOTATION_LIST || element->annotation == ANNOTATION_MAP) &&
        element->child_count == 1 && builder->next < builder->end &&
        builder->next->repetition == REPEATED;
    return is_collection ? add_collection(builder, element, levels)
                         : add_struct(builder, element, levels);
}

int schema_parse(struct thrift *thrift, uint32_t count, struct schema_parts *out, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER elements = {0};
    for (uint32_t i = 0; i < MIN(count, 8 * MOST_LEAVES) && !thrift->has_failed; i++) {
        struct element element = take_element(thrift);
        buffer_append(&elements, &element, sizeof element);
    }
    struct builder builder = {out, .arena = &arena, .err = err};
    if (buffer_check(&elements, err) < 0)
        return error_status(err);
    if (thrift->has_failed || !count || BUFFER_COUNT(&elements, struct element) < count)
        return damaged(&builder);
    const struct element *root = BUFFER_ITEMS(&elements, struct element);
    builder.next = root + 1;
    builder.end = root + count;
    if (add_struct(&builder, root, (struct levels){0}) < 0)
        return error_status(err);
    return builder.next == builder.end ? 0 : damaged(&builder);
}

void schema_parts_free(struct schema_parts *parts)
{
    buffer_free(&parts->nodes);
    buffer_free(&parts->strings);
}
