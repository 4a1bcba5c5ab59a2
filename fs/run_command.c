/*
 * siftfs run: one job with no mount. Its state lies in OUTDIR until the job has succeeded, so the
 * same command resumes a run that did not. It stays for good with state=, as a mount's does, and if
 * a stage has `new`.
 */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/state/jobs.h"
#include "engine/query/parameters.h"
#include "formats/stores/local/local.h"
#include "fs/bar.h"
#include "fs/commands.h"
#include "fs/export.h"
#include "fs/setup.h"

#include <inttypes.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define JOB_NAME "job"

static volatile sig_atomic_t is_interrupted;
static sem_t has_news;

struct session {
    struct jobs *jobs;
    struct path job_file, out_folder, state;
    struct cache_key key; /* of the job file's path */
    bool keeps_state;
};

static void interrupt(int signal)
{
    is_interrupted = true;
    sem_post(&has_news);
}

static void wake(struct waker *waker)
{
    sem_post(&has_news);
}

static void echo(const char *line, bool is_routine)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, BAR_ERASE "%s\n", line);
    else if (!is_routine)
        fprintf(stderr, "%s\n", line);
}

/* Draws the bar until the job has ended, which an interrupt hastens. */
static void await_job(struct jobs *jobs, struct asker *asker, struct error *outcome)
{
    int64_t next_drawing = clock_nanos(CLOCK_MONOTONIC) + 250 * NANOS_PER_MILLI;
    bool is_stopped = false;
    while (jobs_wait(jobs, JOB_NAME, asker, outcome) == -WOULD_WAIT) {
        struct timespec until = timespec_of(next_drawing);
        bool has_timed_out = sem_clockwait(&has_news, CLOCK_MONOTONIC, &until) < 0;
        if (is_interrupted && !is_stopped) {
            jobs_stop(jobs);
            is_stopped = true;
        }
        if (has_timed_out)
            next_drawing = clock_nanos(CLOCK_MONOTONIC) + 100 * NANOS_PER_MILLI;
        if (has_timed_out && isatty(STDERR_FILENO)) {
            SCOPED_BUFFER doing = {0};
            double share = jobs_progress(jobs, JOB_NAME, &doing);
            bar_draw(share, doing.size ? doing.data : "");
        }
    }
    if (is_stopped)
        *outcome = (struct error){EINTR, "interrupted; the same command resumes the job"};
}

static int find_places(struct session *session, struct setup *setup, const char *folder,
                       const char *job_file, const char *out_folder, struct error *err)
{
    struct path inputs;
    struct stat status;
    if (stat(job_file, &status) < 0)
        return error_from_errno(err, "read", job_file);
    if (!S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "the job file %s is not a regular file", job_file);
    if ((mkdir(out_folder, 0777) < 0 && folder_make(out_folder, err) < 0) ||
        !realpath(out_folder, session->out_folder.text))
        return error_from_errno(err, "create", out_folder);
    if (!realpath(job_file, session->job_file.text) || !realpath(folder, inputs.text))
        return error_from_errno(err, "open", job_file);
    if (!strcmp(inputs.text, session->out_folder.text))
        return error_set(err, EINVAL,
                         "outputs would overwrite inputs in %s; name another OUTDIR, which may lie "
                         "inside it",
                         folder);
    session->key = cache_key_extend((struct cache_key){0}, text_of(session->job_file.text));
    session->keeps_state = setup->state_folder;
    session->state =
        session->keeps_state
            ? path_of("%s/runs/%016" PRIx64, setup->state_folder,
                      cache_key_extend(session->key, text_of(session->out_folder.text)).words[0])
            : path_of("%s/.siftfs-run", session->out_folder.text);
    return local_store_exclude(setup->local, out_folder, err);
}

/* Returns 1 if the job began. Its failure is then in `outcome`. */
static int run_job(struct session *session, bool reruns, struct text given, struct error *outcome,
                   struct error *err)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    struct asker asker = {.waker = &(struct waker){.wake = wake}};
    struct error taken = {0};
    if (jobs_create(session->jobs, JOB_NAME, &taken) < 0 && taken.code != EEXIST)
        return error_copy(err, &taken);
    if (jobs_start(session->jobs, JOB_NAME, reruns, given, &asker, err) < 0)
        return error_status(err);
    sem_init(&has_news, 0, 0);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    await_job(session->jobs, &asker, outcome);
    asker_end(&asker, false);
    if (isatty(STDERR_FILENO))
        fputs(BAR_ERASE, stderr);
    return 1;
}

static int place_outputs(void *owner, bool has_succeeded, struct error *err)
{
    struct session *session = owner;
    session->keeps_state |= jobs_has_positions(session->jobs, JOB_NAME);
    bool is_state_spent = has_succeeded && !session->keeps_state;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER outputs = {0};
    if (jobs_outputs(session->jobs, JOB_NAME, &arena, &outputs, err) < 0)
        return error_status(err);
    return export_outputs(
        &(struct export_place){session->out_folder.text, session->key, is_state_spent},
        BUFFER_ITEMS(&outputs, struct job_output), BUFFER_COUNT(&outputs, struct job_output), err);
}

/* It is renamed first, so that a crash cannot leave half of it to be resumed. */
static void remove_state(const struct session *session)
{
    struct path spent = path_of("%s.spent", session->state.text);
    folder_remove(spent.text);
    rename(session->state.text, spent.text);
    folder_remove(spent.text);
}

static int read_assignments(char *const *words, struct buffer *list, struct error *err)
{
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        if (!equals)
            return error_set(err, EINVAL, "expected NAME=value after OUTDIR, not \"%s\"",
                             excerpt_of(text_of(*words)).text);
        parameters_add(list, path_of("%.*s", (int)(equals - *words), *words).text, equals + 1);
    }
    return buffer_check(list, err);
}

int command_run_job(const struct options *options, char *const *operands, bool reruns,
                    struct error *err)
{
    SCOPED_SETUP setup;
    SCOPED_BUFFER given = {0};
    struct session session = {0};
    if (setup_init(&setup, options, operands, 1, options->state, err) < 0 ||
        read_assignments(operands + 3, &given, err) < 0 ||
        find_places(&session, &setup, operands[0], operands[1], operands[2], err) < 0)
        return error_status(err);
    struct jobs_settings settings = {session.state.text, session.job_file.text,
                                     .echo = echo,       .publish = place_outputs,
                                     .owner = &session,  .site = setup.site};
    bool is_spent = access(session.state.text, F_OK) < 0;
    if (jobs_open(&settings, &setup.engine, &setup.catalog, &session.jobs, err) < 0)
        return error_status(err);
    struct error outcome = {0};
    if (run_job(&session, reruns, buffer_text(&given), &outcome, err) == 1)
        is_spent = !outcome.code;
    if (is_spent && !session.keeps_state)
        remove_state(&session);
    jobs_close(session.jobs);
    if (outcome.code)
        *err = outcome;
    return err->code ? error_status(err) : 0;
}
