/* Taking over a state folder. Nothing is removed that the state database cannot account for. */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/state/state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

static int claim_folder(struct jobs *jobs, struct error *err)
{
    static const char *const parts[] = {"files", "logs", "outputs"};
    const char *folder = jobs->settings.folder;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (folder_make(path_of("%s/%s", folder, parts[i]).text, err) < 0)
            return error_status(err);
    if ((jobs->folder_lock = open(folder, O_RDONLY | O_CLOEXEC)) < 0)
        return error_from_errno(err, "open", folder);
    /* A command that was being started when its daemon died holds the lock for a moment. */
    for (int tries = 0; flock(jobs->folder_lock, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return error_from_errno(err, "lock", folder);
        if (tries == 100)
            return error_set(err, EBUSY, "%s is in use by another run", folder);
        nanosleep(&(struct timespec){.tv_nsec = 10 * NANOS_PER_MILLI}, NULL);
    }
    return 0;
}

/* A job that has lost its folder keeps its outputs, and its memory of what it has written. */
static int restore_folders(struct jobs *jobs, struct arena *arena, struct error *err)
{
    SCOPED_BUFFER names = {0};
    if (state_db_job_names(jobs->state_db, arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        struct path folder = jobs_files(jobs, BUFFER_ITEMS(&names, char *)[i]);
        if (mkdir(folder.text, 0755) < 0 && errno != EEXIST)
            return error_from_errno(err, "create", folder.text);
    }
    return 0;
}

static int load_stage(void *context, const char *stage, const struct stage_entry *entry,
                      json_t *counters, struct error *err)
{
    struct job *job = context;
    struct stage_record *record = job_add_record(job, stage);
    if (!record) {
        json_decref(counters);
        return error_no_memory(err);
    }
    record->entry = *entry;
    record->counters = counters;
    struct id *ids[] = {&record->entry.output, &record->entry.staged};
    /* Someone may have made room by hand. */
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (access(output_folder(job->jobs, *ids[i]).text, F_OK) < 0 && errno == ENOENT)
            *ids[i] = (struct id){0};
    return 0;
}

static void note_last_run(void *job, const struct run_entry *run, const struct history_row *row,
                          struct error *err)
{
    job_note_run(job, run, err);
}

static void load_history(void *context, struct error *err)
{
    struct job *job = context;
    history_visit(job->jobs->state_db, job->name, true, note_last_run, job, err);
    schedule_entry_get(job->jobs->state_db, job->name, &job->schedule, err);
}

static int load_job(struct jobs *jobs, const char *name, struct error *err)
{
    struct job *job = job_add(jobs, name, err);
    if (!job)
        return error_status(err);
    /* A run is recorded before it logs anything. */
    struct stat log;
    bool has_run = stat(jobs_log(jobs, name).text, &log) == 0 && log.st_size;
    int status = state_db_read_job(
        jobs->state_db, name,
        &(struct job_reader){has_run, &job->entry, load_stage, load_history, job}, err);
    if (status != JOB_STATE_LOST)
        return status;
    job_clear_records(job);
    job->is_lost = true;
    job->schedule.is_enabled = false;
    job->entry = (struct job_entry){.state = STATE_FAILED};
    error_record(
        &job->entry.error, EIO,
        "%s/ledger.sqlite has lost what the job \"%s\" last did, so a run might repeat its "
        "writes. Stop siftfs and put back a newer copy, with its -wal file if it has one; "
        "or use `rerun`, or siftfs run --rerun, which repeats its appends. Until then its "
        "outputs stay in outputs/ beside that file",
        jobs->settings.folder, name);
    return 0;
}

/* Removes the outputs that a crash left half made, or half removed. */
static int sweep(struct jobs *jobs, const struct buffer *outputs, struct error *err)
{
    SCOPED_KEY_TABLE used = {0};
    for (const struct job *job = jobs->first; job; job = job->next) {
        /* Any of them may be its own. */
        if (job->is_lost)
            return 0;
        for (const struct stage_record *record = job->records; record; record = record->next) {
            const struct id ids[] = {record->entry.output, record->entry.staged};
            for (size_t i = 0; i < COUNT_OF(ids); i++)
                if (key_table_add(&used, text_of(ids[i].text)) == KEY_ABSENT)
                    return error_no_memory(err);
        }
    }
    for (size_t i = 0; i < BUFFER_COUNT(outputs, char *); i++) {
        const char *name = BUFFER_ITEMS(outputs, char *)[i];
        if (key_table_find(&used, text_of(name)) == KEY_ABSENT)
            folder_remove(path_of("%s/outputs/%s", jobs->settings.folder, name).text);
    }
    return 0;
}

int jobs_load(struct jobs *jobs, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER outputs = {0};
    SCOPED_BUFFER names = {0};
    if (claim_folder(jobs, err) < 0 ||
        folder_names(output_folder(jobs, (struct id){0}).text, &arena, &outputs, err) < 0 ||
        state_db_open(jobs->settings.folder, !outputs.size, &jobs->state_db, err) < 0 ||
        restore_folders(jobs, &arena, err) < 0 ||
        folder_names(jobs_files(jobs, "").text, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++)
        if (load_job(jobs, BUFFER_ITEMS(&names, char *)[i], err) < 0)
            return error_status(err);
    folder_remove(path_of("%s/runs", jobs->settings.folder).text);
    return sweep(jobs, &outputs, err);
}
