#include "formats/sources/merged_rows.h"

#include "engine/base/waiting.h"
#include "formats/sources/spelling.h"

/* Every line that may be a row is one, so that none is lost. */
static const struct read_options AS_FOUND = {.header = SETTING_OPEN,
                                             .skip = SETTING_OPEN,
                                             .footer = SETTING_OPEN,
                                             .comment = NO_COMMENTS,
                                             .repeats = LINES_KEEP,
                                             .totals = LINES_KEEP,
                                             .quoting = QUOTING_DOUBLE};

struct walk {
    struct scan scan;
    struct merged_rows *rows;
    bool replaces;
    bool has_valueless_row;  /* among the old rows of delimited text */
    const char *replacement; /* the next old row's */
    merged_visitor *visit;
    void *context;
    struct names late; /* the columns that the file's head lacks */
};

static void take_new_row(struct merged_rows *rows, const char **from, uint32_t row)
{
    for (uint32_t column = 0; column < rows->merge->new.width; column++)
        cells_column(&rows->cells, rows->places[column])[row] = value_decode(from);
}

/* Delimited text gives such a row "" for its first field, which as a key is not missing. */
static bool is_valueless(const struct cells *cells, uint32_t row)
{
    for (uint32_t column = 0; column < cells->columns; column++) {
        struct value value = cells_column(cells, column)[row];
        if (value.type != VALUE_MISSING && (column || !value_is_text(value) || value.size))
            return false;
    }
    return true;
}

static int pass_on(struct walk *walk)
{
    struct merged_rows *rows = walk->rows;
    if (cancel_is_requested())
        return error_cancelled(walk->scan.err);
    if (rows->scratch.failed)
        return error_no_memory(walk->scan.err);
    int status = rows->cells.rows ? walk->visit(walk->context, &rows->cells, walk->scan.err) : 0;
    rows->cells.rows = 0;
    arena_reset(&rows->scratch);
    return status;
}

static void clear_columns(struct cells *cells, uint32_t first)
{
    memset(cells_column(cells, first), 0,
           (size_t)(cells->columns - first) * cells->stride * sizeof *cells->values);
}

static int refuse(struct scan *scan, uint64_t offset, const char *reason)
{
    return error_set(scan->err, EINVAL, "%s cannot be added to: %s", input_file(scan->input)->path,
                     reason);
}

static int reject(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    return refuse(scan, offset, reason);
}

static bool has_replacement_left(const struct walk *walk)
{
    struct text all = walk->rows->replacements.encoded;
    return walk->replacement < all.data + all.size;
}

static int replace_row(struct walk *walk, uint32_t row)
{
    if (!has_replacement_left(walk))
        return refuse(&walk->scan, 0, "it changed meanwhile; run the stage again");
    const char *values = walk->replacement;
    for (uint32_t column = 0; column < walk->rows->merge->new.width; column++)
        value_decode(&walk->replacement);
    if (value_decode(&walk->replacement).type != VALUE_MISSING)
        take_new_row(walk->rows, &values, row);
    return 0;
}

static int load_old_rows(struct walk *walk, struct batch *batch, struct selection selection)
{
    struct merged_rows *rows = walk->rows;
    uint32_t width = names_count(&rows->file_schema.columns);
    clear_columns(&rows->cells, width);
    rows->cells.rows = selection.count;
    for (uint32_t column = 0; column < width; column++) {
        struct value *values = cells_column(&rows->cells, column);
        batch_load_cells(batch, column, selection, values, &rows->scratch);
        for (uint32_t row = 0; row < selection.count; row++)
            if (values[row].type == VALUE_FAILED)
                return refuse(&walk->scan, 0, excerpt_of(value_bytes(values[row])).text);
    }
    for (uint32_t row = 0; walk->replaces && row < selection.count; row++) {
        if (replace_row(walk, row) < 0)
            return error_status(walk->scan.err);
        walk->has_valueless_row |= rows->merge->sink->separator && is_valueless(&rows->cells, row);
    }
    return pass_on(walk);
}

static int emit(struct scan *scan, struct batch *batch)
{
    struct walk *walk = (struct walk *)scan;
    uint16_t numbers[BATCH_ROWS];
    for (uint32_t row = 0, count; walk->visit && row < batch->count; row += count) {
        count = MIN(batch->count - row, walk->rows->cells.stride);
        for (uint32_t i = 0; i < count; i++)
            numbers[i] = (uint16_t)(row + i);
        if (load_old_rows(walk, batch, (struct selection){numbers, count}) < 0)
            return error_status(scan->err);
    }
    return 0;
}

