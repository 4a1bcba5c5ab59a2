#include "formats/files/parquet/footer.h"

#include "engine/base/hash.h"
#include "engine/base/limits.h"
#include "formats/files/grid/grid.h"

#define ENCRYPTED "the file is encrypted, which siftfs does not read"
#define DAMAGED_FOOTER "the footer is damaged"

enum { MAGIC_BYTES = 4, TRAILER_BYTES = 8, FIRST_READ_BYTES = 16 << 10 };

/* The end of a file. */
struct tail {
    struct buffer bytes;
    uint64_t file_size;
    struct text footer;
};

static void tail_free(struct tail *tail)
{
    buffer_free(&tail->bytes);
}
#define SCOPED_TAIL __attribute__((cleanup(tail_free))) struct tail

static int read_last(struct input *input, struct tail *tail, uint64_t size, struct error *err)
{
    size = MIN(size, tail->file_size);
    tail->bytes.size = 0;
    return (int)MIN(input_append(input, &tail->bytes, size, tail->file_size - size, err), 0);
}

/* A file that is compressed as a whole shows its size only when it is read through. */
static int find_size(struct input *input, struct tail *tail, struct error *err)
{
    const struct input_file *file = input_file(input);
    tail->file_size = file->compression ? 0 : file->identity.size;
    for (ssize_t got = MIB; file->compression && got == MIB; tail->file_size += (uint64_t)got) {
        tail->bytes.size = 0;
        if ((got = input_append(input, &tail->bytes, MIB, tail->file_size, err)) < 0)
            return (int)got;
    }
    return 0;
}

static int explain_end(struct input *input, struct error *err)
{
    char start[MAGIC_BYTES] = {0};
    if (input_read(input, start, sizeof start, 0, err) < 0)
        return error_status(err);
    return error_set(err, EINVAL, "%s",
                     !memcmp(start, PARQUET_MAGIC, MAGIC_BYTES)
                         ? "the file has no footer: it is cut short, or still being written"
                         : "this is not a Parquet file");
}

static int read_tail(struct input *input, struct tail *tail, struct error *err)
{
    if (find_size(input, tail, err) < 0 || read_last(input, tail, FIRST_READ_BYTES, err) < 0)
        return error_status(err);
    const char *end = tail->bytes.data + tail->bytes.size;
    bool has_trailer = tail->bytes.size >= MAGIC_BYTES + TRAILER_BYTES;
    if (has_trailer && !memcmp(end - MAGIC_BYTES, "PARE", MAGIC_BYTES))
        return error_set(err, EINVAL, ENCRYPTED);
    if (!has_trailer || memcmp(end - MAGIC_BYTES, PARQUET_MAGIC, MAGIC_BYTES) != 0)
        return explain_end(input, err);
    uint64_t size = load_u32(end - TRAILER_BYTES);
    if (size > tail->file_size - MAGIC_BYTES - TRAILER_BYTES)
        return error_set(err, EINVAL, DAMAGED_FOOTER ": it is longer than the file");
    if (size > LIMIT_DIRECTORY_BYTES)
        return error_set(err, EINVAL, "the footer passes the limit of 256 MiB");
    if (size + TRAILER_BYTES > tail->bytes.size &&
        read_last(input, tail, size + TRAILER_BYTES, err) < 0)
        return error_status(err);
    tail->footer = (struct text){tail->bytes.data + tail->bytes.size - TRAILER_BYTES - size, size};
    return 0;
}

static uint64_t take_size(struct thrift *thrift, struct thrift_field field)
{
    uint64_t size = (uint64_t)thrift_number(thrift, field);
    thrift->has_failed |= size >> 48 != 0;
    return size;
}

static void take_groups(struct thrift *thrift, struct thrift_field list, const struct tail *tail,
                        struct buffer *out)
{
    const char *file_end = tail->bytes.data + tail->bytes.size;
    struct group_entry group = {0};
    out->size = 0;
    for (uint32_t left = thrift_structs(thrift, list); !thrift->has_failed; left--) {
        group.offset = tail->file_size - (uint64_t)(file_end - thrift->rest.data);
        buffer_append(out, &group, sizeof group);
        if (!left)
            break;
        bool has_rows = false;
        FOR_THRIFT_FIELDS (field, thrift, THRIFT_STRUCT) {
            group.first_row += field.id == GROUP_ROWS ? take_size(thrift, field) : 0;
            has_rows |= field.id == GROUP_ROWS;
        }
        thrift->has_failed |= !has_rows || group.first_row >> 48;
    }
}

