/* A job's outputs, which are brought up to date when they are opened. */
#include "engine/base/files.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/state/fingerprint.h"
#include "engine/jobs/state/stored_files.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool is_up_to_date(struct job *job, const char *name)
{
    struct jobs *jobs = job->jobs;
    SCOPED_JOB_SPEC spec = {0};
    struct error failure = {0};
    if (job_load_spec(job, &spec, &failure) < 0 || !spec_find(&spec, text_of(name)) ||
        spec_link(jobs->catalog, job->name, &spec, &failure) < 0)
        return false;
    bool wanted[LIMIT_STAGES] = {0};
    spec_mark_needed(&spec, spec_find(&spec, text_of(name)), wanted);
    return stages_are_current(job, &spec, wanted, true);
}

/* With the lock held. The stage's part in the run under way, if it has one. */
static const struct stage_run *part_in_run(const struct job *job, const char *name)
{
    const struct job_run *run = job->run;
    const struct stage_spec *stage =
        run && run->stages ? spec_find(&run->spec, text_of(name)) : NULL;
    const struct stage_run *part = stage ? &run->stages[stage - run->spec.stages] : NULL;
    return part && part->is_wanted ? part : NULL;
}

/* Waits for the asker's run, or for the stage. Returns 1 if that has ended well, 0 if it had no
 * part. */
static int await_stage(struct job *job, const char *name, struct asker *asker, struct error *err)
{
    HOLD_LOCK(job->jobs);
    const struct stage_record *record = job_record(job, text_of(name));
    bool has_verdict = record && record->verdict_serial == asker->serial;
    /* A run on demand is waited out, so that the job is at rest when the read returns. */
    if (job->run && job->serial == asker->serial &&
        !(has_verdict && (job->run->kind != RUN_ON_DEMAND || *asker->own_job)))
        return job_await_change(job, asker, err);
    if (has_verdict)
        return record->verdict.code ? error_copy(err, &record->verdict) : 1;
    return asker->has_launched && job->serial == asker->serial
               ? error_set(err, EIO, "the stage \"%s\" could not be started", name)
               : 0;
}

/* Returns 1 if the stage is up to date. Otherwise the asker gets a run to wait for. */
static int find_run(struct job *job, const char *name, struct text label, struct asker *asker,
                    struct error *err)
{
    struct jobs *jobs = job->jobs;
    pthread_mutex_lock(&jobs->lock);
    bool is_in_run = part_in_run(job, name);
    pthread_mutex_unlock(&jobs->lock);
    if (!is_in_run && is_up_to_date(job, name))
        return 1;
    pthread_mutex_lock(&jobs->lock);
    asker->pending.size = 0;
    buffer_append_text(&asker->pending, label);
    bool is_free = buffer_check(&asker->pending, err) == 0 && !job->run && !is_in_run;
    struct job_run *run = is_free ? run_claim(job, RUN_ON_DEMAND, err) : NULL;
    asker->serial = job->serial;
    asker->has_launched = run;
    if (run)
        job->refusal = (struct error){0};
    pthread_mutex_unlock(&jobs->lock);
    if (run)
        run_launch(run, name, err);
    HOLD_LOCK(jobs);
    if (err->code)
        job->refusal = *err;
    return err->code ? error_status(err) : 0;
}

/*
 * Returns 0 once the stage has succeeded or been skipped. One asker has each stage made only once,
 * however its inputs change meanwhile.
 */
static int demand(struct job *job, const char *name, struct asker *asker, struct error *err)
{
    struct path joined = path_of("/%s.%s/", job->name, name);
    struct text label = text_of(joined.text);
    if (asker->fulfilled.size &&
        memmem(asker->fulfilled.data, asker->fulfilled.size, label.data, label.size))
        return 0;
    int status = text_equal(buffer_text(&asker->pending), label) && asker->job == job
                     ? await_stage(job, name, asker, err)
                     : 0;
    while (status == 0 && (status = find_run(job, name, label, asker, err)) == 0)
        status = await_stage(job, name, asker, err);
    if (status < 0)
        return status;
    buffer_append_text(&asker->fulfilled, label);
    return buffer_check(&asker->fulfilled, err);
}

