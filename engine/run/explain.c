/* The text of `plan`. */
#include "engine/cache/reuse.h"
#include "engine/exec/operators/writer.h"
#include "engine/run/leaves.h"

#include <inttypes.h>

static void explain_dialect(const struct file_schema *file_schema, struct buffer *out)
{
    unsigned dialects = 0;
    for (size_t column = 0; column < file_schema->dialects.size; column++)
        dialects |= (uint8_t)file_schema->dialects.data[column];
    buffer_printf(out, "%s%s%s", dialects & DIALECT_COMMA ? ", decimal comma" : "",
                  dialects & DIALECT_DMY ? ", day before month" : "",
                  dialects & DIALECT_MDY ? ", month before day" : "");
}

static void explain_file(const struct table_file *file, int indent, struct buffer *out)
{
    const struct input_file *input = file->input;
    buffer_printf(out, "%*s%s ", indent, "", file->verdict == FILE_READ ? "read" : "pass over");
    text_show(text_of(input->path), out);
    if (file->verdict != FILE_READ) {
        buffer_printf(out, ": its %s shows that the filter cannot be true\n",
                      file->verdict == FILE_OUT_BY_PATH ? "path" : "header");
        return;
    }
    buffer_printf(out, ": %" PRIu64 " bytes, ", input->identity.size);
    if (input->compression)
        buffer_printf(out, "%s, ", input->compression->extension);
    if (input->encoding)
        buffer_printf(out, "%s, ", input->encoding);
    SCOPED_SCHEMA_VIEW view = {0};
    if (table_file_view(file, &view, &(struct error){0}) < 0) {
        out->failed = true;
        return;
    }
    input->format->describe(&view.file_schema, out);
    if (view.file_schema.open_ended)
        buffer_printf(out, ", to which later records may add");
    explain_dialect(&view.file_schema, out);
    buffer_append_byte(out, '\n');
}

static void explain_relation(const struct relation *relation, int indent, struct buffer *out)
{
    const struct table *table = &relation->table;
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        explain_file(file, indent, out);
    const struct passed_file *passed = BUFFER_ITEMS(&relation->listing.passed, struct passed_file);
    for (size_t i = 0; i < BUFFER_COUNT(&relation->listing.passed, struct passed_file); i++) {
        buffer_printf(out, "%*spass over ", indent, "");
        text_show(text_of(passed[i].path), out);
        buffer_printf(out, ": %s\n", passed[i].reason);
    }
    const struct relation *side = relation->sides;
    for (const struct step *step = relation->query->steps; step; step = step->next) {
        buffer_printf(out, "%*sstep %s\n", indent, "", step->text);
        if (step->side)
            explain_relation(side++, indent + 4, out);
    }
}

static void explain_cache(const struct request *request, struct buffer *out)
{
    struct disk_cache *disk_cache = request->engine->disk_cache;
    size_t before = out->size;
    for (const struct sink_type *const *sink = request->engine->catalog->sinks; disk_cache && *sink;
         sink++)
        if (disk_cache_has(disk_cache, request_leaf_key(request, (struct leaf){.sink = *sink})))
            buffer_printf(out, "cached out.%s\n", (*sink)->extension);
    const char *const others[] = {"count", "schema", "rejects.csv"};
    for (size_t i = 0; disk_cache && i < COUNT_OF(others); i++) {
        struct leaf leaf;
        if (leaf_find(request->engine->catalog, others[i], &leaf) &&
            disk_cache_has(disk_cache, request_leaf_key(request, leaf)))
            buffer_printf(out, "cached %s\n", others[i]);
    }
    if (out->size == before)
        buffer_printf(out, "no result is cached\n");
}

static void explain_partials(struct context *context, const struct request *request,
                             struct buffer *out)
{
    const struct relation *relation = &request->relation;
    const struct table *table = &relation->table;
    SCOPED_ARENA arena = {0};
    struct reusable_bytes *files = ARENA_NEW(&arena, struct reusable_bytes, table->count);
    struct sink csv = {.type = request->leaf.sink,
                       .width = relation->plan.columns.count,
                       .names = relation->plan.names};
    struct writer writer;
    writer_init(&writer, context, &csv, &relation->plan.columns);
    out->failed |= !files;
    if (!files || !context->engine->disk_cache)
        return;
    partials_foresee(context, relation, &writer.base, files);
    for (uint32_t place = 0; place < table->count; place++) {
        if (!files[place].bytes)
            continue;
        buffer_printf(out, "reuse ");
        text_show(text_of(table->files[place].input->path), out);
        buffer_printf(out, ": partial results for %" PRIu64 " bytes%s\n", files[place].bytes,
                      files[place].is_current ? "" : ", if those are found unchanged");
    }
}

void explain(struct context *context, const struct request *request, struct buffer *out)
{
    const struct plan *plan = &request->relation.plan;
    explain_relation(&request->relation, 0, out);
    if (plan->zone)
        buffer_printf(out, "times print in %s\n", plan->zone->name);
    buffer_printf(out, "columns");
    for (uint32_t column = 0; column < plan->columns.count; column++) {
        buffer_printf(out, column ? ", " : " ");
        text_show(text_of(plan->names[column]), out);
    }
    buffer_append_byte(out, '\n');
    if (context->engine->residents)
        cached_columns_describe(context, plan, out);
    explain_partials(context, request, out);
    explain_cache(request, out);
}