static int walk_old(struct walk *walk)
{
    struct merged_rows *rows = walk->rows;
    struct split whole = {.begin = rows->data_offset, .end = UINT64_MAX, .exact = true};
    struct scan *scan = &walk->scan;
    *scan = (struct scan){.input = rows->input,
                          .file_schema = &rows->file_schema,
                          .options = &AS_FOUND,
                          .split = &whole,
                          .block_bytes = 128 * KIB,
                          .err = scan->err,
                          .emit = emit,
                          .reject = reject,
                          .discover = scan->discover,
                          .refuse = refuse};
    int status = rows->merge->old.format->scan(scan);
    scan->split = NULL;
    if (status >= 0 && walk->replaces && has_replacement_left(walk))
        return refuse(scan, 0, "one of its keys equals several new ones, as 3.1 does 3.1 and 3.10");
    return status;
}

static int walk_new(struct walk *walk)
{
    struct merged_rows *rows = walk->rows;
    struct text encoded = walk->replaces ? rows->additions.encoded : rows->merge->new.encoded;
    clear_columns(&rows->cells, 0);
    for (const char *from = encoded.data; from < encoded.data + encoded.size;) {
        take_new_row(rows, &from, rows->cells.rows);
        rows->cells.rows +=
            !(walk->has_valueless_row && is_valueless(&rows->cells, rows->cells.rows));
        if (rows->cells.rows == rows->cells.stride && pass_on(walk) < 0)
            return error_status(walk->scan.err);
    }
    return pass_on(walk);
}

int merged_rows_walk(struct merged_rows *rows, enum merged_part part, merged_visitor *visit,
                     void *context, struct error *err)
{
    struct walk walk = {.scan.err = err,
                        .rows = rows,
                        .replaces = rows->is_matched && part == MERGED_ALL,
                        .replacement = rows->replacements.encoded.data,
                        .visit = visit,
                        .context = context};
    if (part & MERGED_OLD && rows->input && walk_old(&walk) < 0)
        return error_status(err);
    return part & MERGED_NEW ? walk_new(&walk) : 0;
}

static int discover(struct scan *scan, struct text name)
{
    struct names *late = &((struct walk *)scan)->late;
    return names_find_exact(late, name) >= 0 ? 0 : MIN(names_add(late, name, scan->err), 0);
}

static int add_late_columns(struct merged_rows *rows, struct error *err)
{
    struct walk walk = {.scan = {.err = err, .discover = discover}, .rows = rows};
    int status = walk_old(&walk);
    for (uint32_t i = 0; status >= 0 && i < names_count(&walk.late); i++) {
        buffer_append_byte(&rows->file_schema.dialects, (char)dialect_of_late_column(&AS_FOUND));
        status = names_add(&rows->file_schema.columns, text_of(names_at(&walk.late, i)), err);
    }
    names_free(&walk.late);
    return status < 0 ? status : buffer_check(&rows->file_schema.dialects, err);
}

static int open_old(struct merged_rows *rows, struct error *err)
{
    const struct input_file *old = &rows->merge->old;
    if (input_open(old, false, &rows->input, err) < 0)
        return error_status(err);
    if (old->format->probe(rows->input, &AS_FOUND, &rows->file_schema, &rows->data_offset, err) <
        0) {
        error_prefix(err, "%s cannot be added to: ", old->path);
        return error_status(err);
    }
    if (rows->file_schema.open_ended && add_late_columns(rows, err) < 0)
        return error_status(err);
    for (uint32_t column = 0; column < names_count(&rows->file_schema.columns); column++)
        if (names_add(&rows->columns, text_of(names_at(&rows->file_schema.columns, column)), err) <
            0)
            return error_status(err);
    return 0;
}

