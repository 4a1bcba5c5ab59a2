/* A job's log, and what else the work of its stages has to tell. */
#include "engine/jobs/schedule/schedule.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_STDERR_BYTES = 16 << 20, MOST_OLD_LOG_BYTES = 4 << 20 };

int run_open_log(struct job_run *run, struct error *err)
{
    struct path path = jobs_log(run->job->jobs, run->job->name);
    struct stat status;
    if (run->kind != RUN_ON_DEMAND && stat(path.text, &status) == 0 &&
        status.st_size > MOST_OLD_LOG_BYTES)
        unlink(path.text);
    run->log = open(path.text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return run->log < 0 ? error_from_errno(err, "create", path.text) : 0;
}

void run_log(struct job_run *run, bool is_routine, const char *format, ...)
{
    char line[LOG_LINE_BYTES];
    struct tm now;
    size_t stamp = strftime(line, sizeof line, "%FT%TZ ", gmtime_r(&(time_t){time(NULL)}, &now));
    va_list args;
    va_start(args, format);
    vsnprintf(line + stamp, sizeof line - stamp, format, args);
    va_end(args);
    if (run->job->jobs->settings.echo)
        run->job->jobs->settings.echo(line + stamp, is_routine);
    size_t size = strlen(line);
    line[size] = '\n';
    /* A log that cannot be written fails no run. */
    while (write(run->log, line, size + 1) < 0 && errno == EINTR)
        continue;
}

static struct stage_run *stage_of(struct work *work)
{
    return CONTAINER_OF(work, struct stage_run, work);
}

static void log_line(struct work *work, const char *task, struct text line)
{
    struct stage_run *self = stage_of(work);
    if (!task) {
        run_log(self->run, true, "%s: %.*s", work->stage->name, (int)line.size, line.data);
        return;
    }
    size_t charged = line.size + 64, before = atomic_fetch_add(&self->logged_bytes, charged);
    if (before + charged <= MOST_STDERR_BYTES)
        run_log(self->run, false, "%s: %s: %.*s", work->stage->name, task, (int)line.size,
                line.data);
    else if (before <= MOST_STDERR_BYTES)
        run_log(self->run, false, "%s: the commands' stderr passes 16 MiB; the rest is left out",
                work->stage->name);
}

static void set_note(struct work *work, struct text note)
{
    struct stage_run *self = stage_of(work);
    HOLD_LOCK(self->run->job->jobs);
    snprintf(self->note, sizeof self->note, "%.*s", (int)note.size, note.data);
}

static void set_status(struct work *work, struct text status)
{
    struct stage_run *self = stage_of(work);
    HOLD_LOCK(self->run->job->jobs);
    snprintf(self->last_status, sizeof self->last_status, "%.*s", (int)status.size, status.data);
}

static void add_counters(struct work *work, json_t *counters, int sign)
{
    struct stage_run *self = stage_of(work);
    HOLD_LOCK(self->run->job->jobs);
    counters_merge(self->counters, counters, sign);
}

const struct observer job_observer = {
    .log = log_line, .note = set_note, .status = set_status, .count = add_counters};