/* Before version 3, Spark had no other calendar, and so did not say. */
static bool shows_old_calendar(struct thrift *thrift, struct thrift_field list)
{
    bool is_old = false;
    for (uint32_t left = thrift_structs(thrift, list); left && !thrift->has_failed; left--) {
        struct text texts[NOTE_VALUE + 1] = {0};
        FOR_THRIFT_FIELDS (field, thrift, THRIFT_STRUCT)
            if (field.id == NOTE_KEY || field.id == NOTE_VALUE)
                texts[field.id] = thrift_bytes(thrift, field);
        struct text key = texts[NOTE_KEY], value = texts[NOTE_VALUE];
        is_old |= text_is(key, "org.apache.spark.legacyDateTime") ||
                  text_is(key, "org.apache.spark.legacyINT96") ||
                  (text_is(key, "org.apache.spark.version") && value.size > 1 &&
                   *value.data < '3' && value.data[1] == '.');
    }
    return is_old;
}

static int write_syntax(const struct tail *tail, struct schema_parts *parts, struct buffer *syntax,
                        struct error *err)
{
    struct footer footer = {XXH3_64bits(tail->footer.data, tail->footer.size), tail->file_size,
                            .data_end = tail->file_size - TRAILER_BYTES - tail->footer.size};
    struct thrift thrift = {tail->footer, false};
    SCOPED_BUFFER groups = {0};
    uint64_t rows = 0;
    FOR_THRIFT_FIELDS (field, &thrift, THRIFT_STRUCT) {
        if (field.id == FILE_ENCRYPTION)
            return error_set(err, EINVAL, ENCRYPTED);
        if (field.id == FILE_SCHEMA && !parts->nodes.size &&
            schema_parse(&thrift, thrift_structs(&thrift, field), parts, err) < 0)
            return error_status(err);
        if (field.id == FILE_GROUPS)
            take_groups(&thrift, field, tail, &groups);
        rows = field.id == FILE_ROWS ? take_size(&thrift, field) : rows;
        footer.has_old_calendar |= field.id == FILE_NOTES && shows_old_calendar(&thrift, field);
    }
    if (buffer_check(&groups, err) < 0)
        return error_status(err);
    footer.group_count = (uint32_t)BUFFER_COUNT(&groups, struct group_entry) - 1;
    footer.node_count = (uint32_t)BUFFER_COUNT(&parts->nodes, struct node);
    /* Some writers leave the total at 0. */
    if (thrift.has_failed || !groups.size || !footer.node_count ||
        (rows && rows != BUFFER_ITEMS(&groups, struct group_entry)[footer.group_count].first_row))
        return error_set(err, EINVAL, DAMAGED_FOOTER);
    buffer_append(syntax, &footer, sizeof footer);
    buffer_append_text(syntax, buffer_text(&groups));
    buffer_append_text(syntax, buffer_text(&parts->nodes));
    buffer_append_text(syntax, buffer_text(&parts->strings));
    return buffer_check(syntax, err);
}

static int name_columns(const struct read_options *options, struct file_schema *file_schema,
                        struct error *err)
{
    struct schema schema = footer_schema(footer_of(file_schema));
    FOR_CHILDREN (column, schema.nodes) {
        if (grid_name_column(&file_schema->columns, node_name(&schema, column), err) < 0)
            return error_status(err);
        buffer_append_byte(&file_schema->dialects, (char)dialect_of_late_column(options));
    }
    return buffer_check(&file_schema->dialects, err);
}

int footer_probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    SCOPED_TAIL tail = {0};
    struct schema_parts parts = {0};
    if (read_tail(input, &tail, err) == 0 &&
        write_syntax(&tail, &parts, &file_schema->syntax, err) == 0)
        name_columns(options, file_schema, err);
    schema_parts_free(&parts);
    file_schema->splittable = !input_file_is_decoded(input_file(input));
    *offset = err->code ? OFFSET_PLACELESS : 0;
    return err->code ? error_status(err) : 0;
}

