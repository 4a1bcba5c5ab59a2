#include "engine/jobs/output/stage_output.h"

#include "engine/base/files.h"
#include "engine/base/percent.h"
#include "engine/jobs/increment/increment.h"
#include "engine/jobs/runner/conditions.h"
#include "engine/jobs/spark/runner.h"
#include "engine/jobs/state/stored_files.h"
#include "engine/jobs/streaming/pipe.h"

struct stage_output stage_output_of(struct stage_run *stage, struct id id)
{
    return (struct stage_output){stage, id, output_folder(stage->run->job->jobs, id), .rows = 0};
}

void stage_output_free(struct stage_output *stage_output)
{
    sync_batch_free(&stage_output->sync_batch);
    buffer_free(&stage_output->parts);
    buffer_free(&stage_output->position);
    arena_free(&stage_output->arena);
}

/* A stage that runs file by file has no rows but its parts. */
static struct path rows_below(const struct stage_output *stage_output, const char *top,
                              const char *part)
{
    if (!part)
        return path_of("%s/rows", top);
    return path_of("%s/%s/%s", top,
                   stage_is_per_file(stage_output->stage->work.stage) ? "rows" : "parts", part);
}

struct path stage_output_source(const struct stage_output *stage_output, const char *part)
{
    return rows_below(stage_output, path_of("@.%s", stage_output->id.text).text, part);
}

const char *stage_output_zone_step(struct stage_output *stage_output)
{
    const struct work *work = &stage_output->stage->work;
    struct query_tree tree = work_new_tree(work);
    const char *query = work->stage->values[KEY_QUERY];
    if (!stage_output->zone_step && (strstr(query, "zone:") || strcasestr(query, ".sift"))) {
        struct error ignored = {0};
        SCOPED_BUFFER step = {0};
        if (query_parse(work->engine->catalog, query, &tree, &ignored) == 0 && tree.root->zone) {
            buffer_printf(&step, "/zone:");
            percent_encode(&step, text_of(tree.root->zone->name), "/");
        }
        stage_output->zone_step = arena_copy(&stage_output->arena, buffer_text(&step));
        query_tree_free(&tree);
    }
    return stage_output->zone_step ?: "";
}

struct path stage_output_query(struct stage_output *stage_output, const char *part)
{
    return path_of("%s%s", stage_output_source(stage_output, part).text,
                   stage_output_zone_step(stage_output));
}

struct scratch_place stage_output_scratch(const struct stage_output *stage_output, const char *name)
{
    return (struct scratch_place){
        path_of("%s/" STAGE_SCRATCH "/%s", stage_output->folder.text, name),
        path_of("@.%s/" STAGE_SCRATCH "/%s", stage_output->id.text, name)};
}

void stage_output_trim(const struct stage_output *stage_output)
{
    folder_remove(stage_output_scratch(stage_output, "").file.text);
    folder_remove(path_of("%s/parts", stage_output->folder.text).text);
}

int stage_output_trailer(const struct stage_output *stage_output, const char *part,
                         struct rows_trailer *out, struct error *err)
{
    if (part || !stage_is_per_file(stage_output->stage->work.stage))
        return rows_trailer_of_file(rows_below(stage_output, stage_output->folder.text, part).text,
                                    out, err);
    *out = (struct rows_trailer){0};
    for (size_t i = 0; i < BUFFER_COUNT(&stage_output->parts, char *); i++) {
        struct rows_trailer own = {0};
        if (stage_output_trailer(stage_output, BUFFER_ITEMS(&stage_output->parts, char *)[i], &own,
                                 err) < 0)
            return error_status(err);
        out->rows += own.rows;
        out->write_digest = cache_key_extend(
            out->write_digest, (struct text){(char *)&own.write_digest, sizeof own.write_digest});
    }
    return 0;
}

int stage_output_schema(const struct stage_output *stage_output, const char *part,
                        struct buffer *out, struct error *err)
{
    const struct work *work = &stage_output->stage->work;
    const char *pattern = work->stage->values[KEY_SCHEMA];
    if (!pattern)
        return 0;
    SCOPED_ARENA arena = {0};
    const char *name = pattern_fill(pattern, part ? part : NAME_HOLE, &arena);
    if (!name)
        return error_no_memory(err);
    struct path path = path_of("%s/%s", work->files, name);
    if (strstr(pattern, NAME_HOLE) && access(path.text, F_OK) < 0 && errno == ENOENT) {
        work_log(&stage_output->stage->work, "there is no %s, so the rows give the schema", name);
        return 0;
    }
    return file_load(path.text, LIMIT_RECORD_BYTES, out, err);
}

