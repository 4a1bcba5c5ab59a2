#include "engine/jobs/state/fingerprint.h"

#include "engine/jobs/state/stored_files.h"
#include "engine/jobs/state/used_files.h"
#include "engine/jobs/storage/rows_file.h"

/* Format 1 had not these, and a stage without them keeps the fingerprints that it had there. */
static const unsigned LATER_KEYS = 1 << KEY_PIPE | 1 << KEY_PIPE_FORMAT | 1 << KEY_PARTITION |
                                   1 << KEY_NEW | 1 << KEY_LOOKBACK | 1 << KEY_FAIL_IF |
                                   1 << KEY_FAIL_UNLESS;

static void add_parameter(struct cache_key *key, struct parameter parameter)
{
    *key =
        cache_key_extend(cache_key_extend(*key, text_of(parameter.name)), text_of(parameter.value));
}

static void add_values(struct cache_key *key, const struct stage_spec *stage, enum stage_key first,
                       enum stage_key last)
{
    for (enum stage_key each = first; each <= last; each++) {
        const char *value = stage->values[each] ?: "";
        if (LATER_KEYS >> each & 1 && !*value)
            continue;
        if (LATER_KEYS >> each & 1)
            *key = cache_key_extend(*key, text_of(STAGE_KEYS[each]));
        *key = cache_key_extend(*key, text_of(value));
        struct text list = stage->parameters;
        for (struct parameter parameter; parameters_next(&list, &parameter);)
            if (strstr(value, path_of("{%s}", parameter.name).text) ||
                (*value && each >= KEY_MAP && each <= KEY_PIPE))
                add_parameter(key, parameter);
    }
}

