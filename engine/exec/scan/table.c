#include "engine/exec/scan/table.h"

#include "engine/base/limits.h"
#include "engine/exec/scan/yearless.h"

static int add_column(struct table *table, struct text name, struct error *err)
{
    int slot = names_add(&table->columns.names, name, err);
    buffer_fill(&table->columns.dialects, 0, sizeof(uint16_t));
    return table->columns.dialects.failed ? error_no_memory(err) : slot;
}

static void add_dialect(struct table *table, uint32_t slot, unsigned dialect)
{
    unsigned open = (dialect & DIALECT_MARK ? 0 : SOME_OPEN_MARK) |
                    (dialect & DIALECT_ORDER ? 0 : SOME_OPEN_ORDER);
    BUFFER_ITEMS(&table->columns.dialects, uint16_t)[slot] |= dialect | open;
}

/* An exact name wins. A name that differs only in case joins a column that this file has not. */
static int unite_column_map(struct table *table, const struct table_file *file, struct error *err)
{
    struct column_map *column_map = file->column_map;
    SCOPED_SCHEMA_VIEW view = {0};
    if (table_file_view(file, &view, err) < 0)
        return error_status(err);
    struct names *own = view.names, *all = &table->columns.names;
    column_map->slots = ARENA_NEW(&table->arena, uint32_t, names_count(own));
    SCOPED_BUFFER taken = {0};
    buffer_fill(&taken, 0, (size_t)names_count(all) + names_count(own));
    if (!column_map->slots || taken.failed)
        return error_no_memory(err);
    for (uint32_t column = 0; column < names_count(own); column++) {
        struct text name = text_of(names_at(own, column));
        int slot = names_find(all, name);
        if (slot >= 0 && !text_is(name, names_at(all, (uint32_t)slot)) &&
            (taken.data[slot] ||
             names_find_exact(own, text_of(names_at(all, (uint32_t)slot))) >= 0))
            slot = NAME_ABSENT;
        if (slot < 0 && (slot = add_column(table, name, err)) < 0)
            return slot;
        taken.data[slot] = 1;
        column_map->slots[column] = (uint32_t)slot;
    }
    return own->arena.failed || all->arena.failed ? error_no_memory(err) : 0;
}

static int unite_partitions(struct table *table, const char *path, struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (struct path_column partition; partition_take(&path, &arena, &partition);) {
        uint32_t id = key_table_add(&table->partition_keys, partition.key);
        if (id == KEY_ABSENT)
            return error_no_memory(err);
        if (id < BUFFER_COUNT(&table->partition_slots, uint32_t))
            continue;
        int slot = names_find(&table->columns.names, partition.key);
        if (slot < 0 && (slot = add_column(table, partition.key, err)) < 0)
            return slot;
        add_dialect(table, (uint32_t)slot, DIALECT_POINT);
        buffer_append(&table->partition_slots, &slot, sizeof slot);
    }
    return arena.failed || table->partition_slots.failed ? error_no_memory(err) : 0;
}

static int unite(struct table *table, bool only_read, struct error *err)
{
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        if ((only_read && file->verdict != FILE_READ) || !file->column_map)
            continue;
        if (!file->column_map->slots && unite_column_map(table, file, err) < 0) {
            error_prefix(err, "%s: ", file->input->path);
            return error_status(err);
        }
        for (uint32_t column = 0; column < file->column_map->width; column++)
            add_dialect(table, file->column_map->slots[column],
                        (uint8_t)file->dialects[column] |
                            (file->input->format->has_elements ? DIALECT_ELEMENT : 0));
    }
    for (struct table_file *file = table->files; file < table->files + table->count; file++)
        if ((!only_read || file->verdict == FILE_READ) &&
            unite_partitions(table, file->input->path, err) < 0)
            return error_status(err);
    return 0;
}

/* Returns how many files are still to be read. */
static int rule_out(struct table *table, enum verdict verdict, struct error *err)
{
    int left = 0;
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        if (file->verdict != FILE_READ)
            continue;
        int may_match = table_may_match(table->query, file, err);
        if (may_match < 0)
            return may_match;
        file->verdict = may_match ? FILE_READ : verdict;
        left += may_match;
    }
    return left;
}

