/*
 * Finds what is sure to fail before anything runs. Each query is planned against its real inputs,
 * with a file of no rows standing in for each stage that it reads.
 */
#include "engine/base/alloc_guard.h"
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/utf8.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/spark/runner.h"
#include "engine/jobs/state/fingerprint.h"
#include "engine/jobs/state/positions.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/values/nested.h"

struct checker {
    const struct job *job;
    const struct job_spec *spec;
    struct work work;
    struct path stand_ins;
    struct names *columns;          /* of each stage; none if they are not known yet */
    bool has_effects[LIMIT_STAGES]; /* it, or a stage before it, may write where queries read */
    struct error *err;
};

/* Planning may read far into JSON or XML, or wait on a server, and heeds only its progress. */
struct planning {
    struct request *request;
    struct progress progress;
    struct error *err;
};

static void *plan_request(void *argument)
{
    struct planning *planning = argument;
    struct memory_output unused = memory_output_into(&(struct buffer){0});
    request_run(planning->request, &planning->progress, &unused.base, planning->err);
    return NULL;
}

static void plan_cancellably(struct request *request, struct error *err)
{
    struct planning planning = {.request = request, .err = err};
    pthread_t thread;
    if (thread_start(&thread, plan_request, &planning, err) < 0)
        return;
    for (;; planning.progress.cancelled = planning.progress.cancelled || cancel_is_requested()) {
        struct timespec next = timespec_of(clock_nanos(CLOCK_REALTIME) + 20 * NANOS_PER_MILLI);
        if (pthread_timedjoin_np(thread, NULL, &next) == 0)
            return;
    }
}

static int write_stand_in(const struct checker *checker, const char *name,
                          const struct names *columns)
{
    struct path path = path_of("%s/%s", checker->stand_ins.text, name);
    if (access(path.text, F_OK) == 0)
        return 0;
    return folder_make(checker->stand_ins.text, checker->err)
               ?: rows_write_empty(path.text, columns, checker->err);
}

/* Returns 1 if every stage that the key's query reads now has a stand-in. */
static int write_needed_stand_ins(const struct checker *checker, enum stage_key key)
{
    for (const struct need *need = checker->work.stage->needs; need; need = need->next) {
        const struct names *columns = &checker->columns[need->stages[0]];
        if (need->key != key)
            continue;
        if (need->count > 1 || !names_count(columns))
            return 0;
        if (write_stand_in(checker, need->names, columns) < 0)
            return error_status(checker->err);
    }
    return 1;
}

/* JSON and XML may show more columns further on, unless a step says which there are. */
static bool has_known_columns(const struct relation *relation)
{
    bool are_known = true;
    for (uint32_t i = 0; i < relation->table.count; i++) {
        const struct column_map *column_map = relation->table.files[i].column_map;
        are_known &= !column_map || !column_map->open_ended;
    }
    const struct relation *side = relation->sides;
    for (const struct step *step = relation->query->steps; step; step = step->next) {
        are_known |= step->kind == STEP_COLS || step->kind == STEP_BY || step->kind == STEP_AGG;
        if (step->side)
            are_known &= has_known_columns(side++);
    }
    return are_known;
}

static bool has_outside_source(const struct query *query, const char *stage_prefix)
{
    bool found = strncmp(query->source, stage_prefix, strlen(stage_prefix)) != 0;
    for (const struct step *step = query->steps; step; step = step->next)
        found |= step->side && has_outside_source(step->side, stage_prefix);
    return found;
}

/* Whether it reads anything but stages. */
static bool reads_inputs(const struct checker *checker, const char *path)
{
    struct query_tree tree = work_new_tree(&checker->work);
    bool reads = query_parse(checker->work.engine->catalog, path, &tree, &(struct error){0}) < 0 ||
                 has_outside_source(tree.root, tree.stage_prefix);
    query_tree_free(&tree);
    return reads;
}

