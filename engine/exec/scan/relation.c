#include "engine/exec/scan/relation.h"

#include "engine/exec/scan/scan.h"

#include <stdlib.h>

int relation_begin(const struct query *query, struct relation *relation, struct error *err)
{
    relation->query = query;
    size_t joins = 0;
    for (const struct step *step = query->steps; step; step = step->next)
        joins += step->side != NULL;
    if (joins && !(relation->sides = calloc(joins, sizeof *relation->sides)))
        return error_no_memory(err);
    return 0;
}

int relation_list_sides(const struct catalog *catalog, const struct query *query,
                        struct cancel_token *cancel_token, struct relation *relation,
                        struct error *err)
{
    if (relation_begin(query, relation, err) < 0)
        return error_status(err);
    for (const struct step *step = query->steps; step; step = step->next) {
        if (!step->side)
            continue;
        struct relation *side = &relation->sides[relation->side_count++];
        side->listing.notes_passed = relation->listing.notes_passed;
        if (relation_list(catalog, step->side, cancel_token, side, err) < 0)
            return error_status(err);
    }
    return 0;
}

int relation_list(const struct catalog *catalog, const struct query *query,
                  struct cancel_token *cancel_token, struct relation *relation, struct error *err)
{
    return relation_list_sides(catalog, query, cancel_token, relation, err)
               ?: listing_make(catalog, query, cancel_token, &relation->listing, err);
}

static int add_rows(const struct table *table, const struct table_file *file, double *rows,
                    struct error *err)
{
    enum { BYTES_PER_FIELD = 8, COMPRESSION_RATIO = 4 };
    const struct input_file *input = file->input;
    SCOPED_SCHEMA_VIEW view = {0};
    if (!input->format->count_rows)
        *rows += (double)input->identity.size * (input->compression ? COMPRESSION_RATIO : 1) /
                 BYTES_PER_FIELD / names_count(&table->columns.names);
    else if (table_file_view(file, &view, err) == 0)
        *rows += (double)input->format->count_rows(&view.file_schema);
    else
        return error_status(err);
    return 0;
}

static int open_tables(struct context *context, struct relation *relation, bool thorough,
                       struct error *err)
{
    struct table *table = &relation->table;
    table_free(table);
    for (uint32_t i = 0; i < relation->side_count; i++) {
        if (open_tables(context, &relation->sides[i], thorough, err) < 0)
            return error_status(err);
        if (i)
            relation->sides[i - 1].input.next = &relation->sides[i].input;
    }
    relation->input = (struct plan_input){relation->query,
                                          &table->columns,
                                          0,
                                          true,
                                          relation->side_count ? &relation->sides->input : NULL,
                                          NULL};
    table->query = relation->query;
    table->precedent = relation->precedent;
    table->only_counts = relation->only_counts && !relation->query->read.skip_bad;
    if (table_make(context, &relation->listing, thorough, table, err) < 0)
        return error_status(err);
    for (const struct table_file *file = table->files; file < table->files + table->count; file++) {
        if (file->verdict != FILE_READ)
            continue;
        const struct format *format = file->input->format;
        relation->input.has_row_origins &= format->starts_at_any_record || format->is_columnar;
        context->progress->bytes_total += file->input->identity.size;
        if (add_rows(table, file, &relation->input.rows, err) < 0)
            return error_status(err);
    }
    return 0;
}

static int bind(struct relation *relation, struct error *err)
{
    plan_free(&relation->plan);
    return plan_bind(&relation->input, buffer_text(&relation->labels), &relation->plan, err);
}

static bool has_unopened_file(const struct relation *relation)
{
    for (uint32_t i = 0; i < relation->table.count; i++)
        if (relation->table.files[i].verdict == FILE_OUT_BY_PATH)
            return true;
    for (uint32_t i = 0; i < relation->side_count; i++)
        if (has_unopened_file(&relation->sides[i]))
            return true;
    return false;
}

static int bind_thoroughly(struct context *context, struct relation *relation, struct error *err)
{
    if (err->code != EINVAL || !has_unopened_file(relation))
        return error_status(err);
    /* The column that was not found may be in a file that its path ruled out. */
    *err = (struct error){0};
    context->files.size = 0;
    context->progress->bytes_total = context->progress->bytes_done = 0;
    return open_tables(context, relation, true, err) ?: bind(relation, err);
}

int relation_plan(struct context *context, struct relation *relation, struct error *err)
{
    return open_tables(context, relation, false, err) < 0 ? bind_thoroughly(context, relation, err)
                                                          : relation_replan(context, relation, err);
}

int relation_replan(struct context *context, struct relation *relation, struct error *err)
{
    return bind(relation, err) < 0 ? bind_thoroughly(context, relation, err) : 0;
}

void relation_free(struct relation *relation)
{
    for (uint32_t i = 0; i < relation->side_count; i++)
        relation_free(&relation->sides[i]);
    free(relation->sides);
    buffer_free(&relation->labels);
    plan_free(&relation->plan);
    table_free(&relation->table);
    listing_free(&relation->listing);
    *relation = (struct relation){0};
}
