/* The list of jobs. */
#include "engine/base/files.h"
#include "engine/jobs/state/state.h"

#include <stdlib.h>
#include <sys/stat.h>

struct path jobs_files(const struct jobs *jobs, const char *name)
{
    return path_of("%s/files/%s", jobs->settings.folder, name);
}

struct path jobs_log(const struct jobs *jobs, const char *name)
{
    return path_of("%s/logs/%s", jobs->settings.folder, name);
}

struct path output_folder(const struct jobs *jobs, struct id output)
{
    return path_of("%s/outputs/%s", jobs->settings.folder, output.text);
}

void output_discard(const struct jobs *jobs, struct id output)
{
    if (*output.text)
        folder_remove(output_folder(jobs, output).text);
}

static struct job *find_job(const struct jobs *jobs, struct text name)
{
    struct job *job = jobs->first;
    while (job && !text_is(name, job->name))
        job = job->next;
    return job;
}

struct job *job_take(struct jobs *jobs, struct text name, struct error *err)
{
    HOLD_LOCK(jobs);
    struct job *job = find_job(jobs, name);
    if (job)
        job->references++;
    else
        error_record(err, ENOENT, "no job \"%s\"", excerpt_of(name).text);
    return job;
}

void job_clear_records(struct job *job)
{
    for (struct stage_record *record; (record = job->records); free(record)) {
        job->records = record->next;
        json_decref(record->counters);
    }
}

static void job_free(struct job *job)
{
    job_clear_records(job);
    buffer_free(&job->kept_parameters);
    free(job);
}

void job_drop_locked(struct job *job)
{
    if (--job->references == 0)
        job_free(job);
}

void job_drop(struct job *const *job)
{
    if (!*job)
        return;
    HOLD_LOCK((*job)->jobs);
    job_drop_locked(*job);
}

struct stage_record *job_record(const struct job *job, struct text stage)
{
    struct stage_record *record = job->records;
    while (record && !text_is(stage, record->name))
        record = record->next;
    return record;
}

struct stage_record *job_add_record(struct job *job, const char *stage)
{
    struct stage_record *record = calloc(1, sizeof *record + strlen(stage) + 1);
    if (record) {
        memcpy(record->name, stage, strlen(stage) + 1);
        record->next = job->records;
        job->records = record;
    }
    return record;
}

struct stage_entry job_stage_entry(const struct job *job, struct text stage)
{
    HOLD_LOCK(job->jobs);
    const struct stage_record *record = job_record(job, stage);
    return record ? record->entry : (struct stage_entry){0};
}

void record_free(struct jobs *jobs, struct stage_record *record)
{
    output_discard(jobs, record->entry.output);
    output_discard(jobs, record->entry.staged);
    json_decref(record->counters);
    free(record);
}

static void copy_kept_parameters(const struct job *job, struct buffer *out)
{
    HOLD_LOCK(job->jobs);
    buffer_append_text(out, buffer_text(&job->kept_parameters));
}

int job_parse_spec(const struct job *job, struct text given, bool keeps, struct job_spec *spec,
                   struct error *err)
{
    const struct jobs *jobs = job->jobs;
    const char *job_file = jobs->settings.job_file;
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER kept = {0};
    if (keeps)
        copy_kept_parameters(job, &kept);
    struct path path = path_of("%s/" JOB_FILE, jobs_files(jobs, job->name).text);
    if (buffer_check(&kept, err) < 0 ||
        (!job_file && file_load(path.text, LIMIT_JOB_BYTES + 1, &text, err) < 0))
        return error_status(err);
    return spec_parse(jobs->catalog, job_file ? path_base(job_file) : JOB_FILE,
                      buffer_text(job_file ? &jobs->given_job : &text),
                      (struct bindings){given, buffer_text(&kept)}, spec, err);
}

int job_load_spec(const struct job *job, struct job_spec *spec, struct error *err)
{
    return job_parse_spec(job, (struct text){0}, true, spec, err);
}

