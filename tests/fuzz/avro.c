/*
 * An input is a container file. Or else it is a schema on one line, a byte that counts the records,
 * and their bytes, which are put in a container here; avro-c must then read the same values.
 */
#include "engine/base/alloc_guard.h"
#include "tests/fuzz/fuzz.h"

#include <avro.h>
#include <jansson.h>

static void append_long(struct buffer *out, size_t number)
{
    buffer_append_varint(out, (uint64_t)number << 1);
}

static void append_sized(struct buffer *out, struct text bytes)
{
    append_long(out, bytes.size);
    buffer_append_text(out, bytes);
}

static void make_container(struct text schema, size_t count, struct text body, struct buffer *out)
{
    buffer_printf(out, "Obj\1\2");
    append_sized(out, text_of("avro.schema"));
    append_sized(out, schema);
    append_long(out, 0);
    buffer_printf(out, "sixteen-byte-end");
    append_long(out, count);
    append_sized(out, body);
    buffer_printf(out, "sixteen-byte-end");
}

static bool is_same(avro_value_t *value, const json_t *json);

static bool has_same_parts(avro_value_t *value, const json_t *json)
{
    size_t count = 0;
    avro_value_get_size(value, &count);
    bool is_array = avro_value_get_type(value) == AVRO_ARRAY;
    if (is_array ? !json_is_array(json) || json_array_size(json) != count : !json_is_object(json))
        return false;
    for (size_t i = 0; i < count; i++) {
        avro_value_t part;
        const char *key = NULL;
        avro_value_get_by_index(value, i, &part, &key);
        if (!is_same(&part, is_array ? json_array_get(json, i) : json_object_get(json, key)))
            return false;
    }
    return true;
}

static bool is_same(avro_value_t *value, const json_t *json)
{
    avro_value_t branch;
    int32_t small;
    int64_t large;
    double real;
    const char *text;
    size_t size;
    switch (avro_value_get_type(value)) {
    case AVRO_NULL:
        return !json || json_is_null(json);
    case AVRO_BOOLEAN:
        return !avro_value_get_boolean(value, &small) && json == json_boolean(small);
    case AVRO_INT32:
        return !avro_value_get_int(value, &small) && json_number_value(json) == small;
    case AVRO_INT64:
        return !avro_value_get_long(value, &large) && json_number_value(json) == (double)large;
    case AVRO_DOUBLE:
        return !avro_value_get_double(value, &real) &&
               (!__builtin_isfinite(real) || json_number_value(json) == real);
    case AVRO_STRING:
        return !avro_value_get_string(value, &text, &size) && json_is_string(json) &&
               text_equal((struct text){text, size - 1},
                          (struct text){json_string_value(json), json_string_length(json)});
    case AVRO_UNION:
        return !avro_value_get_current_branch(value, &branch) && is_same(&branch, json);
    case AVRO_ARRAY:
    case AVRO_RECORD:
        return has_same_parts(value, json);
    default:
        return true; /* the two spell these differently, but what follows shows their size */
    }
}

/* Whether every field is a column of the same name. */
static bool keeps_names(avro_schema_t record)
{
    size_t count = avro_schema_record_size(record);
    for (size_t i = 0; i < count; i++)
        for (size_t other = 0; other < i; other++)
            if (!strcasecmp(avro_schema_record_field_name(record, (int)i),
                            avro_schema_record_field_name(record, (int)other)))
                return false;
    return count;
}

struct records {
    struct text schema, body;
    size_t count;
    struct text as_json; /* as we read them */
};

/* Runs in a allocation guard, since avro-c leaks what it has parsed of an invalid schema. */
static int check_with_library(void *context)
{
    const struct records *records = context;
    struct text schema = records->schema, rows = records->as_json;
    avro_schema_t parsed;
    json_t *ours = json_loadb(rows.data, rows.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (!ours || memmem(schema.data, schema.size, "logicalType", 11) ||
        avro_schema_from_json_length(schema.data, schema.size, &parsed) ||
        !is_avro_record(parsed) || !keeps_names(parsed))
        return 0;
    avro_value_iface_t *type = avro_generic_class_from_schema(parsed);
    avro_reader_t reader = avro_reader_memory(records->body.data, (int64_t)records->body.size);
    for (size_t row = 0; type && row < records->count; row++) {
        avro_value_t value;
        avro_generic_value_new(type, &value);
        CHECK(!avro_value_read(reader, &value), "record %zu: %s", row, avro_strerror());
        CHECK(is_same(&value, json_array_get(ours, row)), "record %zu of %.*s", row, (int)rows.size,
              rows.data);
    }
    return 0;
}

static void check_copy(void)
{
    SCOPED_ANSWER copy = rig_ask((struct question){.path = "f.avro/out.avro"});
    if (copy.err.code)
        return;
    SCOPED_ANSWER expected = rig_ask((struct question){.path = "f.avro/count"});
    rig_clear();
    rig_add("f.avro", buffer_text(&copy.bytes), NULL);
    SCOPED_ANSWER got = rig_ask((struct question){.path = "f.avro/count"});
    answers_check_same("a copy", &expected, &got);
}

static const char *const PATHS[] = {"f.avro/out.json", "f.avro/read:bad=skip/out.csv",
                                    "f.avro/cols:a/schema"};

static void run(struct text input, unsigned variant)
{
    const char *line_end = memchr(input.data, '\n', input.size), *end = input.data + input.size;
    bool is_bare = *input.data != 'O' && line_end && end - line_end >= 2;
    struct records records = {0};
    SCOPED_BUFFER container = {0};
    if (is_bare) {
        records.schema = text_between(input.data, line_end);
        records.count = (uint8_t)line_end[1] % 16;
        records.body = text_between(line_end + 2, end);
        make_container(records.schema, records.count, records.body, &container);
    }
    rig_add("f.avro", is_bare ? buffer_text(&container) : input, NULL);
    SCOPED_ANSWER answer = rig_ask_all(PATHS[variant], WAY_SPLIT);
    if (answer.err.code || variant)
        return;
    records.as_json = buffer_text(&answer.bytes);
    if (is_bare)
        alloc_guard_run(check_with_library, &records, &(struct error){0});
    check_copy();
}

const struct target avro_target = {"avro", run, COUNT_OF(PATHS)};
