#include "formats/files/parquet/infer.h"

#include "formats/files/parquet/schema.h"

struct inference {
    struct buffer elements;
    uint32_t count;
    struct arena *arena;
};

/* What an element has beside its name. A group has children, and no physical type. */
struct element_type {
    enum physical physical;
    enum annotation annotation;
    uint32_t scale, child_count;
};

static const struct element_type STRING = {PHYSICAL_BYTES, ANNOTATION_STRING, 0, 0};

static uint32_t precision_of(struct element_type type)
{
    return type.physical == PHYSICAL_FIXED ? LIMIT_DIGITS : DECIMAL_MAX_SCALE;
}

static void put_annotation(struct thrift_writer *element, struct element_type type)
{
    static const uint8_t converted[] = {
        [ANNOTATION_STRING] = CONVERTED_UTF8, [ANNOTATION_MAP] = CONVERTED_MAP,
        [ANNOTATION_LIST] = CONVERTED_LIST,   [ANNOTATION_DECIMAL] = CONVERTED_DECIMAL,
        [ANNOTATION_DATE] = CONVERTED_DATE,   [ANNOTATION_TIMESTAMP] = CONVERTED_TIMESTAMP_MICROS};
    if (type.annotation != ANNOTATION_TIMESTAMP || type.scale == 6)
        thrift_put_i32(element, ELEMENT_CONVERTED, converted[type.annotation]);
    if (type.annotation == ANNOTATION_DECIMAL) {
        thrift_put_i32(element, ELEMENT_SCALE, type.scale);
        thrift_put_i32(element, ELEMENT_PRECISION, precision_of(type));
    }
    struct thrift_writer logical = thrift_put_struct(element, ELEMENT_LOGICAL);
    struct thrift_writer parameters = thrift_put_struct(&logical, (int)type.annotation);
    if (type.annotation == ANNOTATION_DECIMAL) {
        thrift_put_i32(&parameters, 1, type.scale);
        thrift_put_i32(&parameters, 2, precision_of(type));
    } else if (type.annotation == ANNOTATION_TIMESTAMP) {
        thrift_put_field(&parameters, 1, THRIFT_TRUE); /* it is in UTC */
        struct thrift_writer units = thrift_put_struct(&parameters, 2);
        struct thrift_writer unit = thrift_put_struct(&units, (int)type.scale / 3);
        thrift_end(&unit);
        thrift_end(&units);
    }
    thrift_end(&parameters);
    thrift_end(&logical);
}

static void put_element(struct inference *self, struct text name, enum repetition repetition,
                        struct element_type type)
{
    struct thrift_writer element = {&self->elements, 0};
    bool is_root = !self->count++;
    if (!type.child_count && !is_root)
        thrift_put_i32(&element, ELEMENT_TYPE, type.physical);
    if (type.physical == PHYSICAL_FIXED)
        thrift_put_i32(&element, ELEMENT_LENGTH, sizeof(int128));
    thrift_put_i32(&element, ELEMENT_REPETITION, repetition);
    thrift_put_bytes(&element, ELEMENT_NAME, name);
    if (type.child_count || is_root)
        thrift_put_i32(&element, ELEMENT_CHILDREN, type.child_count);
    if (type.annotation)
        put_annotation(&element, type);
    thrift_end(&element);
}

/* A decimal has all the digits that its bytes hold, so that a later, larger one seldom changes it.
 */
