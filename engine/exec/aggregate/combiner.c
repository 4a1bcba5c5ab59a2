#include "engine/exec/aggregate/combiner.h"

#include "engine/exec/core/frame.h"
#include "engine/vectors/rows.h"

static struct text spelling_of(const struct combiner *self, size_t place)
{
    const uint32_t *ends = BUFFER_ITEMS(&self->spelling_ends, uint32_t) + place;
    return (struct text){self->spellings.data + ends[0], ends[1] - ends[0]};
}

void combiner_init(struct combiner *self, const struct group_layout *layout, struct task *task)
{
    *self = (struct combiner){
        .layout = layout,
        .table = {.width = layout->keys.count, .fixed_bytes = layout->entry_bytes},
        .memory.task = task};
}

static bool is_spelled_alike(const struct combiner *self, const char *entry,
                             const struct columns *keys, size_t row)
{
    const char *from = spelling_of(self, load_u64(entry + (size_t)keys->count * PART_BYTES)).data;
    for (uint32_t key = 0; key < keys->count; key++) {
        struct value first = value_decode(&from), own = vector_cell(keys->items[key], row);
        struct value_room rooms[2];
        if (!text_equal(value_text(first, &rooms[0]), value_text(own, &rooms[1])))
            return false;
    }
    return true;
}

static bool keep_spellings(struct combiner *self, const struct columns *keys, struct selection rows)
{
    struct buffer *ends = &self->spelling_ends;
    struct columns some = *keys;
    /* So that no other row's text has to be made. */
    if (rows.count < keys->rows && columns_are_deferred(keys)) {
        some = columns_gather(keys, rows, &self->memory.task->scratch);
        keys = &some;
        rows = selection_of_all(rows.count);
    }
    if (!some.items)
        return false;
    char *to = buffer_reserve(&self->spellings, rows_total_bound(keys));
    char *end = buffer_reserve(ends, (rows.count + 1) * sizeof(uint32_t));
    if (!to || !end || self->spellings.capacity > UINT32_MAX)
        return false;
    end = ends->size ? end : store_u32(end, 0);
    for (uint32_t i = 0; i < rows.count; i++) {
        to = row_pack(to, keys, rows.rows[i]);
        end = store_u32(end, (uint32_t)(to - self->spellings.data));
    }
    buffer_commit(&self->spellings, to);
    buffer_commit(ends, end);
    return true;
}

static int find(struct combiner *self, const struct hash_keys *hashed, const struct columns *keys,
                char **entries)
{
    struct task *task = self->memory.task;
    uint16_t added[BATCH_ROWS];
    size_t known = hash_table_count(&self->table);
    int count = hash_table_add(&self->table, hashed, entries, added);
    if (count < 0 ||
        (count && !keep_spellings(self, keys, (struct selection){added, (uint32_t)count})))
        return error_no_memory(&task->error);
    for (int i = 0; self->layout->checks_spelling && i < count; i++)
        store_u64(entries[added[i]] + (size_t)keys->count * PART_BYTES, known + (size_t)i);
    self->has_other_spellings |= hashed->has_other_spellings;
    for (size_t row = 0;
         self->layout->checks_spelling && self->has_other_spellings && row < keys->rows; row++)
        if (!is_spelled_alike(self, entries[row], keys, row))
            return error_set(&task->error, RETRY_IN_ORDER, "a group's key has two spellings");
    return 0;
}

static int make_keys(const struct combiner *self, struct eval *eval, const struct columns *keys,
                     struct hash_keys *out)
{
    struct error *err = &self->memory.task->error;
    if (!keys->items || !hash_keys_make(out, eval, self->layout->keys.items, keys, false))
        return error_no_memory(err);
    return err->code ? error_status(err) : 0;
}

struct search {
    struct key_lookup lookup;
    struct combiner *combiner;
    struct eval *eval;
};

