#include "formats/databases/hbase/cells.h"

#include "engine/values/binary.h"
#include "engine/values/names.h"
#include "formats/databases/hbase/senders.h"

/* HBase's own limit of 32,767 counts the table's name too, where it looks a key up. */
enum { MOST_KEY_BYTES = 32000, MOST_DELETION_BYTES = 4096 };

/* So that a heading such as "time (hh:mm)" is not taken to name a family. */
static bool starts_with_family(const char *name)
{
    const char *at = name;
    while (is_letter(*at) || is_digit(*at) || *at == '_' ||
           (at > name && (*at == '-' || *at == '.')))
        at++;
    return at > name && *at == ':';
}

static int find_key(struct cell_map *map, const struct write_order *order, const struct sink *sink,
                    struct error *err)
{
    SCOPED_NAMES names = {0};
    for (uint32_t column = 0; column < sink->width; column++)
        if (names_add(&names, text_of(sink->names[column]), err) < 0)
            return error_status(err);
    int place = names_find(&names, text_of(order->keys[0]));
    if (place < 0)
        return error_set(err, EINVAL, "no column \"%s\" to be the row key", order->keys[0]);
    map->key = (uint32_t)place;
    map->key_name = order->keys[0];
    return 0;
}

static int add_column(struct cell_map *map, const char *family, const char *name, struct text *out,
                      struct error *err)
{
    SCOPED_BUFFER column = {0};
    if (!family && (!strchr(name, ':') || *name == ':'))
        return error_set(err, EINVAL, "column \"%s\" needs a column family; say family = NAME",
                         name);
    if (family && !starts_with_family(name))
        buffer_printf(&column, "%s:", family);
    hbase_column_append(&column, name);
    *out = (struct text){arena_copy(&map->arena, buffer_text(&column)), column.size};
    if (column.failed || !out->data ||
        key_table_add(&map->families, (struct text){out->data, strcspn(out->data, ":")}) ==
            KEY_ABSENT)
        return error_no_memory(err);
    return 0;
}

static int map_columns(struct cell_map *map, const char *family, const struct sink *sink,
                       struct error *err)
{
    SCOPED_KEY_TABLE taken = {0};
    buffer_append_byte(&map->bytes_list, '/');
    for (uint32_t place = 0; place < sink->width; place++) {
        struct text *column = &map->columns[place];
        *column = (struct text){arena_copy(&map->arena, text_of(KEY_COLUMN)), strlen(KEY_COLUMN)};
        if (place != map->key && add_column(map, family, sink->names[place], column, err) < 0)
            return error_status(err);
        uint32_t id = column->data ? key_table_add(&taken, *column) : KEY_ABSENT;
        if (id == KEY_ABSENT)
            return error_no_memory(err);
        if (id != place)
            return error_set(err, EINVAL, "columns \"%s\" and \"%s\" would share one cell",
                             sink->names[id], sink->names[place]);
        if (summary_type(&sink->summaries[place]) == COLUMN_BYTES)
            hbase_listed_append(&map->bytes_list, *column);
    }
    return buffer_check(&map->bytes_list, err);
}

int cell_map_init(struct cell_map *map, const struct write_order *order, const struct sink *sink,
                  struct error *err)
{
    map->width = sink->width;
    map->columns = ARENA_NEW(&map->arena, struct text, sink->width + 1);
    if (!map->columns)
        return error_no_memory(err);
    if (find_key(map, order, sink, err) < 0 || map_columns(map, order->family, sink, err) < 0)
        return error_status(err);
    const char *family = map->families.count
                             ? arena_copy(&map->arena, key_table_key(&map->families, 0))
                             : order->family;
    if (map->arena.failed)
        return error_no_memory(err);
    if (!family)
        return error_set(err, EINVAL, "a table needs a column family; say family = NAME");
    return add_column(map, family, EMPTY_ROW_QUALIFIER, &map->columns[map->width], err);
}

/* A value as a cell holds it: bytes as they are, and anything else as it prints. */
static struct text stored_form(struct value value, struct arena *arena)
{
    if (LIKELY(value_has_bytes(value) && value.type != VALUE_BYTES))
        return value_bytes(value);
    char *bytes = arena_alloc(arena, value.type == VALUE_BYTES ? value.size : VALUE_FORMAT_BYTES);
    if (!bytes)
        return text_of("");
    return text_between(bytes, value.type == VALUE_BYTES ? binary_put_raw(bytes, value)
                                                         : value_format(bytes, value));
}

static int check_key(const struct cell_map *map, struct text key, struct error *err)
{
    if (!key.size)
        return error_set(err, EINVAL,
                         "the row key \"%s\" is missing or empty in some rows; filter them out",
                         map->key_name);
    if (key.size > MOST_KEY_BYTES)
        return error_set(err, EINVAL, "the row key \"%s\" passes the limit of 32,000 bytes",
                         map->key_name);
    return 0;
}