static struct path output_path(const struct job *job, const struct stage_entry *entry,
                               const char *output)
{
    return path_of("%s/out/%s", output_folder(job->jobs, entry->output).text, output);
}

static bool has_made(const struct job *job, const char *stage, const char *output)
{
    struct stage_entry entry = job_stage_entry(job, text_of(stage));
    return *entry.output.text && access(output_path(job, &entry, output).text, F_OK) == 0;
}

/* The stage that is known to give this output: by its plain name, or by having made it. */
static const struct stage_spec *known_maker(const struct job *job, const struct job_spec *spec,
                                            const char *output)
{
    const struct stage_spec *end = spec->stages + spec->count, *maker = NULL;
    for (const struct stage_spec *stage = spec->stages; stage < end; stage++) {
        if (!pattern_may_give(stage->values[KEY_OUT], output))
            continue;
        if (!stage->values[KEY_EACH])
            return stage;
        maker = maker || !has_made(job, stage->name, output) ? maker : stage;
    }
    return maker;
}

static int open_made(struct job *job, const char *stage, const char *output, struct error *err)
{
    for (struct id tried = {0};;) {
        struct stage_entry entry = job_stage_entry(job, text_of(stage));
        if (!*entry.output.text || !strcmp(tried.text, entry.output.text))
            return error_set(err, ENOENT, "there is no %s: the stage \"%s\" %s", output, stage,
                             *entry.output.text ? "did not make it" : "was skipped");
        if (stage_is_damaged(job, stage))
            return error_set(
                err, EIO, "what the stage \"%s\" stored is damaged; `start` makes it again", stage);
        int fd = open(output_path(job, &entry, output).text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 || errno != ENOENT)
            return fd >= 0 ? fd : error_from_errno(err, "open", output);
        /* Another run may have just replaced it. */
        tried = entry.output;
    }
}

int jobs_open_output(struct jobs *jobs, const char *name, const char *output, struct asker *asker,
                     struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    SCOPED_JOB_SPEC spec = {0};
    if (!job)
        return error_status(err);
    if (job_load_spec(job, &spec, err) < 0) {
        HOLD_LOCK(jobs);
        job->refusal = *err;
        return error_status(err);
    }
    asker_identify(asker);
    const struct stage_spec *maker = known_maker(job, &spec, output);
    for (const struct stage_spec *stage = spec.stages; stage < spec.stages + spec.count; stage++) {
        if (maker ? stage != maker : !pattern_may_give(stage->values[KEY_OUT], output))
            continue;
        /* Once it waits for the stage, the output has been looked at. */
        int status = asker->job ? 0 : stage_inspect_output(job, stage->name, output, err);
        if (status < 0 || (status = demand(job, stage->name, asker, err)) < 0)
            return status;
        if (maker || has_made(job, stage->name, output))
            return open_made(job, stage->name, output, err);
    }
    return error_set(err, ENOENT, "no stage makes %s", output);
}

/* With the lock held. */
static struct stage_record *find_holder(const struct job *job, const char *output)
{
    struct stage_record *record = job->records;
    while (record && (!*record->entry.output.text ||
                      access(output_path(job, &record->entry, output).text, F_OK) < 0))
        record = record->next;
    return record;
}

static bool find_made(const struct job *job, const char *output, struct path *out)
{
    HOLD_LOCK(job->jobs);
    const struct stage_record *record = find_holder(job, output);
    if (record)
        *out = output_path(job, &record->entry, output);
    return record;
}

int64_t jobs_output_size(struct jobs *jobs, const char *name, const char *output)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), &(struct error){0});
    SCOPED_JOB_SPEC spec = {0};
    struct path path;
    struct stat status;
    if (job && find_made(job, output, &path) && stat(path.text, &status) == 0)
        return status.st_size;
    if (job && job_load_spec(job, &spec, &(struct error){0}) == 0)
        for (uint32_t i = 0; i < spec.count; i++)
            if (pattern_may_give(spec.stages[i].values[KEY_OUT], output))
                return 0;
    return -ENOENT;
}

