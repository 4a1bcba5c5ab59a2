/*
 * JSON and XML reveal columns as they go. Where a query shows all columns, or names one that a
 * file's head lacks, such files are first read through for their names. So a plan's columns are
 * always final.
 */
#include "engine/exec/scan/markers.h"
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
    SCOPED_SCHEMA_VIEW view = {0};
    struct error ignored = {0};
    if (table_file_view(file, &view, &ignored) < 0)
        return false;
    const char *path = file->input->path;
    names_add(&made, text_of("_file"), &ignored);
    for (struct path_column partition; partition_take(&path, &made.arena, &partition);)
        names_add(&made, partition.key, &ignored);
    for (const struct step *step = table->query->steps; step; step = step->next) {
        for (const struct item *item = step->items; item; item = item->next) {
            if (!names_are_known(view.columns, &made, item->expr))
                return false;
            if (step_has(step, NEEDS_NAMES))
                names_add(&made, text_of(item->name), &ignored);
        }
        if (step_has(step, HAS_SIDE | USES_ALL_COLUMNS) ||
            (step->kind == STEP_DISTINCT && !step->items))
            return false;
        if (step->kind == STEP_COLS || step->kind == STEP_AGG ||
            (step->kind == STEP_BY && !(step->next && step->next->kind == STEP_AGG)))
            return true;
    }
    return table->only_counts;
}

/* a.b is a column if a file has one of that name, however late. */
static void watch_members(struct table *table, const struct expr *expr)
{
    if (expr->op == OP_MEMBER)
        buffer_append(&table->watched, &expr->source, sizeof expr->source);
    for (uint32_t i = 0; i < expr->args.count; i++)
        watch_members(table, expr->args.items[i]);
}

static int watch_all(struct table *table, struct error *err)
{
    for (const struct step *step = table->query->steps; step; step = step->next)
        for (const struct item *item = step->items; item; item = item->next)
            watch_members(table, item->expr);
    return buffer_check(&table->watched, err);
}

struct discovery {
    struct oper base;
    struct table *table;
    struct table_file *file; /* whose columns are being gathered */
    struct file_schema file_schema;
    struct buffer seen; /* in a survey of markers: a byte for each column */
    enum survey survey;
};

static int settle(struct discovery *discovery, struct error *err)
{
    char *dialects = discovery->file_schema.dialects.data;
    for (size_t column = 0;
         column < MIN(discovery->seen.size, discovery->file_schema.dialects.size); column++)
        if (discovery->seen.data[column] != SAW_MEASURE)
            dialects[column] &= ~DIALECT_MEASURES;
    discovery->seen.size = 0;
    int status =
        discovery->file && !err->code
            ? table_set_file_schema(discovery->table, discovery->file, &discovery->file_schema, err)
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
    SCOPED_SCHEMA_VIEW view = {0};
    if (settle(discovery, err) < 0 || table_file_view(file, &view, err) < 0)
        return error_status(err);
    const struct file_schema *head = &view.file_schema;
    discovery->file = file;
    discovery->file_schema.splittable = head->splittable;
    discovery->file_schema.is_mostly_bad = head->is_mostly_bad;
    discovery->file_schema.open_ended = head->open_ended && discovery->survey == SURVEY_MARKERS;
    buffer_append_text(&discovery->file_schema.syntax, buffer_text(&head->syntax));
    for (uint32_t column = 0; column < names_count(&head->columns); column++)
        if (add_name(&discovery->file_schema, text_of(names_at(&head->columns, column)),
                     head->dialects.data[column], err) < 0)
            return error_status(err);
    return 0;
}

static int add_finding(struct discovery *discovery, struct text finding, struct error *err)
{
    struct buffer *seen = &discovery->seen;
    unsigned dialect = dialect_of_late_column(&discovery->table->query->read) | DIALECT_MEASURES;
    if (discovery->survey == SURVEY_NAMES)
        return add_name(&discovery->file_schema, finding, (char)dialect, err);
    buffer_fill(seen, 0, finding.size - seen->size);
    for (size_t column = 0; column < seen->size; column++)
        seen->data[column] = (char)(seen->data[column] | finding.data[column]);
    return buffer_check(seen, err);
}

/* task->bytes holds, for each file, its place in the task and then findings, each after its size
 * + 1.
 */
static int commit(struct oper *self, struct task *task, struct error *err)
{
    struct discovery *discovery = (struct discovery *)self;
    for (const char *from = task->bytes.data; from < task->bytes.data + task->bytes.size;) {
        size_t size = varint_take(&from);
        struct table_file *file =
            size ? discovery->file
                 : &discovery->table->files[task->first_part + varint_take(&from)];
        if (file != discovery->file && turn_to(discovery, file, err) < 0)
            return error_status(err);
        if (size && add_finding(discovery, (struct text){from, size - 1}, err) < 0) {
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
    const struct discovery *discovery = (const struct discovery *)self;
    buffer_printf(out, "survey %d %d", discovery->survey, may_forgive(discovery->table->query));
    return &none;
}

static bool needs_survey(const struct context *context, const struct table *table,
                         const struct table_file *file, enum survey survey)
{
    if (!file->column_map || context->has_final_schemas)
        return false;
    if (survey == SURVEY_NAMES)
        return file->column_map->open_ended &&
               (context->precautions & FINDS_ALL_NAMES || !head_is_enough(table, file));
    bool has_guess = false;
    for (size_t column = 0; column < file->column_map->width; column++)
        has_guess |= file->dialects[column] & DIALECT_MEASURES;
    return has_guess && file->verdict == FILE_READ && !file->input->format->has_checked_dialects;
}

static int run_survey(struct context *context, struct table *table, enum survey survey,
                      struct error *err)
{
    static const struct oper_ops ops = {
        .push = ignore_rows, .commit = commit, .restore = oper_restore_as_is, .sign = sign};
    bool any = false;
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        file->survey = needs_survey(context, table, file, survey) ? survey : SURVEY_NONE;
        context->progress->bytes_total += file->survey ? file->input->identity.size : 0;
        any |= file->survey;
    }
    if (!any)
        return 0;
    struct discovery discovery = {.base.ops = &ops, .table = table, .survey = survey};
    struct scanner scanner;
    scanner_init(&scanner, context, table, NULL);
    pipeline_run_scan(&(struct pipeline){.context = context,
                                         .source = &scanner.base,
                                         .first = &discovery.base,
                                         .skips_bad = may_forgive(table->query)},
                      &scanner, err);
    scanner_free(&scanner);
    settle(&discovery, err);
    buffer_free(&discovery.seen);
    return err->code ? error_status(err) : 0;
}

int table_discover(struct context *context, struct table *table, struct error *err)
{
    return watch_all(table, err) < 0 ? error_status(err)
                                     : run_survey(context, table, SURVEY_NAMES, err);
}

int table_check_markers(struct context *context, struct table *table, struct error *err)
{
    return context->precautions & CHECKS_MARKERS ? run_survey(context, table, SURVEY_MARKERS, err)
                                                 : 0;
}
