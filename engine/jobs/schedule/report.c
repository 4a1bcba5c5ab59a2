/* The texts of status, status.json and error. */
#include "engine/base/clock.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/state/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>

/* A write may have to see all its rows before it sends the first, so it counts those sent. */
static double share_done(const struct stage_run *stage)
{
    const struct progress *progress = &stage->progress;
    uint64_t to_write = stage->rows_to_write;
    double share = to_write ? (double)progress->rows_written / (double)to_write
                            : (double)progress->bytes_done / (double)MAX(progress->bytes_total, 1);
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
        done += (stage->is_ended ? 1 : share_done(stage)) / run->spec.count;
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
        progress = is_running ? share_done(live) : 0;
    }
    if (is_running) {
        uint64_t to_write = live->rows_to_write;
        entry.rows = (int64_t)(to_write ? MIN(live->progress.rows_written, to_write)
                                        : live->progress.rows_read);
        entry.nanos = clock_nanos(CLOCK_MONOTONIC) - live->started_nanos;
    }
    int64_t millis = entry.nanos / NANOS_PER_MILLI;
    return json_pack("{ss ss sb so sf sI sf so so so}", "name", name, "state",
                     STATE_NAMES[entry.state], "reused", entry.reused, "reason",
                     json_text(is_running ? live->reason : entry.reason), "progress", progress,
                     "rows", (json_int_t)entry.rows, "seconds", (double)millis / 1000, "status",
                     json_text(!is_running                                  ? entry.last_status
                               : *live->last_status && !live->rows_to_write ? live->last_status
                                                                            : live->note),
                     "counters", counters ? json_deep_copy(counters) : json_object(), "error",
                     json_error(&entry.error));
}

/* With the lock held. NULL if there is none. */
static const struct job_run *run_at_work(const struct job *job)
{
    return job->run && job->run->stages && !job->run->has_concluded ? job->run : NULL;
}

static const struct error *error_of(const struct job *job)
{
    static const struct error none;
    return job->refusal.code ? &job->refusal : run_at_work(job) ? &none : &job->entry.error;
}

static const char *time_to_show(int64_t nanos, const struct zone *zone, struct arena *arena)
{
    struct value time = zone_print(zone, value_time(nanos / NANOS_PER_SECOND, 0), arena);
    return arena_copy(arena, value_text(time, &(struct value_room){0}));
}

static json_t *json_time(int64_t nanos, const struct zone *zone)
{
    SCOPED_ARENA arena = {0};
    return nanos && nanos != NEVER ? json_string(time_to_show(nanos, zone, &arena)) : json_null();
}

static json_t *describe_parameters(const struct job *job)
{
    json_t *all = json_object();
    struct text list = buffer_text(&job->kept_parameters);
    for (struct parameter each; all && kept_parameters_next(&list, &each);) {
        if (json_object_set_new(all, each.name, json_text(each.value)) < 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

static json_t *describe_next_run(const struct job *job, const struct job_header *header)
{
    if (!job->schedule.is_enabled)
        return json_null();
    return header->timetable.kind == TIMETABLE_CHANGE ? json_string("change")
                                                      : json_time(job->schedule.due, header->zone);
}

struct deadline {
    struct cancel_token base;
    int64_t nanos;
};

static bool is_past(struct cancel_token *deadline)
{
    return clock_nanos(CLOCK_MONOTONIC) > ((struct deadline *)deadline)->nanos;
}

static bool has_outputs_at_rest(const struct job *job)
{
    HOLD_LOCK(job->jobs);
    return job->entry.state != STATE_NEW && !job->run;
}

/* Null where that cannot be told at once. A status is to come even while a store is silent. */
static json_t *describe_staleness(const struct job *job, struct job_spec *spec)
{
    if (!has_outputs_at_rest(job))
        return json_null();
    struct deadline deadline = {{is_past}, clock_nanos(CLOCK_MONOTONIC) + NANOS_PER_SECOND};
    struct cancel_token *earlier = cancel_token_adopt(&deadline.base);
    bool is_current = spec_link(job->jobs->catalog, job->name, spec, &(struct error){0}) == 0 &&
                      stages_are_current(job, spec, NULL, false);
    cancel_token_adopt(earlier);
    return !is_current && is_past(&deadline.base) ? json_null() : json_boolean(!is_current);
}

static json_t *describe_job(struct job *job)
{
    SCOPED_JOB_SPEC saved = {0};
    bool is_sound = job_load_spec(job, &saved, &(struct error){0}) == 0;
    json_t *staleness = is_sound ? describe_staleness(job, &saved) : json_null();
    HOLD_LOCK(job->jobs);
    const struct job_run *run = run_at_work(job);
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
    json_t *all = json_pack(
        "{ss so so so so so sb so so}", "state",
        STATE_NAMES[run ? STATE_RUNNING : job->entry.state], "error", json_error(error_of(job)),
        "stages", stages, "run", job->run_number ? json_integer(job->run_number) : json_null(),
        "started", json_time(job->run_started, saved.header.zone), "params",
        describe_parameters(job), "enabled", job->schedule.is_enabled, "next_run",
        describe_next_run(job, &saved.header), "out_of_date", staleness);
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
    for (struct text error = text_of(field(stage, "error"));
         !strcmp(state, "failed") && error.size;) {
        struct text line = text_take_line(&error);
        buffer_printf(out, "    %.*s\n", (int)line.size, line.data);
    }
    json_t *members, *amount;
    json_object_foreach(json_object_get(stage, "counters"), group, members)
    {
        json_object_foreach(members, name, amount)
        {
            buffer_printf(out, "    %s.%s %lld\n", group, name, json_integer_value(amount));
        }
    }
}

static void print_footer(const json_t *all, struct buffer *out)
{
    const json_t *stages = json_object_get(all, "stages");
    const char *next = field(all, "next_run"), *name;
    bool has_shown_error = strcmp(field(all, "state"), "failed") != 0;
    for (size_t i = 0; i < json_array_size(stages); i++)
        has_shown_error |= !strcmp(field(json_array_get(stages, i), "error"), field(all, "error"));
    if (!has_shown_error)
        buffer_printf(out, "error: %s\n", field(all, "error"));
    json_t *value;
    json_object_foreach(json_object_get(all, "params"), name, value)
    {
        buffer_printf(out, "param.%s = %s\n", name, json_string_value(value));
    }
    if (json_is_true(json_object_get(all, "out_of_date")))
        buffer_printf(out, "the outputs are out of date\n");
    if (json_is_true(json_object_get(all, "enabled")))
        buffer_printf(out, "next run: %s\n",
                      !*next                    ? "none, until the job file has a schedule"
                      : !strcmp(next, "change") ? "when an input changes"
                                                : next);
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
    print_footer(all, out);
}

void job_report(struct job *job, enum job_report report, struct buffer *out)
{
    if (report == REPORT_ERROR) {
        HOLD_LOCK(job->jobs);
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

void jobs_report(struct jobs *jobs, const char *name, enum job_report report, struct buffer *out)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), &(struct error){0});
    if (job)
        job_report(job, report, out);
}
