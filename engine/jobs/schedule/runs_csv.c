/* The text of runs.csv. */
#include "engine/base/clock.h"
#include "engine/jobs/schedule/schedule.h"

static const char *const COLUMNS[] = {"run",    "trigger", "params",  "stage", "state",
                                      "reused", "started", "seconds", "rows",  "error"};

struct printer {
    struct sink sink;
    struct buffer *out;
    /* The database has the stages of the run under way as cut short, until each ends. */
    int64_t live_run;
    uint8_t live_states[LIMIT_STAGES]; /* STATE_NEW for one that has ended */
    struct arena scratch;
};

static void note_live_run(struct printer *self, const struct job *job)
{
    HOLD_LOCK(job->jobs);
    const struct job_run *run = job->run;
    if (!run || run->has_concluded || run->kind >= RUN_ON_DEMAND)
        return;
    self->live_run = run->history.number;
    for (uint32_t i = 0; i < LIMIT_STAGES; i++) {
        const struct stage_run *stage = run->stages && i < run->spec.count ? &run->stages[i] : NULL;
        self->live_states[i] = !stage || !stage->is_started ? STATE_WAITING
                               : stage->is_ended            ? STATE_NEW
                                                            : STATE_RUNNING;
    }
}

static struct value text_or_missing(struct text text, struct arena *arena)
{
    return text.size ? value_of_any_bytes(text, 0, arena) : value_missing();
}

static void print_row(void *context, const struct run_entry *run, const struct history_row *row,
                      struct error *err)
{
    struct printer *self = context;
    struct arena *arena = &self->scratch;
    SCOPED_BUFFER parameters = {0};
    assignments_print(run->parameters, &parameters);
    enum job_state live = run->number == self->live_run && row->place < LIMIT_STAGES &&
                                  !strcmp(row->state, STATE_NAMES[STATE_KILLED])
                              ? self->live_states[row->place]
                              : STATE_NEW;
    struct value values[COUNT_OF(COLUMNS)] = {
        value_integer(run->number),
        text_or_missing(text_of(run->trigger), arena),
        text_or_missing(buffer_text(&parameters), arena),
        text_or_missing(text_of(row->stage), arena),
        text_or_missing(text_of(live ? STATE_NAMES[live] : row->state), arena),
        value_bool(row->reused),
        value_time(row->started / NANOS_PER_SECOND, 0),
        value_decimal(row->nanos / NANOS_PER_MILLI, 3),
        value_integer(row->rows),
        text_or_missing(text_of(live ? "" : row->error), arena)};
    if (parameters.failed || arena->failed)
        error_no_memory(err);
    else
        sink_encode_cells(&self->sink, &(struct cells){values, 1, COUNT_OF(COLUMNS), 1}, self->out,
                          arena, err);
    arena_reset(arena);
}

int jobs_history(struct jobs *jobs, const char *name, struct buffer *out, struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    if (!job)
        return error_status(err);
    struct memory_output output = memory_output_into(out);
    struct printer printer = {{catalog_sink(jobs->catalog, text_of("csv")), &output.base.output,
                               .width = COUNT_OF(COLUMNS), .names = COLUMNS},
                              .out = out};
    note_live_run(&printer, job);
    if (printer.sink.type->begin(&printer.sink, err) == 0)
        history_visit(jobs->state_db, name, false, print_row, &printer, err);
    if (printer.sink.type->release)
        printer.sink.type->release(&printer.sink);
    arena_free(&printer.scratch);
    return err->code ? error_status(err) : buffer_check(out, err);
}