int footer_sink_settings(struct input *input, struct buffer *out, struct error *err)
{
    SCOPED_TAIL tail = {0};
    if (read_tail(input, &tail, err) < 0)
        return error_status(err);
    struct thrift thrift = {tail.footer, false};
    FOR_THRIFT_FIELDS (field, &thrift, THRIFT_STRUCT) {
        uint32_t count = field.id == FILE_SCHEMA && !out->size ? thrift_structs(&thrift, field) : 0;
        const char *begin = thrift.rest.data;
        for (uint32_t i = 0; i < count; i++)
            thrift_pass_struct(&thrift);
        if (count) {
            buffer_append_varint(out, count);
            buffer_append_sized(out, text_between(begin, thrift.rest.data));
        }
    }
    return buffer_check(out, err);
}

static void take_statistics(struct thrift *thrift, struct thrift_field statistics,
                            struct column_chunk *out)
{
    FOR_THRIFT_FIELDS (field, thrift, statistics.type)
        if (field.id == STATISTICS_LEAST || field.id == STATISTICS_GREATEST)
            *(field.id == STATISTICS_LEAST ? &out->least : &out->greatest) =
                thrift_bytes(thrift, field);
}

/* Returns its physical type. */
static uint64_t take_chunk(struct thrift *thrift, struct thrift_field meta,
                           struct column_chunk *out)
{
    uint64_t numbers[META_STATISTICS] = {0};
    FOR_THRIFT_FIELDS (field, thrift, meta.type)
        if (field.id == META_STATISTICS)
            take_statistics(thrift, field, out);
        else if (field.id > 0 && field.id < META_STATISTICS && field.type <= THRIFT_I64)
            numbers[field.id] = (uint64_t)thrift_number(thrift, field);
    /* Either offset may be 0 for a page that is not there. */
    uint64_t data = numbers[META_DATA_OFFSET], dictionary = numbers[META_DICTIONARY_OFFSET];
    out->offset = (int64_t)dictionary > 0 && (dictionary < data || !data) ? dictionary : data;
    out->size = numbers[META_STORED_BYTES];
    out->plain_bytes = numbers[META_PLAIN_BYTES];
    out->value_count = numbers[META_VALUES];
    out->codec = (enum page_codec)MIN(numbers[META_CODEC], PAGE_LZ4 + 1);
    return numbers[META_TYPE];
}

static const char *read_chunk(struct thrift *thrift, const struct footer *footer,
                              const struct node *leaf, uint64_t rows, struct column_chunk *out)
{
    uint64_t physical = UINT64_MAX;
    *out = (struct column_chunk){0};
    FOR_THRIFT_FIELDS (field, thrift, THRIFT_STRUCT) {
        if (field.id == CHUNK_FILE && thrift_bytes(thrift, field).size)
            return "the footer only describes other files; read those";
        physical = field.id == CHUNK_META ? take_chunk(thrift, field, out) : physical;
    }
    bool is_sound = physical == leaf->physical && out->offset <= footer->data_end &&
                    out->size <= footer->data_end - out->offset &&
                    (leaf->repetition ? out->value_count >= rows : out->value_count == rows);
    return is_sound ? NULL : DAMAGED_FOOTER ": a column's chunk does not fit its row group";
}

const char *footer_read_group(const struct footer *footer, struct text description, uint64_t rows,
                              struct column_chunk *out)
{
    const struct node *root = footer_schema(footer).nodes;
    struct thrift thrift = {description, false};
    FOR_THRIFT_FIELDS (field, &thrift, THRIFT_STRUCT) {
        if (field.id != GROUP_CHUNKS || thrift_structs(&thrift, field) != root->leaf_count)
            continue;
        const char *fault = NULL;
        for (const struct node *node = root; node < root + root->span && !fault; node++)
            if (node->kind == NODE_LEAF)
                fault = read_chunk(&thrift, footer, node, rows, out++);
        return fault ? fault : thrift.has_failed ? DAMAGED_FOOTER : NULL;
    }
    return DAMAGED_FOOTER ": a row group lacks a column";
}