/* Fills `columns`, if it is given and they can be known. */
static int check_query(struct checker *checker, enum stage_key key, bool follows_effects,
                       struct names *columns)
{
    struct work *work = &checker->work;
    struct engine for_spark = spark_checking_engine(work->engine);
    SCOPED_REQUEST request = {0};
    struct error failure = {0};
    int status = work->stage->values[key] ? write_needed_stand_ins(checker, key) : 0;
    if (status <= 0)
        return status;
    bool may_appear = follows_effects && reads_inputs(checker, work->stage->values[key]);
    if (work_open(work, &request, work->stage->values[key],
                  (struct leaf){.kind = LEAF_ERROR, .sink = &rows_sink}, &failure) == 0) {
        if (request.relation.listing.lacks_source && !may_appear)
            return error_set(checker->err, EINVAL, "no input q/%s", request.tree.root->source);
        /* A pivot's columns come of rows, which the stand-ins lack. */
        if (request.tree.has_pivot || !listing_count(&request.relation.listing))
            return 0;
        request.relation.only_counts = true;
        if (key == KEY_QUERY && stage_is_on_spark(work->stage))
            request.engine = &for_spark;
        plan_cancellably(&request, &failure);
    }
    if (cancel_is_requested())
        return error_set(checker->err, EINTR, "interrupted");
    /* Other failures, such as a server's silence, may pass, and are left to the stage's retries. */
    if ((failure.code == EINVAL || failure.code == ENOENT) && !may_appear)
        return error_copy(checker->err, &failure);
    const struct plan *plan = &request.relation.plan;
    if (failure.code || may_appear || !columns || !has_known_columns(&request.relation))
        return 0;
    for (uint32_t i = 0; i < plan->columns.count; i++)
        if (names_add(columns, text_of(plan->names[i]), checker->err) < 0)
            return error_status(checker->err);
    return 0;
}

static int check_column(struct names *columns, const char *name, struct error *err)
{
    if (!names_count(columns) || names_find(columns, text_of(name)) >= 0)
        return 0;
    const char *likely = names_suggest(columns, text_of(name));
    return error_set(err, EINVAL, "the stage's rows have no column \"%s\"%s%s%s", name,
                     likely ? "; did you mean \"" : "", likely ? likely : "", likely ? "\"?" : "");
}

