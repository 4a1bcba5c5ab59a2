/*
 * JSON and XML reveal columns as they go. Where a query shows all columns, or names one that a
 * file's head lacks, such files are first read through for their names. So a plan's columns are
 * always final.
 */
#include "engine/exec/scan/scan.h"

static bool names_are_known(struct names *known, struct names *made, const struct expr *expr)
{
    if (expr->op == OP_NAME)
        return names_find_exact(known, text_of(expr->name)) >= 0 ||
               names_find_exact(made, text_of(expr->name)) >= 0;
    if (expr->op == OP_MEMBER && names_find_exact(known, expr->source) >= 0)
        return true;
    for (uint32_t i = 0; i < expr->args.count; i++)
        if (!names_are_known(known, made, expr->args.items[i]))
            return false;
    return true;
}

/* Whether no further column of the file could change the result. */
static bool head_is_enough(const struct table *table, const struct table_file *file)
{
    SCOPED_NAMES made = {0};
    struct error ignored = {0};
    const char *path = file->input->path;
    names_add(&made, text_of("_file"), &ignored);
    for (struct partition partition; partition_take(&path, &made.arena, &partition);)
        names_add(&made, partition.key, &ignored);
    for (const struct step *step = table->query->steps; step; step = step->next) {
        for (const struct item *item = step->items; item; item = item->next) {
            if (!names_are_known(&file->column_map->file_schema.columns, &made, item->expr))
                return false;
            if (step->kind == STEP_SET)
                names_add(&made, text_of(item->name), &ignored);
        }
        if (step->side || (step->kind == STEP_DISTINCT && !step->items))
            return false;
        if (step->kind == STEP_COLS || step->kind == STEP_AGG ||
            (step->kind == STEP_BY && !(step->next && step->next->kind == STEP_AGG)))
            return true;
    }
    return table->only_counts;
}

struct discovery {
    struct oper base;
    struct table *table;
    struct table_file *file; /* whose columns are being gathered */
    struct file_schema file_schema;
};

static int settle(struct discovery *discovery, struct error *err)
{
    int status = discovery->file ? table_set_file_schema(discovery->table, discovery->file,
                                                         &discovery->file_schema, err)
                                 : 0;
    file_schema_free(&discovery->file_schema);
    discovery->file_schema = (struct file_schema){0};
    return status;
}

static int add_name(struct file_schema *file_schema, struct text name, char dialect,
                    struct error *err)
{
    if (names_find_exact(&file_schema->columns, name) >= 0)
        return 0;
    buffer_append_byte(&file_schema->dialects, dialect);
    return names_add(&file_schema->columns, name, err);
}

static int turn_to(struct discovery *discovery, struct table_file *file, struct error *err)
{
    if (settle(discovery, err) < 0)
        return error_status(err);
    const struct file_schema *head = &file->column_map->file_schema;
    discovery->file = file;
    discovery->file_schema.splittable = head->splittable;
    buffer_append_text(&discovery->file_schema.syntax, buffer_text(&head->syntax));
    for (uint32_t column = 0; column < names_count(&head->columns); column++)
        if (add_name(&discovery->file_schema, text_of(names_at(&head->columns, column)),
                     head->dialects.data[column], err) < 0)
            return error_status(err);
    return 0;
}

/* task->bytes holds, for each file, its place in the task and then names, each after its size + 1.
 */
static int commit(struct oper *self, struct task *task, struct error *err)
{
    struct discovery *discovery = (struct discovery *)self;
    char dialect = (char)dialect_of_late_column(&discovery->table->query->read);
    for (const char *from = task->bytes.data; from < task->bytes.data + task->bytes.size;) {
        size_t size = varint_take(&from);
        struct table_file *file =
            size ? discovery->file
                 : &discovery->table->files[task->first_part + varint_take(&from)];
        if (file != discovery->file && turn_to(discovery, file, err) < 0)
            return error_status(err);
        if (size &&
            add_name(&discovery->file_schema, (struct text){from, size - 1}, dialect, err) < 0) {
            error_prefix(err, "%s: ", file->input->path);
            return error_status(err);
        }
        from += size ? size - 1 : 0;
    }
    return 0;
}

/* A bad record past a satisfied head: fails nothing, so it is left for the scan to judge. */
static bool may_forgive(const struct query *query)
{
    for (const struct step *step = query->steps; step; step = step->next)
        if (step->kind == STEP_HEAD)
            return true;
    return query->read.skip_bad;
}

static int ignore_rows(struct oper *self, struct frame *frame)
{
    return 0;
}

static const struct expr_list *sign(const struct oper *self, struct buffer *out)
{
    static const struct expr_list none;
    buffer_printf(out, "names %d", may_forgive(((const struct discovery *)self)->table->query));
    return &none;
}

int table_discover(struct context *context, struct table *table, struct error *err)
{
    static const struct oper_ops ops = {
        .push = ignore_rows, .commit = commit, .restore = oper_restore_as_is, .sign = sign};
    bool any = false;
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        file->is_surveyed = file->column_map && file->column_map->file_schema.open_ended &&
                            !head_is_enough(table, file);
        context->progress->bytes_total += file->is_surveyed ? file->input->identity.size : 0;
        any |= file->is_surveyed;
    }
    if (!any)
        return 0;
    struct discovery discovery = {.base.ops = &ops, .table = table};
    struct scanner scanner;
    scanner_init(&scanner, context, table, NULL);
    pipeline_run_scan(&(struct pipeline){.context = context,
                                         .source = &scanner.base,
                                         .first = &discovery.base,
                                         .skips_bad = may_forgive(table->query)},
                      &scanner, NULL, err);
    scanner_free(&scanner);
    settle(&discovery, err);
    return err->code ? error_status(err) : 0;
}