static int remove_output(struct job *job, const char *output, struct error *err)
{
    struct jobs *jobs = job->jobs;
    struct stage_record *record = find_holder(job, output);
    if (!record)
        return 0;
    struct stage_entry entry = record->entry;
    if (!cache_key_equal(entry.inputs, OUTPUT_REMOVED)) {
        entry.inputs = OUTPUT_REMOVED;
        struct error failure = {0};
        state_db_begin(jobs->state_db, &failure);
        state_db_put_stage(jobs->state_db, job->name, record->name, &entry, record->counters,
                           &failure);
        /* Removing is the way out of a full disk. */
        if (state_db_commit(jobs->state_db, &failure) < 0 && failure.code != ENOSPC)
            return error_copy(err, &failure);
        HOLD_LOCK(jobs);
        record->entry = entry;
    }
    return unlink(output_path(job, &entry, output).text) < 0
               ? error_from_errno(err, "remove", output)
               : 0;
}

int jobs_remove_output(struct jobs *jobs, const char *name, const char *output, struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    if (!job)
        return error_status(err);
    struct job_run *run = run_claim_idle(job, err);
    if (!run)
        return error_status(err);
    int status = remove_output(job, output, err);
    run_release(run);
    return status;
}

static int add_outputs(const struct job *job, const struct stage_spec *stage, struct arena *arena,
                       struct buffer *outputs, struct error *err)
{
    struct stage_entry entry = job_stage_entry(job, text_of(stage->name));
    const char *pattern = stage->values[KEY_OUT];
    struct path folder = output_path(job, &entry, "");
    SCOPED_BUFFER names = {0};
    if (*entry.output.text && stored_output_names(job->jobs, &entry, arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        struct job_output made = {name, arena_printf(arena, "%s%s", folder.text, name),
                                  entry.state == STATE_KILLED};
        if (pattern_may_give(pattern, name))
            buffer_append(outputs, &made, sizeof made);
    }
    struct job_output named = {arena_copy(arena, text_of(pattern)), NULL,
                               entry.state == STATE_KILLED};
    buffer_append(outputs, &named, sizeof named);
    return arena->failed ? error_no_memory(err) : buffer_check(outputs, err);
}

int jobs_outputs(struct jobs *jobs, const char *name, struct arena *arena, struct buffer *outputs,
                 struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    SCOPED_JOB_SPEC spec = {0};
    if (!job)
        return error_status(err);
    if (job_load_spec(job, &spec, &(struct error){0}) < 0)
        return 0;
    for (uint32_t i = 0; i < spec.count; i++)
        if (add_outputs(job, &spec.stages[i], arena, outputs, err) < 0)
            return error_status(err);
    return 0;
}

static int refresh(struct jobs *jobs, const struct query *query, struct asker *asker,
                   struct error *err)
{
    int status = 0;
    for (const struct step *step = query->steps; step && status == 0; step = step->next)
        status = step->side ? refresh(jobs, step->side, asker, err) : 0;
    struct text name, stages;
    SCOPED_JOB *job = stage_path_split(query->source, &name, &stages)
                          ? job_take(jobs, name, &(struct error){0})
                          : NULL;
    if (!job)
        return status;
    struct path list = path_of("%.*s", (int)stages.size, stages.data);
    for (char *rest = list.text, *stage; status == 0 && (stage = strsep(&rest, ","));)
        status = demand(job, stage, asker, err);
    return status;
}

int jobs_refresh_query(struct jobs *jobs, const char *path, struct asker *asker, struct error *err)
{
    struct query_tree tree = {0};
    int status = 0;
    /* A query that does not parse says so when it is opened. */
    if ((strchr(path, '@') || strcasestr(path, ".sift")) &&
        query_parse(jobs->catalog, path, &tree, &(struct error){0}) == 0) {
        asker_identify(asker);
        status = refresh(jobs, tree.root, asker, err);
    }
    query_tree_free(&tree);
    return status;
}