int stage_output_make_rows(struct stage_output *stage_output, const char *part, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    const struct runner *runner = stage_is_on_spark(work->stage) ? &spark_runner : &local_runner;
    SCOPED_FILE_OUTPUT file = FILE_OUTPUT_CLOSED;
    struct path path = rows_below(stage_output, stage_output->folder.text, part);
    struct scratch_place printed = stage_output_scratch(stage_output, SCRATCH_BYTES);
    unlink(path.text);
    if (file_output_open(&file, path.text, err) < 0 ||
        (work->stage->values[KEY_PIPE]
             ? pipe_run(work, printed.file.text, printed.source.text, &file.base, err)
             : runner->run(work, &file.base, err)) < 0)
        return error_status(err);
    return sync_batch_add(&stage_output->sync_batch, &file, err);
}

static const char *name_of_file(struct stage_output *stage_output, const struct input_file *file)
{
    struct text name = text_of(path_base(file->path));
    if (file->format == &rows_format)
        return arena_copy(
            &stage_output->arena,
            text_of(strchr(file->path, '/') ? name.data : strrchr(name.data, '.') + 1));
    if (file->access != ACCESS_LIVE) {
        catalog_strip_compression(stage_output->stage->work.engine->catalog, &name);
        const char *dot = memrchr(name.data, '.', name.size);
        name.size = dot && dot > name.data ? (size_t)(dot - name.data) : name.size;
    }
    SCOPED_BUFFER safe = {0};
    percent_encode_file_name(&safe, name, true, "");
    return safe.failed ? NULL : arena_copy(&stage_output->arena, buffer_text(&safe));
}

/* Sets a name for each file of the listing, or NULL for one that the first filters rule out. */
static int name_files(struct stage_output *stage_output, const struct relation *relation,
                      const char **parts, struct error *err)
{
    SCOPED_KEY_TABLE taken = {0};
    for (uint32_t place = 0; place < listing_count(&relation->listing); place++) {
        const struct input_file *file = listing_file(&relation->listing, place);
        if (relation->table.files && relation->table.files[place].verdict != FILE_READ)
            continue;
        uint32_t count = taken.count;
        if (!(parts[place] = name_of_file(stage_output, file)) ||
            key_table_add(&taken, text_of(parts[place])) == KEY_ABSENT)
            return error_no_memory(err);
        for (uint32_t earlier = 0; taken.count == count; earlier++)
            if (parts[earlier] && !strcmp(parts[earlier], parts[place]))
                return error_set(err, EINVAL,
                                 "%s and %s collide: both have the {name} \"%s\"; read them in "
                                 "separate stages, or leave one out with files:",
                                 listing_file(&relation->listing, earlier)->path, file->path,
                                 parts[place]);
    }
    return 0;
}

static int make_rows_per_file(struct stage_output *stage_output, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    SCOPED_REQUEST request = {0};
    if (work_open(work, &request, work->stage->values[KEY_QUERY],
                  (struct leaf){.kind = LEAF_ERROR, .sink = &rows_sink}, err) < 0)
        return error_status(err);
    const struct relation *relation = &request.relation;
    const struct step *first = request.tree.root->steps;
    request.relation.only_counts = true;
    struct memory_output unused = memory_output_into(&(struct buffer){0});
    if (first && first->kind == STEP_WHERE &&
        request_run(&request, work->progress, &unused.base, err) < 0)
        return error_status(err);
    uint32_t count = listing_count(&relation->listing);
    const char **parts = ARENA_NEW(&stage_output->arena, const char *, count);
    int status = parts ? name_files(stage_output, relation, parts, err) : error_no_memory(err);
    for (uint32_t place = 0; status == 0 && place < count; place++) {
        work->edits.only_file = listing_file(&relation->listing, place)->path;
        if (parts[place] &&
            (status = stage_output_make_rows(stage_output, parts[place], err)) < 0 &&
            !strstr(err->message, work->edits.only_file))
            error_prefix(err, "%s: ", work->edits.only_file);
    }
    work->edits.only_file = NULL;
    return status;
}

int stage_output_encode(struct stage_output *stage_output, const char *part,
                        struct restartable *output, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    struct leaf leaf = work->stage->leaf;
    SCOPED_BUFFER schema = {0};
    if (!strcmp(leaf.sink->extension, "avro") &&
        stage_output_schema(stage_output, part, &schema, err) < 0)
        return error_status(err);
    leaf.sink_settings = schema.data;
    return work_query(work, stage_output_query(stage_output, part).text, leaf, output, err);
}