void job_note_run(struct job *job, const struct run_entry *run, struct error *err)
{
    SCOPED_BUFFER parameters = {0};
    buffer_append_text(&parameters, run->parameters);
    HOLD_LOCK(job->jobs);
    job->run_number = run->number;
    job->run_started = run->started;
    if (buffer_check(&parameters, err) == 0)
        SWAP(parameters, job->kept_parameters);
}

static int forget_job(struct jobs *jobs, const char *name, struct error *err)
{
    unlink(jobs_log(jobs, name).text);
    return state_db_forget_job(jobs->state_db, name, err);
}

struct job *job_add(struct jobs *jobs, const char *name, struct error *err)
{
    struct job *job = calloc(1, sizeof *job + strlen(name) + 1);
    if (!job) {
        error_no_memory(err);
        return NULL;
    }
    memcpy(job->name, name, strlen(name) + 1);
    job->jobs = jobs;
    job->references = 1;
    HOLD_LOCK(jobs);
    job->next = jobs->first;
    return jobs->first = job;
}

int jobs_create(struct jobs *jobs, const char *name, struct error *err)
{
    /* It has to fit in @job.stage, also inside a step. */
    if (*name == '.' || strpbrk(name, "/,:=()'\"%\n"))
        return error_set(err, EINVAL,
                         "a job's name cannot start with a dot, or hold a quote or one of ,:=()%%");
    struct path files = jobs_files(jobs, name);
    if (mkdir(files.text, 0755) < 0)
        return error_from_errno(err, "create the job", name);
    if (forget_job(jobs, name, err) == 0 && folder_sync(jobs_files(jobs, "").text, err) == 0 &&
        job_add(jobs, name, err))
        return 0;
    rmdir(files.text);
    return error_status(err);
}

int job_erase(struct job *job, struct error *err)
{
    struct jobs *jobs = job->jobs;
    if (rmdir(jobs_files(jobs, job->name).text) < 0)
        return error_from_errno(err, "remove the job", job->name);
    pthread_mutex_lock(&jobs->lock);
    struct job **link = &jobs->first;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    job->references--;
    job->schedule.is_enabled = false;
    struct stage_record *records = job->records;
    job->records = NULL;
    pthread_mutex_unlock(&jobs->lock);
    for (struct stage_record *record; (record = records); record_free(jobs, record))
        records = record->next;
    /* If this fails, the next mount shows the job again, empty. */
    forget_job(jobs, job->name, &(struct error){0});
    return 0;
}

bool jobs_is_running(struct jobs *jobs, const char *name)
{
    HOLD_LOCK(jobs);
    const struct job *job = find_job(jobs, text_of(name));
    return job && job->run && job->run->kind != RUN_NOTHING;
}

bool jobs_has_positions(struct jobs *jobs, const char *name)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), &(struct error){0});
    SCOPED_JOB_SPEC spec = {0};
    /* In doubt, the state is kept. */
    bool has = !job || job_load_spec(job, &spec, &(struct error){0}) < 0;
    for (uint32_t i = 0; i < spec.count; i++)
        has |= spec.stages[i].values[KEY_NEW] != NULL;
    return has;
}

int jobs_open(const struct jobs_settings *settings, struct engine *engine, struct catalog *catalog,
              struct jobs **out, struct error *err)
{
    struct jobs *jobs = malloc(sizeof *jobs);
    if (!jobs)
        return error_no_memory(err);
    *jobs =
        (struct jobs){stage_store, catalog->store, catalog, engine, *settings, .folder_lock = -1};
    if ((settings->job_file &&
         file_load(settings->job_file, LIMIT_JOB_BYTES + 1, &jobs->given_job, err) < 0) ||
        jobs_load(jobs, err) < 0) {
        jobs_free(jobs);
        return error_status(err);
    }
    catalog->store = &jobs->store;
    *out = jobs;
    return 0;
}

void jobs_free(struct jobs *jobs)
{
    for (struct job *job; (job = jobs->first); job_free(job))
        jobs->first = job->next;
    jobs->catalog->store = jobs->inputs;
    state_db_close(jobs->state_db);
    fd_drop(&jobs->folder_lock);
    buffer_free(&jobs->given_job);
    free(jobs);
}