static int number_files(struct context *context, const struct listing *listing, struct table *table,
                        struct error *err)
{
    table->count = listing_count(listing);
    table->files = ARENA_NEW(&table->arena, struct table_file, table->count);
    if (!table->files)
        return error_no_memory(err);
    for (uint32_t place = 0; place < table->count; place++) {
        struct table_file *file = &table->files[place];
        file->input = listing_file(listing, place);
        buffer_append(&context->files, &(struct numbered_file){file->input, file, OFFSET_UNKNOWN},
                      sizeof(struct numbered_file));
        file->number = (uint32_t)BUFFER_COUNT(&context->files, struct numbered_file);
    }
    return buffer_check(&context->files, err);
}

static int probe(struct context *context, struct table *table, bool thorough, struct error *err)
{
    bool is_cached = context->engine->probe && !table->precedent;
    if ((is_cached ? context->engine->probe : table_probe)(context, table, thorough, err) < 0)
        return error_status(err);
    int needs_all = table_agree(context, table, thorough, err);
    for (struct table_file *file = table->files; file < table->files + table->count; file++)
        file->data_offset = MAX(file->data_offset, file->input->start_offset);
    return needs_all > 0 ? probe(context, table, true, err) : needs_all;
}

static int add_known(struct table *table, struct error *err)
{
    const struct names *known = table->precedent ? &table->precedent->columns : NULL;
    for (uint32_t place = 0; known && place < names_count(known); place++)
        if (add_column(table, text_of(names_at(known, place)), err) < 0)
            return error_status(err);
    return 0;
}

int table_make(struct context *context, const struct listing *listing, bool thorough,
               struct table *table, struct error *err)
{
    int left;
    if (number_files(context, listing, table, err) < 0 ||
        rule_out(table, FILE_OUT_BY_PATH, err) < 0 || probe(context, table, thorough, err) < 0 ||
        table_discover(context, table, err) < 0 ||
        (left = rule_out(table, FILE_OUT_BY_HEADER, err)) < 0 ||
        table_check_markers(context, table, err) < 0)
        return error_status(err);
    if (table->query->read.year && !context->has_final_schemas &&
        table_find_first_month(table, err) < 0)
        return error_status(err);
    /* The columns of files ruled out can be named, and are shown only if there are no others. */
    if (add_known(table, err) < 0 || (!left && probe(context, table, true, err) < 0) ||
        unite(table, left > 0 || names_count(&table->columns.names), err) < 0)
        return error_status(err);
    table->columns.shown = names_count(&table->columns.names);
    if (unite(table, false, err) < 0)
        return error_status(err);
    table->path_slot = NO_SLOT;
    if (names_find(&table->columns.names, text_of("_file")) != NAME_ABSENT ||
        names_count(&table->columns.names) == LIMIT_COLUMNS)
        return 0;
    table->path_slot = names_count(&table->columns.names);
    return failure_only(add_column(table, text_of("_file"), err));
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < BUFFER_COUNT(&table->column_maps, struct column_map *); i++) {
        struct column_map *column_map = BUFFER_ITEMS(&table->column_maps, struct column_map *)[i];
        if (column_map->decoded)
            decoded_columns_free(column_map->decoded);
    }
    names_free(&table->columns.names);
    buffer_free(&table->columns.dialects);
    key_table_free(&table->partition_keys);
    buffer_free(&table->partition_slots);
    buffer_free(&table->watched);
    key_table_free(&table->encoded_maps);
    key_table_free(&table->dialects);
    buffer_free(&table->column_maps);
    arena_free(&table->arena);
    *table = (struct table){0};
}

int precedent_learn(struct precedent *precedent, const struct table *table, struct error *err)
{
    precedent->first_month = table->columns.first_month;
    for (uint32_t place = names_count(&precedent->columns); place < table->columns.shown; place++)
        if (names_add(&precedent->columns, text_of(names_at(&table->columns.names, place)), err) <
            0)
            return error_status(err);
    return 0;
}