int schema_files(const char *files, const char *pattern, glob_t *out, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER literal = {0};
    struct path path = path_of("%s/%s", files, pattern);
    for (const char *at = path.text; *at; at++)
        buffer_printf(&literal, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    const char *wild = literal.failed ? NULL : pattern_fill(literal.data, "*", &arena);
    *out = (glob_t){0};
    return !wild || glob(wild, GLOB_PERIOD, NULL, out) == GLOB_NOSPACE ? error_no_memory(err) : 0;
}

int fingerprint_definition(const struct work *work, const struct job *job,
                           const struct job_spec *spec, struct cache_key *out, struct error *err)
{
    const char *schema = work->stage->values[KEY_SCHEMA];
    *out = (struct cache_key){0};
    add_values(out, work->stage, KEY_QUERY, KEY_LOOKBACK);
    if (stage_has_commands(work->stage) && used_files_add(work, job, spec, out, err) < 0)
        return error_status(err);
    if (!schema)
        return 0;
    glob_t found;
    int status = schema_files(work->files, schema, &found, err);
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
        status = used_file_add(found.gl_pathv[i], out, err);
    globfree(&found);
    return status;
}

static bool is_written_by_job(const struct job_spec *spec, const struct source *source)
{
    for (uint32_t i = 0; i < spec->count; i++)
        if (spec->stages[i].source == source)
            return true;
    return false;
}

/*
 * A table has the identity of the database file that it lies in, and of that file's log. A source
 * counts as a server if the job writes to it, or its own write would put the job out of date. It
 * does too for a stage that writes, which a read cannot run again.
 */
static struct identity identity_of_table(const struct work *work, const struct job_spec *spec,
                                         const struct input_file *table)
{
    const struct catalog *catalog = work->engine->catalog;
    const char *path = table->path;
    const struct source *source = catalog_source(catalog, path);
    struct store_entry file = {0};
    if (source) {
        bool is_file = table->identity.changed_nanos && !work->stage->source &&
                       !is_written_by_job(spec, source);
        return is_file ? table->identity : file.identity;
    }
    if (strchr(path, '/'))
        catalog->store->stat(catalog->store,
                             path_of("%.*s", (int)(path_base(path) - 1 - path), path).text, &file,
                             &(struct error){0});
    file.identity.inode ^= table->identity.inode;
    return file.identity;
}

static void add_relation(const struct work *work, const struct job_spec *spec,
                         const struct relation *relation, struct fingerprint *out)
{
    for (uint32_t place = 0; place < listing_count(&relation->listing); place++) {
        const struct input_file *file = listing_file(&relation->listing, place);
        bool is_live = file->access == ACCESS_LIVE;
        struct identity identity = is_live ? identity_of_table(work, spec, file) : file->identity;
        if (file->format == &rows_format)
            identity.inode = identity.size = 0;
        else /* A device's number may not outlast a restart. */
            identity.device = 0;
        out->key = cache_key_extend(out->key, text_of(file->path));
        cache_key_add(&out->key, &identity, sizeof identity);
        out->reads_server |= is_live;
    }
    for (uint32_t place = 0; place < relation->side_count; place++)
        add_relation(work, spec, &relation->sides[place], out);
}

static int add_query(struct work *work, const struct job_spec *spec, const char *path,
                     struct fingerprint *out, struct error *err)
{
    SCOPED_REQUEST request = {0};
    if (work_open(work, &request, path, (struct leaf){.sink = &rows_sink}, err) < 0)
        return error_status(err);
    add_relation(work, spec, &request.relation, out);
    if (request.tree.saved.size)
        out->key = cache_key_extend(out->key, buffer_text(&request.tree.saved));
    out->reads_server |= request.tree.clock.nanos != 0;
    return 0;
}

int fingerprint_inputs(struct work *work, const struct job_spec *spec, struct fingerprint *out,
                       struct error *err)
{
    *out = (struct fingerprint){0};
    return add_query(work, spec, work->stage->values[KEY_QUERY], out, err);
}

int fingerprint_gate(struct work *work, const struct job *job, const struct job_spec *spec,
                     struct fingerprint *out, struct error *err)
{
    const struct stage_spec *stage = work->stage;
    bool is_blocked = false;
    *out = (struct fingerprint){0};
    add_values(&out->key, stage, KEY_WHEN, KEY_AFTER);
    for (const struct need *need = stage->needs; need; need = need->next) {
        bool is_met = false;
        for (uint32_t i = 0; i < need->count; i++)
            is_met |=
                *job_stage_entry(job, text_of(spec->stages[need->stages[i]].name)).output.text;
        cache_key_add(&out->key, &is_met, sizeof is_met);
        is_blocked |= !is_met;
    }
    for (enum stage_key key = KEY_WHEN; key <= KEY_UNLESS && !is_blocked; key++)
        if (stage->values[key] && add_query(work, spec, stage->values[key], out, err) < 0)
            return error_status(err);
    return 0;
}

bool stage_is_current(struct work *work, const struct job *job, const struct job_spec *spec,
                      bool asks_servers)
{
    struct stage_entry entry = job_stage_entry(job, text_of(work->stage->name));
    struct fingerprint gate, inputs;
    struct cache_key definition;
    struct error failure = {0};
    if (fingerprint_gate(work, job, spec, &gate, &failure) < 0 ||
        !cache_key_equal(gate.key, entry.gate))
        return false;
    if (!*entry.output.text)
        return entry.state == STATE_SKIPPED;
    if (stage_is_damaged(job, work->stage->name) ||
        stored_files_are_recorded(job->jobs, entry.output, &failure) != 1)
        return false;
    if (fingerprint_definition(work, job, spec, &definition, &failure) < 0 ||
        !cache_key_equal(definition, entry.definition) ||
        cache_key_equal(entry.inputs, OUTPUT_REMOVED))
        return false;
    if (entry.reads_server && !asks_servers)
        return true;
    /* What was read from a server stays readable while the server is away. A locked file is not. */
    if (fingerprint_inputs(work, spec, &inputs, &failure) < 0)
        return entry.reads_server && failure.code != ENOENT && failure.code != EINVAL &&
               failure.code != EBUSY;
    return cache_key_equal(inputs.key, entry.inputs);
}

bool stages_are_current(const struct job *job, const struct job_spec *spec, const bool *wanted,
                        bool asks_servers)
{
    struct path prefix = path_of("@%s.", job->name), files = jobs_files(job->jobs, job->name);
    struct work work = {
        .engine = job->jobs->engine, .stage_prefix = prefix.text, .files = files.text};
    for (uint32_t i = 0; i < spec->count; i++) {
        work.stage = &spec->stages[spec->order[i]];
        if ((!wanted || wanted[spec->order[i]]) &&
            !stage_is_current(&work, job, spec, asks_servers))
            return false;
    }
    return true;
}