static int check_schema(const struct work *work, struct error *err)
{
    const char *pattern = work->stage->values[KEY_SCHEMA];
    glob_t found;
    if (schema_files(work->files, pattern, &found, err) == 0 && !found.gl_pathc)
        error_record(err, EINVAL, "no file %s beside the job", pattern);
    for (size_t i = 0; i < found.gl_pathc && !err->code; i++) {
        SCOPED_BUFFER text = {0};
        json_error_t fault;
        if (file_load(found.gl_pathv[i], LIMIT_RECORD_BYTES, &text, err) < 0)
            break;
        size_t mark = utf8_mark_size(buffer_text(&text));
        SCOPED_BUFFER standard = {0};
        nested_append_standard(&standard, text_of(text.data + mark));
        if (buffer_check(&standard, err) < 0)
            break;
        json_auto_t *json =
            alloc_guard_load_json(buffer_text(&standard), JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
        if (!json)
            error_record(err, EINVAL, "%s:%d: %s", path_base(found.gl_pathv[i]), fault.line,
                         fault.text);
    }
    globfree(&found);
    return err->code ? error_status(err) : 0;
}

/* Its files then show too little: a truncated one has no header, and an empty one no column. */
static int continues_files(const struct checker *checker)
{
    const struct stage_spec *stage = checker->work.stage;
    SCOPED_BUFFER position = {0};
    if (!stage_takes_new_files(stage))
        return 0;
    struct write_name name = {checker->job->name, stage->name, stage->values[KEY_INTO]};
    return positions_get(checker->job->jobs->state_db, name, &position, checker->err)
               ?: position.size > 0;
}

static int check_new_column(struct checker *checker, bool follows_effects)
{
    const struct stage_spec *stage = checker->work.stage;
    SCOPED_BUFFER step = {0};
    if (!stage->values[KEY_NEW] || stage_takes_new_files(stage))
        return 0;
    buffer_printf(&step, "cols:");
    step_append_column(&step, stage->values[KEY_NEW]);
    checker->work.edits = (struct query_edits){.drops_steps = true, .more_steps = step.data};
    int status =
        buffer_check(&step, checker->err) ?: check_query(checker, KEY_QUERY, follows_effects, NULL);
    checker->work.edits = (struct query_edits){0};
    return status;
}

static int check_stage(struct checker *checker, uint32_t place)
{
    const struct stage_spec *stage = checker->work.stage = &checker->spec->stages[place];
    struct names *columns = &checker->columns[place];
    struct error *err = checker->err;
    bool has_commands = stage_has_commands(stage), is_per_file = stage_is_per_file(stage);
    bool follows_effects = false;
    for (const struct need *need = stage->needs; need; need = need->next)
        for (uint32_t i = 0; i < need->count; i++)
            follows_effects |= checker->has_effects[need->stages[i]];
    checker->has_effects[place] = follows_effects || stage->source || has_commands;
    for (enum stage_key key = KEY_WHEN; key <= KEY_UNLESS; key++)
        if (check_query(checker, key, follows_effects, NULL) < 0)
            return spec_blame(checker->spec, stage, key, err);
    int is_continued = continues_files(checker);
    if (is_continued < 0 ||
        (!is_continued && check_query(checker, KEY_QUERY, follows_effects,
                                      has_commands || is_per_file ? NULL : columns) < 0))
        return spec_blame(checker->spec, stage, KEY_QUERY, err);
    if (stage_is_streaming(stage) && !is_per_file &&
        (names_add(columns, text_of("key"), err) < 0 ||
         names_add(columns, text_of("value"), err) < 0))
        return error_status(err);
    if (stage->values[KEY_EACH] && check_column(columns, stage->values[KEY_EACH], err) < 0)
        return spec_blame(checker->spec, stage, KEY_EACH, err);
    for (uint32_t i = 0; i < stage->order.key_count; i++)
        if (check_column(columns, stage->order.keys[i], err) < 0)
            return spec_blame(checker->spec, stage, KEY_KEY, err);
    for (uint32_t i = 0; i < stage->order.partition_count; i++)
        if (check_column(columns, stage->order.partitions[i], err) < 0)
            return spec_blame(checker->spec, stage, KEY_PARTITION, err);
    if (stage->values[KEY_SCHEMA] && check_schema(&checker->work, err) < 0)
        return spec_blame(checker->spec, stage, KEY_SCHEMA, err);
    if (check_new_column(checker, follows_effects) < 0)
        return spec_blame(checker->spec, stage, KEY_NEW, err);
    for (enum stage_key key = KEY_FAIL_IF; key <= KEY_FAIL_UNLESS && names_count(columns); key++)
        if (stage->values[key] && (write_stand_in(checker, stage->name, columns) < 0 ||
                                   check_query(checker, key, follows_effects, NULL) < 0))
            return spec_blame(checker->spec, stage, key, err);
    return 0;
}

int job_check(struct job *job, const struct job_spec *spec, const char *files, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct id id = id_new();
    struct path prefix = path_of("@.%s/", id.text);
    struct checker checker = {
        job,
        spec,
        {.engine = job->jobs->engine, .stage_prefix = prefix.text, .files = files},
        output_folder(job->jobs, id),
        ARENA_NEW(&arena, struct names, spec->count),
        .err = err};
    if (!checker.columns)
        return error_no_memory(err);
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < spec->count; i++)
        status = check_stage(&checker, spec->order[i]);
    for (uint32_t i = 0; i < spec->count; i++)
        names_free(&checker.columns[i]);
    folder_remove(checker.stand_ins.text);
    return status;
}