static struct element_type flat_type(const struct summary *summary)
{
    bool is_short = summary->whole_digits + summary->scale <= DECIMAL_MAX_SCALE;
    switch (summary_spells_doubles(summary) ? COLUMN_DOUBLE : summary_type(summary)) {
    case COLUMN_BOOL:
        return (struct element_type){.physical = PHYSICAL_BOOLEAN};
    case COLUMN_INTEGER:
        return (struct element_type){.physical = PHYSICAL_INT64};
    case COLUMN_DECIMAL:
        if (is_short || !summary_fits_doubles(summary))
            return (struct element_type){is_short ? PHYSICAL_INT64 : PHYSICAL_FIXED,
                                         ANNOTATION_DECIMAL, summary->scale, 0};
        return (struct element_type){.physical = PHYSICAL_DOUBLE};
    case COLUMN_DOUBLE:
        return (struct element_type){.physical = PHYSICAL_DOUBLE};
    case COLUMN_DATE:
        return (struct element_type){PHYSICAL_INT32, ANNOTATION_DATE, 0, 0};
    case COLUMN_TIME:
        return summary->has_nanos && summary->has_far_time
                   ? STRING
                   : (struct element_type){PHYSICAL_INT64, ANNOTATION_TIMESTAMP,
                                           summary->has_nanos ? 9 : 6, 0};
    case COLUMN_BYTES:
        return (struct element_type){.physical = PHYSICAL_BYTES};
    default:
        return STRING;
    }
}

bool parquet_infers_alike(const struct summary *a, const struct summary *b)
{
    struct element_type one = flat_type(a), other = flat_type(b);
    return !needs_structure(a) && !needs_structure(b) && !memcmp(&one, &other, sizeof one);
}

/* Within nested values a fraction is a double, if that keeps every digit. */
static struct element_type inner_type(const struct summary *seen)
{
    return summary_type(seen) == COLUMN_DECIMAL && summary_fits_doubles(seen)
               ? (struct element_type){.physical = PHYSICAL_DOUBLE}
               : flat_type(seen);
}

/* `structure` is NULL for the inside of what is always empty. Parquet has no unions. */
static void put_structure(struct inference *self, struct structure *structure, struct text name,
                          uint32_t depth)
{
    if (!structure || !is_one_kind(structure_kinds(structure)) || depth + 3 >= MOST_SCHEMA_DEPTH) {
        put_element(self, name, OPTIONAL, STRING);
    } else if (structure->arrays) {
        put_element(self, name, OPTIONAL,
                    (struct element_type){.annotation = ANNOTATION_LIST, .child_count = 1});
        put_element(self, text_of("list"), REPEATED, (struct element_type){.child_count = 1});
        put_structure(self, structure->items, text_of("element"), depth + 2);
    } else if (!structure->objects) {
        put_element(self, name, OPTIONAL, inner_type(&structure->scalars));
    } else if (structure_is_like_map(structure)) {
        structure_make_map(structure, self->arena);
        put_element(self, name, OPTIONAL,
                    (struct element_type){.annotation = ANNOTATION_MAP, .child_count = 1});
        put_element(self, text_of("key_value"), REPEATED, (struct element_type){.child_count = 2});
        put_element(self, text_of("key"), REQUIRED, STRING);
        put_structure(self, structure->values, text_of("value"), depth + 2);
    } else {
        put_element(self, name, OPTIONAL,
                    (struct element_type){.child_count = structure->field_count});
        for (struct structure *field; (field = structure_take_earliest_field(structure));)
            put_structure(self, field, field->key, depth + 1);
    }
}

void parquet_infer_schema(const struct sink *sink, struct survey *survey, struct buffer *out)
{
    struct inference self = {.arena = &survey->arena};
    put_element(&self, text_of("result"), REQUIRED,
                (struct element_type){.child_count = sink->width});
    for (uint32_t column = 0; column < sink->width; column++) {
        const struct summary *summary = &sink->summaries[column];
        if (summary_type(summary) == COLUMN_NESTED)
            put_structure(&self, &survey->structures[column], text_of(sink->names[column]), 0);
        else
            put_element(&self, text_of(sink->names[column]), OPTIONAL, flat_type(summary));
    }
    buffer_append_varint(out, self.count);
    buffer_append_sized(out, buffer_text(&self.elements));
    out->failed |= self.elements.failed || survey->arena.failed;
    buffer_free(&self.elements);
}