static int check_future(const struct cell_map *map, struct text key, const struct text *values,
                        struct error *err)
{
    uint64_t key_hash = row_key_hash(key);
    for (uint32_t column = 0; column < map->width; column++)
        if ((values[column].data || map->deletes_missing) &&
            key_table_find(&map->future, CELL_KEY(key_hash, map->columns[column])) != KEY_ABSENT)
            return error_set(err, EINVAL,
                             "cell \"%s\" of row \"%s\" has a timestamp in the future, which would "
                             "hide the new value, so no row was written; filter that row out, or "
                             "check this machine's clock",
                             excerpt_of(map->columns[column]).text, excerpt_of(key).text);
    return 0;
}

/* Returns the key. `values` gets NULL for each column with no cell. */
static struct text load_row(const struct cell_map *map, const struct cells *cells, uint32_t row,
                            struct text *values, struct arena *arena)
{
    bool is_empty = true;
    for (uint32_t column = 0; column < map->width; column++) {
        struct value value = cells_column(cells, column)[row];
        values[column] = value.type == VALUE_MISSING ? (struct text){0} : stored_form(value, arena);
        is_empty &= column == map->key || !values[column].data;
    }
    struct text key = values[map->key];
    values[map->key] = (struct text){0};
    values[map->width] = is_empty ? text_of("") : (struct text){0};
    return key;
}

int cell_map_survey(const struct cell_map *map, const struct cells *cells,
                    struct cell_summary *summary, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct text *values = ARENA_NEW(&arena, struct text, map->width + 1);
    for (uint32_t row = 0; values && row < cells->rows; row++) {
        struct text key = load_row(map, cells, row, values, &arena);
        if (arena.failed)
            break;
        if (check_key(map, key, err) < 0 ||
            (map->future.count && check_future(map, key, values, err) < 0))
            return error_status(err);
        uint64_t key_hash = row_key_hash(key);
        for (uint32_t column = 0; column <= map->width; column++) {
            struct text name = map->columns[column];
            if (values[column].data)
                cell_summary_add(summary,
                                 (struct cell_summary){cell_digest(key_hash, name),
                                                       key.size + name.size + values[column].size});
        }
    }
    return arena.failed ? error_no_memory(err) : 0;
}

static void end_deletion(struct buffer *resource, struct buffer *set)
{
    if (!resource->size)
        return;
    buffer_append_byte(resource, '\0');
    protobuf_append(set, SET_DELETION, buffer_text(resource));
    set->failed |= resource->failed;
    resource->size = 0;
}

/* The gateway has no batch of deletions, and names the cells in the address, which must be short.
 */
static void append_deletions(const struct cell_map *map, const struct cells *cells, uint32_t row,
                             struct text key, struct buffer *resource, struct buffer *set)
{
    for (uint32_t column = 0; column < map->width; column++) {
        if (cells_column(cells, column)[row].type != VALUE_MISSING)
            continue;
        bool is_first = !resource->size;
        if (is_first)
            hbase_base64_append(resource, key);
        buffer_append_byte(resource, is_first ? '/' : ',');
        hbase_base64_append(resource, map->columns[column]);
        if (resource->size > MOST_DELETION_BYTES)
            end_deletion(resource, set);
    }
    end_deletion(resource, set);
}

static size_t cell_size(struct text column, struct text value)
{
    return protobuf_size(column.size) + protobuf_size(value.size);
}

static char *put_field(char *to, unsigned field, struct text bytes)
{
    return mempcpy(protobuf_put_head(to, field, bytes.size), bytes.data, bytes.size);
}

static char *put_cell(char *to, struct text column, struct text value)
{
    to = protobuf_put_head(to, ROW_CELL, cell_size(column, value));
    return put_field(put_field(to, CELL_COLUMN, column), CELL_VALUE, value);
}

static void append_row(const struct cell_map *map, struct text key, const struct text *values,
                       struct buffer *set)
{
    size_t size = protobuf_size(key.size);
    for (uint32_t column = 0; column <= map->width; column++)
        size += values[column].data ? protobuf_size(cell_size(map->columns[column], values[column]))
                                    : 0;
    char *to = buffer_reserve(set, protobuf_size(size));
    if (!to)
        return;
    to = put_field(protobuf_put_head(to, SET_ROW, size), ROW_KEY, key);
    for (uint32_t column = 0; column <= map->width; column++)
        if (values[column].data)
            to = put_cell(to, map->columns[column], values[column]);
    buffer_commit(set, to);
}

int cell_map_encode(const struct cell_map *map, const struct cells *cells, struct buffer *set,
                    struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER resource = {0};
    struct text *values = ARENA_NEW(&arena, struct text, map->width + 1);
    for (uint32_t row = 0; values && row < cells->rows; row++) {
        struct text key = load_row(map, cells, row, values, &arena);
        append_row(map, key, values, set);
        if (map->deletes_missing)
            append_deletions(map, cells, row, key, &resource, set);
    }
    return arena.failed ? error_no_memory(err) : buffer_check(set, err);
}

void cell_map_free(struct cell_map *map)
{
    key_table_free(&map->families);
    key_table_free(&map->future);
    buffer_free(&map->bytes_list);
    arena_free(&map->arena);
    *map = (struct cell_map){0};
}