static int hash_and_find(struct key_lookup *lookup, const struct columns *keys, char **entries)
{
    const struct search *search = (struct search *)lookup;
    struct hash_keys hashed;
    int status = make_keys(search->combiner, search->eval, keys, &hashed);
    return status ? status : find(search->combiner, &hashed, keys, entries);
}

/* Sets `places` as in struct key_lookup. */
static int find_entries(struct combiner *self, struct eval *eval, const struct columns *keys,
                        char **entries, const uint32_t **places)
{
    struct search search = {
        {hash_and_find, gauge_room(self->memory.task), eval->arena, NULL}, self, eval};
    int status = key_index_find(&self->index, &search.lookup, keys, entries);
    if (status == 0)
        gauge_count(&self->gauge, entries, keys->rows);
    *places = search.lookup.places;
    return status;
}

int combiner_find(struct combiner *self, struct eval *eval, const struct columns *keys,
                  char **entries)
{
    return find_entries(self, eval, keys, entries, &(const uint32_t *){NULL});
}

static int check(const struct combiner *self)
{
    return self->memory.kept.failed ? error_no_memory(&self->memory.task->error) : 0;
}

/* `columns` has the keys and then the arguments. */
static int combiner_update(struct combiner *self, struct eval *eval, const struct columns *columns)
{
    const struct group_layout *layout = self->layout;
    struct columns keys = columns_from(columns, 0, layout->keys.count);
    char *entries[BATCH_ROWS];
    const uint32_t *places;
    struct tally tally;
    int status = find_entries(self, eval, &keys, entries, &places);
    bool has_tally = status == 0 && places && layout->field_count &&
                     tally_init(&tally, places, keys.rows, self->index.entries, self->index.size);
    for (uint32_t i = 0; i < layout->field_count && status == 0; i++) {
        const struct state_field *field = &layout->fields[i];
        if (field->aggregate->update)
            field->aggregate->update((struct states){entries, field->offset, columns->rows,
                                                     &self->memory, has_tally ? &tally : NULL},
                                     columns->items + keys.count + field->first_arg);
    }
    return status ? status : check(self);
}

static int pass_rows(struct combiner *self, struct eval *eval, const struct columns *columns,
                     struct partitioner *out)
{
    struct task *task = self->memory.task;
    struct columns keys =
        columns_from(columns, 0, self->layout->keys.count - self->layout->unpartitioned_keys);
    struct hash_keys hashed;
    char *to;
    if (make_keys(self, eval, &keys, &hashed) < 0 ||
        !(to = partitioner_reserve(out, task, columns->rows, rows_total_bound(columns))))
        return error_status(&task->error);
    for (size_t row = 0; row < columns->rows; row++) {
        char *header = to;
        to = row_pack(header + ROW_HEADER_BYTES, columns, row);
        partitioned_end(header, to, self->layout->raw_kind, hashed.hashes[row]);
    }
    buffer_commit(&out->rows, to);
    return partitioner_seal(out, task, false);
}

static size_t bytes_of(const struct combiner *self)
{
    return hash_table_bytes(&self->table) + self->spelling_ends.size + self->spellings.size +
           self->memory.kept.used_bytes + self->memory.lists.used_bytes;
}

bool combiner_is_full(const struct combiner *self)
{
    return bytes_of(self) > gauge_room(self->memory.task);
}

int combiner_take(struct combiner *self, struct eval *eval, const struct columns *columns,
                  struct partitioner *out)
{
    if (self->gauge.is_useless)
        return pass_rows(self, eval, columns, out);
    int status = combiner_update(self, eval, columns);
    if (status == 0 && gauge_wants_empty(&self->gauge, hash_table_count(&self->table),
                                         bytes_of(self), self->memory.task))
        status = combiner_flush(self, self->layout->combined_kind, out);
    return status;
}