static int make_output(struct stage_output *stage_output, const char *part, const char *name,
                       struct error *err)
{
    SCOPED_FILE_OUTPUT file = FILE_OUTPUT_CLOSED;
    work_note(&stage_output->stage->work, "writing %s", name);
    if (file_output_open(&file, path_of("%s/out/%s", stage_output->folder.text, name).text, err) <
        0)
        return error_status(err);
    if (stage_output_encode(stage_output, part, &file.base, err) == 0)
        return sync_batch_add(&stage_output->sync_batch, &file, err);
    error_prefix(err, "%s: ", name);
    return error_status(err);
}

int stage_output_survey(struct stage_output *stage_output, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    struct rows_trailer trailer = {0};
    if (work->stage->values[KEY_EACH] &&
        folder_names(rows_below(stage_output, stage_output->folder.text, "").text,
                     &stage_output->arena, &stage_output->parts, err) < 0)
        return error_status(err);
    json_auto_t *counters = json_object();
    for (size_t i = 0; i < BUFFER_COUNT(&stage_output->parts, char *); i++) {
        const char *part = BUFFER_ITEMS(&stage_output->parts, char *)[i];
        if (stage_output_trailer(stage_output, part, &trailer, err) < 0)
            return error_status(err);
        if (!counters_add(counters, text_of("rows"), text_of(part), (int64_t)trailer.rows))
            return error_no_memory(err);
    }
    if (stage_output_trailer(stage_output, NULL, &trailer, err) < 0)
        return error_status(err);
    stage_output->rows = (int64_t)trailer.rows;
    work_count(work, counters, 1);
    return 0;
}

int stage_output_visit(struct stage_output *stage_output, output_visitor *visit, struct error *err)
{
    const struct stage_spec *stage = stage_output->stage->work.stage;
    const char *each = stage->values[KEY_EACH];
    if (each && !stage_is_per_file(stage) && stage_output_split(stage_output, err) < 0)
        return error_status(err);
    int status = stage_output_survey(stage_output, err);
    size_t count = each ? BUFFER_COUNT(&stage_output->parts, char *) : 1;
    for (size_t i = 0; status == 0 && i < count; i++) {
        const char *part = each ? BUFFER_ITEMS(&stage_output->parts, char *)[i] : NULL;
        const char *name =
            pattern_fill(stage->values[KEY_OUT], part ? part : "", &stage_output->arena);
        status = name ? visit(stage_output, part, name, err) : error_no_memory(err);
    }
    return status;
}

int stage_output_check(struct stage_output *stage_output, struct error *err)
{
    return conditions_check_rows(&stage_output->stage->work,
                                 stage_output_source(stage_output, NULL).text, err);
}

static int make_all_rows(struct stage_output *stage_output, struct error *err)
{
    const struct stage_spec *stage = stage_output->stage->work.stage;
    struct path scratch = stage_output_scratch(stage_output, "").file;
    if ((stage->values[KEY_NEW] || stage->values[KEY_PIPE]) && folder_make(scratch.text, err) < 0)
        return error_status(err);
    int status = stage_is_per_file(stage) ? make_rows_per_file(stage_output, err)
                 : stage->values[KEY_NEW] ? increment_make_rows(stage_output, err)
                                          : stage_output_make_rows(stage_output, NULL, err);
    folder_remove(scratch.text);
    return status ?: stage_output_check(stage_output, err);
}

int stage_output_make(struct stage_output *stage_output, struct error *err)
{
    const struct stage_spec *stage = stage_output->stage->work.stage;
    const char *top = stage_output->folder.text;
    struct path out = path_of("%s/out", top), parts = rows_below(stage_output, top, "");
    bool is_per_file = stage_is_per_file(stage);
    if (folder_make(out.text, err) < 0 || (is_per_file && folder_make(parts.text, err) < 0))
        return error_status(err);
    int status = make_all_rows(stage_output, err);
    if (status)
        return status;
    if (stage_output_visit(stage_output, make_output, err) < 0 ||
        sync_batch_commit(&stage_output->sync_batch, err) < 0)
        return error_status(err);
    /* Only a write needs the parts after this. */
    if (!stage->source)
        stage_output_trim(stage_output);
    bool has_parts = is_per_file || (stage->values[KEY_EACH] && stage->source);
    if (folder_sync(out.text, err) < 0 || (has_parts && folder_sync(parts.text, err) < 0) ||
        folder_sync(top, err) < 0 || folder_sync(path_of("%s/..", top).text, err) < 0)
        return error_status(err);
    return stored_files_record(stage_output->stage->run->job, stage->name, stage_output->id, err);
}
