#include "engine/exec/scan/yearless.h"

#include "engine/base/waiting.h"
#include "engine/exec/core/pipeline.h"
#include "engine/values/time_format.h"
#include "engine/values/timestamp.h"

struct month_search {
    struct scan scan;
    struct buffer calls; /* const struct expr *: each time(column,format) with no year in it */
    struct file_schema file_schema;
    struct arena scratch;
    int month;
};

static void list_calls(const struct expr *expr, struct buffer *out)
{
    if (expr->op == OP_TIME && expr->value.type == VALUE_STRING &&
        !time_format_has_year(expr->value.data) && expr->args.items[0]->op == OP_NAME)
        buffer_append(out, &expr, sizeof(struct expr *));
    for (uint32_t i = 0; i < expr->args.count; i++)
        list_calls(expr->args.items[i], out);
}

static int month_of(struct month_search *search, uint32_t column, struct value value)
{
    struct value_room room;
    int month = value_is_text(value) ? time_yearless_month(value_bytes(value)) : 0;
    for (size_t i = 0; !month && i < BUFFER_COUNT(&search->calls, struct expr *); i++) {
        const struct expr *call = BUFFER_ITEMS(&search->calls, const struct expr *)[i];
        if (names_find(&search->file_schema.columns, text_of(call->args.items[0]->name)) ==
            (int)column)
            month =
                time_formatted_month(value_text(value, &room), call->value.data, &search->scratch);
    }
    return month;
}

static int search_batch(struct scan *scan, struct batch *batch)
{
    struct month_search *search = (struct month_search *)scan;
    uint32_t rows = batch->count; /* those before the first that is known to have a month */
    for (uint32_t column = 0; rows && column < names_count(&search->file_schema.columns);
         column++) {
        const struct vector *vector =
            batch_load_vector(batch, column, selection_of_all(rows), &search->scratch);
        for (uint32_t row = 0; row < rows && !search->scratch.failed; row++) {
            int month = month_of(search, column, vector_cell(vector, row));
            if (month) {
                search->month = month;
                rows = row;
            }
        }
        if (search->scratch.failed)
            return error_no_memory(scan->err);
        arena_reset(&search->scratch);
    }
    if (cancel_is_requested())
        return error_cancelled(scan->err);
    return search->month ? STOP : 0;
}

/* Bad records are left for the query's own scan to judge. */
static int pass_over(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    return 0;
}

static int give_up(struct scan *scan, uint64_t offset, const char *reason)
{
    return error_set(scan->err, EINVAL, "%s: %s", input_file(scan->input)->path, reason);
}

static int search_file(struct month_search *search, const struct query *query,
                       const struct input_file *file, struct error *err)
{
    SCOPED_INPUT *input = NULL;
    struct split whole = {.end = UINT64_MAX, .exact = true};
    if (input_open(file, false, &input, err) < 0)
        return error_status(err);
    search->scan = (struct scan){.input = input,
                                 .file_schema = &search->file_schema,
                                 .options = &query->read,
                                 .split = &whole,
                                 .block_bytes = 128 * KIB,
                                 .err = err,
                                 .emit = search_batch,
                                 .reject = pass_over,
                                 .refuse = give_up};
    int status = file->format->probe(input, &query->read, &search->file_schema, &whole.begin, err);
    if (status < 0)
        error_prefix(err, "%s: ", file->path);
    else
        status = file->format->scan(&search->scan);
    search->scan.split = NULL;
    file_schema_free(&search->file_schema);
    search->file_schema = (struct file_schema){0};
    return input_conclude(input, MIN(status, 0), err);
}

int table_find_first_month(struct table *table, struct error *err)
{
    struct month_search search = {.month = table->precedent ? table->precedent->first_month : 0};
    for (const struct step *step = table->query->steps; step; step = step->next)
        for (const struct item *item = step->items; item; item = item->next)
            list_calls(item->expr, &search.calls);
    int status = buffer_check(&search.calls, err);
    for (uint32_t place = 0; place < table->count && status == 0 && !search.month; place++)
        status = search_file(&search, table->query, table->files[place].input, err);
    table->columns.first_month = search.month;
    buffer_free(&search.calls);
    arena_free(&search.scratch);
    return status;
}
