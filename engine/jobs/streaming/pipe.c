#include "engine/jobs/streaming/pipe.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/streaming/command.h"

/* A program's table has no title, units or totals, so every line of it is taken as it stands. */
#define READ_CSV                                                                                   \
    "read:format=csv,sep=comma,quote=double,escape=none,comment=none,header=yes,skip=0,units=0,"   \
    "table=all,totals=keep,footer=0,repeats=keep,blank=keep"
#define READ_JSONL "read:format=jsonl"

struct piping {
    struct work *work;
    bool is_jsonl;
    struct file_output input, output;
};

static int restart(struct file_output *file, struct error *err)
{
    return file->base.restart(&file->base) ? 0 : error_from_errno(err, "write", file->path.text);
}

static int write_input(void *argument, struct error *err)
{
    struct piping *self = argument;
    struct work *work = self->work;
    struct leaf leaf = {
        .sink = catalog_sink(work->engine->catalog, text_of(self->is_jsonl ? "jsonl" : "csv"))};
    return restart(&self->input, err)
               ?: work_query(work, work->stage->values[KEY_QUERY], leaf, &self->input.base, err);
}

static int take_output(void *owner, struct text lines, struct error *err)
{
    struct output *output = &((struct piping *)owner)->output.base.output;
    return output->write(output, lines, err);
}

static int run_command(void *argument, struct error *err)
{
    struct piping *self = argument;
    struct work *work = self->work;
    int64_t timeout = work->stage->timeout_nanos;
    json_auto_t *counters = json_object();
    struct command command = {.work = work,
                              .line = work->stage->values[KEY_PIPE],
                              .task = "pipe",
                              .input = self->input.fd,
                              .keeps_returns = true,
                              .deadline = timeout ? clock_nanos(CLOCK_MONOTONIC) + timeout : 0,
                              .abandoned = work->killed,
                              .counters = counters,
                              .take = take_output,
                              .owner = self};
    if (!counters)
        return error_no_memory(err);
    if (restart(&self->output, err) < 0 || command_run(&command, err) < 0)
        return error_status(err);
    work_count(work, counters, 1);
    if (self->output.size || self->is_jsonl)
        return 0;
    return error_set(err, EINVAL, "it printed nothing; even a table of no rows has a header");
}

static int read_output(struct piping *self, const char *source, struct restartable *rows,
                       struct error *err)
{
    struct work *work = self->work;
    struct query_edits edits = work->edits;
    struct error failure = {0};
    work->edits = (struct query_edits){0};
    work_query(work, path_of("%s/%s", source, self->is_jsonl ? READ_JSONL : READ_CSV).text,
               (struct leaf){.sink = &rows_sink}, rows, &failure);
    work->edits = edits;
    const char *place = strstr(failure.message, source);
    if (!failure.code || !place)
        return failure.code ? error_copy(err, &failure) : 0;
    return error_set(err, failure.code, "%.*sits output%s", (int)(place - failure.message),
                     failure.message, place + strlen(source));
}

static int pass_through(struct piping *self, const char *source, struct restartable *rows,
                        struct error *err)
{
    struct work *work = self->work;
    work_note(work, "querying");
    if (work_retry_timed(work, "the query", write_input, self, err) < 0)
        return error_status(err);
    work_note(work, "piping");
    if (work_retry(work, "pipe", run_command, self, err) == 0 &&
        read_output(self, source, rows, err) == 0)
        return 0;
    error_prefix(err, "pipe: ");
    return error_status(err);
}

int pipe_run(struct work *work, const char *file, const char *source, struct restartable *rows,
             struct error *err)
{
    const char *format = work->stage->values[KEY_PIPE_FORMAT];
    struct piping self = {work, format && !strcmp(format, "jsonl"), FILE_OUTPUT_CLOSED,
                          FILE_OUTPUT_CLOSED};
    struct path input = path_of("%s.input", file);
    if (file_output_open(&self.input, input.text, err) == 0 &&
        file_output_open(&self.output, file, err) == 0)
        pass_through(&self, source, rows, err);
    file_output_close(&self.input);
    file_output_close(&self.output);
    unlink(input.text);
    unlink(file);
    return err->code ? error_status(err) : 0;
}