int combiner_spill_lists(struct combiner *self)
{
    const struct group_layout *layout = self->layout;
    struct task *task = self->memory.task;
    const struct engine *engine = task_context(task)->engine;
    SCOPED_BUFFER values = {0};
    if (self->memory.lists.used_bytes <=
        MAX(engine->held_limit / engine->threads / 8, engine->task_bytes))
        return check(self);
    for (size_t place = 0; place < hash_table_count(&self->table); place++)
        for (const struct state_field *field = layout->fields;
             field < layout->fields + layout->field_count; field++)
            if (field->aggregate->spill)
                field->aggregate->spill(hash_table_entry(&self->table, place) + field->offset,
                                        &self->memory, &values);
    arena_reset(&self->memory.lists);
    return spill_block_seal(task_context(task), &values, true, &self->memory.spilled, &task->error)
               ?: check(self);
}

int combiner_merge(struct combiner *self, struct eval *eval, bool are_raw, const char **rows,
                   uint32_t count)
{
    const struct group_layout *layout = self->layout;
    struct columns columns = rows_unpack_columns(
        rows, count, layout->keys.count + (are_raw ? layout->arg_count : 0), eval->arena);
    char *entries[BATCH_ROWS];
    int status = !columns.items ? error_no_memory(&self->memory.task->error)
                 : are_raw      ? combiner_update(self, eval, &columns)
                                : combiner_find(self, eval, &columns, entries);
    for (uint32_t i = 0; !are_raw && status == 0 && i < layout->field_count; i++) {
        const struct state_field *field = &layout->fields[i];
        for (size_t row = 0; row < count; row++)
            field->aggregate->merge(entries[row] + field->offset, &rows[row], &self->memory);
    }
    return status ? status : combiner_spill_lists(self);
}

int combiner_flush(struct combiner *self, unsigned kind, struct partitioner *out)
{
    const struct group_layout *layout = self->layout;
    struct task *task = self->memory.task;
    struct buffer *rows = &out->rows;
    for (size_t place = 0; place < hash_table_count(&self->table); place++) {
        const char *entry = hash_table_entry(&self->table, place);
        struct text spelling = spelling_of(self, place);
        size_t at = rows->size;
        char *to = partitioner_reserve(out, task, 1, spelling.size + layout->entry_bytes);
        if (!to)
            return error_status(&task->error);
        buffer_commit(rows, copy_with_slack(to + ROW_HEADER_BYTES, spelling.data, spelling.size));
        for (uint32_t i = 0; i < layout->field_count; i++)
            layout->fields[i].aggregate->encode(entry + layout->fields[i].offset, rows);
        partitioned_end(rows->data + at, rows->data + rows->size, kind,
                        hash_of_entry(entry, layout->keys.count - layout->unpartitioned_keys));
        if (partitioner_seal(out, task, false) < 0)
            return error_status(&task->error);
    }
    combiner_clear(self);
    return 0;
}

struct columns combiner_keys(const struct combiner *self, size_t first, uint32_t count,
                             struct arena *arena)
{
    const char *cursors[BATCH_ROWS];
    for (size_t i = 0; i < count; i++)
        cursors[i] = spelling_of(self, first + i).data;
    return rows_unpack_columns(cursors, count, self->layout->keys.count, arena);
}

void combiner_clear(struct combiner *self)
{
    hash_table_clear(&self->table);
    key_index_clear(&self->index);
    arena_reset(&self->memory.kept);
    memset(self->memory.unused, 0, sizeof self->memory.unused);
    arena_reset(&self->memory.lists);
    block_list_free(task_context(self->memory.task), &self->memory.spilled);
    self->spellings.size = self->spelling_ends.size = 0;
}

void combiner_free(struct combiner *self)
{
    hash_table_free(&self->table);
    key_index_free(&self->index);
    buffer_free(&self->spellings);
    buffer_free(&self->spelling_ends);
    arena_free(&self->memory.kept);
    arena_free(&self->memory.lists);
    block_list_free(task_context(self->memory.task), &self->memory.spilled);
}