static int place_columns(struct merged_rows *rows, struct error *err)
{
    const struct file_merge *merge = rows->merge;
    /* A header or a schema fixes the columns; in JSON and XML each record names its own. */
    bool is_fixed =
        names_count(&rows->columns) && (merge->sink->separator || !merge->sink->is_text);
    for (uint32_t column = 0; column < merge->new.width; column++) {
        struct text name = text_of(merge->new.names[column]);
        int place = names_find(&rows->file_schema.columns, name);
        for (uint32_t other = 0; place >= 0 && other < column; other++)
            place = rows->places[other] == (uint32_t)place ? NAME_ABSENT : place;
        if (place < 0 && is_fixed)
            return error_set(err, EINVAL,
                             "%s has no column \"%s\"; drop: it, or say mode = replace",
                             merge->old.path, excerpt_of(name).text);
        if (place < 0 && (place = names_add(&rows->columns, name, err)) < 0)
            return place;
        rows->places[column] = (uint32_t)place;
    }
    return 0;
}

static int check_spellings(struct merged_rows *rows, struct error *err)
{
    const struct file_merge *merge = rows->merge;
    const struct buffer *dialects = &rows->file_schema.dialects;
    for (const char *from = merge->new.encoded.data;
         from < merge->new.encoded.data + merge->new.encoded.size;) {
        for (uint32_t column = 0; column < merge->new.width; column++) {
            struct value value = value_decode(&from);
            uint32_t place = rows->places[column];
            const char *clash = place < dialects->size
                                    ? spelling_clash(value, (uint8_t)dialects->data[place])
                                    : NULL;
            struct value_room room;
            if (UNLIKELY(clash))
                return error_set(
                    err, EINVAL,
                    "%s cannot be added to: column \"%s\" would get \"%s\", but the file has %s",
                    merge->old.path, excerpt_of(text_of(merge->new.names[column])).text,
                    excerpt_of(value_text(value, &room)).text, clash);
        }
    }
    return 0;
}

static int hold_match(const struct file_merge *merge, enum match match, struct held_rows *held,
                      struct error *err)
{
    held->final = merge->sink;
    if (merge->order->match(merge->order, match, &holding_sink, held, err) < 0) {
        error_prefix(err, "%s cannot be added to: ", merge->old.path);
        return error_status(err);
    }
    if (held->width != merge->new.width + (match == MATCH_REPLACEMENTS))
        return error_set(err, EINVAL, "upsert keeps names such as _k0_ and _m0_ for its own use");
    return held_rows_map(held, err);
}

static int match_keys(struct merged_rows *rows, struct error *err)
{
    const struct write_order *order = rows->merge->order;
    for (uint32_t i = 0; i < order->key_count; i++)
        if (names_find(&rows->file_schema.columns, text_of(order->keys[i])) < 0)
            return error_set(err, EINVAL, "%s has no key column \"%s\"", order->path,
                             order->keys[i]);
    if (hold_match(rows->merge, MATCH_REPLACEMENTS, &rows->replacements, err) < 0)
        return error_status(err);
    return hold_match(rows->merge, MATCH_ADDITIONS, &rows->additions, err);
}

int merged_rows_open(struct merged_rows *rows, const struct file_merge *merge, struct error *err)
{
    rows->merge = merge;
    rows->places = ARENA_NEW(&rows->arena, uint32_t, merge->new.width + 1);
    if (rows->arena.failed)
        return error_no_memory(err);
    if ((merge->old.identity.size && open_old(rows, err) < 0) || place_columns(rows, err) < 0 ||
        (rows->input && merge->sink->is_text && check_spellings(rows, err) < 0))
        return error_status(err);
    /* An old row's NA is written back as NA, not as a missing value. */
    for (size_t column = 0; column < rows->file_schema.dialects.size; column++)
        BUFFER_ITEMS(&rows->file_schema.dialects, uint8_t)[column] &= (uint8_t)~DIALECT_MEASURES;
    uint32_t width = names_count(&rows->columns), stride = batch_rows_for(width);
    rows->cells = (struct cells){ARENA_NEW(&rows->arena, struct value, (size_t)width * stride + 1),
                                 0, width, stride};
    if (!rows->cells.values)
        return error_no_memory(err);
    rows->is_matched =
        merge->order->mode == WRITE_UPSERT && names_count(&rows->file_schema.columns);
    return rows->is_matched ? match_keys(rows, err) : 0;
}

void merged_rows_free(struct merged_rows *rows)
{
    input_close(&rows->input);
    file_schema_free(&rows->file_schema);
    names_free(&rows->columns);
    held_rows_free(&rows->replacements);
    held_rows_free(&rows->additions);
    arena_free(&rows->arena);
    arena_free(&rows->scratch);
}
