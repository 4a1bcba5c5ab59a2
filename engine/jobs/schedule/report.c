/* The log, and the texts of status, status.json and error. */
#include "engine/base/clock.h"
#include "engine/jobs/schedule/schedule.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_STDERR_BYTES = 16 << 20 };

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

static double share_done(const struct progress *progress)
{
    double share = (double)progress->bytes_done / (double)MAX(progress->bytes_total, 1);
    return MIN(share, 1);
}

double jobs_progress(struct jobs *jobs, const char *name, struct buffer *doing)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), &(struct error){0});
    HOLD_LOCK(jobs);
    const struct job_run *run = job ? job->run : NULL;
    double done = 0;
    for (uint32_t i = 0; run && run->stages && i < run->spec.count; i++) {
        const struct stage_run *stage = &run->stages[i];
        done += (stage->is_ended ? 1 : share_done(&stage->progress)) / run->spec.count;
        if (stage->is_running)
            buffer_printf(doing, "%s%s: %s", doing->size ? "; " : "", stage->record->name,
                          stage->note);
    }
    return done;
}

/* Messages may quote any bytes, or be cut inside a character. */
static json_t *json_text(const char *text)
{
    SCOPED_ARENA arena = {0};
    return json_string(value_of_any_bytes(text_of(text), 0, &arena).data);
}

static json_t *json_error(const struct error *error)
{
    return error->code ? json_text(error->message) : json_null();
}

/* With the lock held. `live` is the stage's part in the run under way, or NULL. */
static json_t *describe_stage(const char *name, const struct stage_record *record,
                              const struct stage_run *live)
{
    struct stage_entry entry = record ? record->entry : (struct stage_entry){0};
    json_t *counters = record ? record->counters : NULL;
    double progress = entry.state == STATE_SUCCEEDED;
    bool is_running = live && live->is_running;
    if (is_running || (live && !live->is_ended && live->run->kind != RUN_ON_DEMAND)) {
        entry = (struct stage_entry){.state = is_running ? STATE_RUNNING : STATE_WAITING};
        counters = is_running ? live->counters : NULL;
        progress = is_running ? share_done(&live->progress) : 0;
    }
    if (is_running) {
        entry.rows = (int64_t)live->progress.rows_read;
        entry.nanos = clock_nanos(CLOCK_MONOTONIC) - live->started_nanos;
    }
    int64_t millis = entry.nanos / NANOS_PER_MILLI;
    return json_pack("{ss ss sb so sf sI sf so so so}", "name", name, "state",
                     STATE_NAMES[entry.state], "reused", entry.reused, "reason",
                     json_text(is_running ? live->reason : entry.reason), "progress", progress,
                     "rows", (json_int_t)entry.rows, "seconds", (double)millis / 1000, "status",
                     json_text(!is_running          ? entry.last_status
                               : *live->last_status ? live->last_status
                                                    : live->note),
                     "counters", counters ? json_deep_copy(counters) : json_object(), "error",
                     json_error(&entry.error));
}

static const struct error *error_of(const struct job *job)
{
    static const struct error none;
    bool is_running = job->run && job->run->stages;
    return job->refusal.code ? &job->refusal : is_running ? &none : &job->entry.error;
}

static json_t *describe_job(struct job *job)
{
    SCOPED_JOB_SPEC saved = {0};
    bool is_sound = job_load_spec(job, &saved, &(struct error){0}) == 0;
    HOLD_LOCK(job->jobs);
    const struct job_run *run = job->run && job->run->stages ? job->run : NULL;
    const struct job_spec *spec = run ? &run->spec : is_sound ? &saved : NULL;
    json_t *stages = json_array();
    int status = 0;
    for (uint32_t i = 0; spec && i < spec->count; i++) {
        const char *name = spec->stages[i].name;
        status |= json_array_append_new(stages, describe_stage(name, job_record(job, text_of(name)),
                                                               run ? &run->stages[i] : NULL));
    }
    for (const struct stage_record *record = job->records; !spec && record; record = record->next)
        status |= json_array_insert_new(stages, 0, describe_stage(record->name, record, NULL));
    json_t *all =
        json_pack("{ss so so}", "state", STATE_NAMES[run ? STATE_RUNNING : job->entry.state],
                  "error", json_error(error_of(job)), "stages", stages);
    if (status)
        json_decref(all);
    return status ? NULL : all;
}

static const char *field(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static void print_stage(const json_t *stage, int name_width, struct buffer *out)
{
    const char *state = field(stage, "state"), *group, *name;
    bool is_running = !strcmp(state, "running");
    buffer_printf(out, "%-*s  %s", name_width, field(stage, "name"), state);
    if (is_running)
        buffer_printf(out, "  %.0f%%", json_real_value(json_object_get(stage, "progress")) * 100);
    if (is_running || !strcmp(state, "succeeded"))
        buffer_printf(out, "  %lld rows  %.2f s",
                      json_integer_value(json_object_get(stage, "rows")),
                      json_real_value(json_object_get(stage, "seconds")));
    if (*field(stage, "reason"))
        buffer_printf(out, "  (%s%s)",
                      json_is_true(json_object_get(stage, "reused")) ? "reused: " : "",
                      field(stage, "reason"));
    buffer_printf(out, "\n");
    if (*field(stage, "status"))
        buffer_printf(out, "    %s\n", field(stage, "status"));
    if (!strcmp(state, "failed"))
        buffer_printf(out, "    %s\n", field(stage, "error"));
    json_t *members, *amount;
    json_object_foreach(json_object_get(stage, "counters"), group, members)
    {
        json_object_foreach(members, name, amount)
        {
            buffer_printf(out, "    %s.%s %lld\n", group, name, json_integer_value(amount));
        }
    }
}

static void print_job(const json_t *all, struct buffer *out)
{
    const json_t *stages = json_object_get(all, "stages");
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(stages); i++)
        width = MAX(width, strlen(field(json_array_get(stages, i), "name")));
    buffer_printf(out, "%s\n", field(all, "state"));
    for (size_t i = 0; i < json_array_size(stages); i++)
        print_stage(json_array_get(stages, i), (int)width, out);
}

void jobs_report(struct jobs *jobs, const char *name, enum job_report report, struct buffer *out)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), &(struct error){0});
    if (!job)
        return;
    if (report == REPORT_ERROR) {
        HOLD_LOCK(jobs);
        if (error_of(job)->code)
            buffer_printf(out, "%s\n", error_of(job)->message);
        return;
    }
    json_auto_t *all = describe_job(job);
    char *json =
        report == REPORT_JSON ? json_dumps(all, JSON_COMPACT | JSON_REAL_PRECISION(10)) : NULL;
    if (json)
        buffer_printf(out, "%s\n", json);
    else if (all && report == REPORT_STATUS)
        print_job(all, out);
    else
        out->failed = true;
    free(json);
}
