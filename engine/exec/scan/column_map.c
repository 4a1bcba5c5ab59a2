#include "engine/exec/scan/column_map.h"

#include "engine/query/partition.h"

enum { FLAG_COUNT = 3 };

int column_map_encode(const struct input_file *file, const struct file_schema *file_schema,
                      struct buffer *out, struct error *err)
{
    buffer_append(
        out, (bool[]){file_schema->splittable, file_schema->open_ended, file_schema->is_mostly_bad},
        FLAG_COUNT);
    buffer_append_varint(out, names_count(&file_schema->columns));
    buffer_append_sized(out, text_of(file->format->name));
    buffer_append_sized(out, buffer_text(&file_schema->syntax));
    for (uint32_t column = 0; column < names_count(&file_schema->columns); column++) {
        const char *name = names_at(&file_schema->columns, column);
        buffer_append(out, name, strlen(name) + 1);
    }
    /* Only files under the same key=value folders' keys share a column map. */
    SCOPED_ARENA arena = {0};
    const char *path = file->path;
    for (struct path_column partition; partition_take(&path, &arena, &partition);)
        buffer_append_sized(out, partition.key);
    out->failed |= arena.failed || file_schema->syntax.failed || file_schema->dialects.failed;
    return buffer_check(out, err);
}

struct column_map column_map_of(struct text encoded, uint32_t id)
{
    const char *from = encoded.data + FLAG_COUNT;
    return (struct column_map){.encoded = encoded,
                               .id = id,
                               .width = (uint32_t)varint_take(&from),
                               .splittable = encoded.data[0],
                               .open_ended = encoded.data[1]};
}

/* A key=value folder keeps its name, and a column of the file by that name gets a suffix. */
static int rename_columns(struct decoded_columns *decoded, struct names *keys, struct error *err)
{
    const struct names *own = &decoded->file_schema.columns;
    bool has_clash = false;
    for (uint32_t column = 0; names_count(keys) && column < names_count(own); column++)
        has_clash |= names_has(keys, text_of(names_at(own, column)));
    for (uint32_t column = 0; has_clash && column < names_count(own); column++) {
        const char *name = names_at(own, column);
        if (names_has(keys, text_of(name)))
            name = arena_printf(&keys->arena, "%s_2", name);
        if ((name ? names_add(&decoded->renamed, text_of(name), err) : error_no_memory(err)) < 0)
            return error_status(err);
    }
    return keys->arena.failed ? error_no_memory(err) : 0;
}

int column_map_decode(const struct column_map *column_map, struct decoded_columns *out,
                      struct error *err)
{
    struct file_schema *file_schema = &out->file_schema;
    const char *from = column_map->encoded.data + FLAG_COUNT;
    file_schema->splittable = column_map->splittable;
    file_schema->open_ended = column_map->open_ended;
    file_schema->is_mostly_bad = column_map->encoded.data[2];
    varint_take(&from);
    text_take_sized(&from);
    buffer_append_text(&file_schema->syntax, text_take_sized(&from));
    for (uint32_t column = 0; column < column_map->width; column++, from += strlen(from) + 1)
        if (names_add(&file_schema->columns, text_of(from), err) < 0)
            return error_status(err);
    SCOPED_NAMES keys = {0};
    while (from < column_map->encoded.data + column_map->encoded.size)
        if (names_add(&keys, text_take_sized(&from), err) < 0)
            return error_status(err);
    return file_schema->syntax.failed ? error_no_memory(err) : rename_columns(out, &keys, err);
}

void decoded_columns_free(struct decoded_columns *decoded)
{
    file_schema_free(&decoded->file_schema);
    names_free(&decoded->renamed);
}

int schema_view_open(struct schema_view *view, const struct column_map *column_map,
                     const char *dialects, struct error *err)
{
    struct decoded_columns *decoded = column_map->decoded ? column_map->decoded : &view->own;
    if (!column_map->decoded && column_map_decode(column_map, decoded, err) < 0)
        return error_status(err);
    view->file_schema = decoded->file_schema;
    view->file_schema.dialects =
        (struct buffer){.data = (char *)dialects, .size = column_map->width};
    view->columns = &decoded->file_schema.columns;
    view->names = names_count(&decoded->renamed) ? &decoded->renamed : view->columns;
    return 0;
}

void schema_view_close(struct schema_view *view)
{
    decoded_columns_free(&view->own);
}
