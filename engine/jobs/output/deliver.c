/*
 * `into`. A write's token goes to the state database before the write can be committed, and the
 * destination commits the token with the rows. So after any crash, asking with that token tells
 * what happened.
 */
#include "engine/jobs/output/partitioned.h"
#include "engine/jobs/output/stage_output.h"
#include "engine/jobs/output/upsert_query.h"
#include "engine/jobs/state/positions.h"

#include <inttypes.h>

struct write {
    struct stage_output *stage_output;
    const char *part; /* or NULL */
    struct write_name name;
    struct write_order order;
    struct write_entry entry;
    struct cache_key digest;
    struct buffer schema;
    int64_t rows;
    bool has_begun;    /* so that the entry is of these very rows */
    bool is_overtaken; /* by an earlier write, which was committed after these rows were made */
};

static struct job_run *run_of(const struct write *write)
{
    return write->stage_output->stage->run;
}

static int record(struct write *write, struct error *err)
{
    struct state_db *state_db = run_of(write)->job->jobs->state_db;
    state_db_begin(state_db, err);
    state_db_put_write(state_db, write->name, &write->entry, err);
    if (write->entry.is_done)
        positions_commit_pending(state_db, write->name, err);
    else
        positions_put(state_db, write->name, buffer_text(&write->stage_output->position), true,
                      err);
    return state_db_commit(state_db, err);
}

/* The file's rows must be the very ones that its rewriting meets. */
static const char *settings_for_every_row(const struct work *work, const char *path)
{
    const struct format *format = catalog_format_of_path(work->engine->catalog, path);
    return format && format->settings & SETTING(REPEATS)
               ? "/read:quote=double,comment=none,units=0,totals=keep,repeats=keep"
               : "";
}

static int match_rows(const struct write_order *order, enum match match,
                      const struct sink_type *sink, const void *sink_settings, struct error *err)
{
    const struct write *write = CONTAINER_OF(order, struct write, order);
    struct work *work = &write->stage_output->stage->work;
    /*
     * A path with a quote or a parenthesis cannot be written in a join. So the file is named as a
     * stage is: by @ and its extension, with the rest as the prefix.
     */
    const char *destination = write->name.destination, *extension = strrchr(destination, '.') + 1;
    struct path prefix = path_of("%.*s", (int)(extension - destination), destination);
    SCOPED_BUFFER query = {0};
    upsert_query_write(order, match,
                       path_of("@%s%s", extension, settings_for_every_row(work, destination)).text,
                       stage_output_source(write->stage_output, write->part).text, &query);
    if (buffer_check(&query, err) < 0)
        return error_status(err);
    const char *own_prefix = work->stage_prefix;
    bool was_unsteady = work->is_unsteady;
    work->stage_prefix = prefix.text;
    struct forwarder output = forwarder_to(NULL);
    int status =
        work_query(work, query.data, (struct leaf){.sink = sink, .sink_settings = sink_settings},
                   &output.base, err);
    work->stage_prefix = own_prefix;
    work->is_unsteady = was_unsteady;
    return status;
}

static int load(struct write *write, struct error *err)
{
    const struct work *work = &write->stage_output->stage->work;
    const struct stage_spec *stage = work->stage;
    const char *destination = pattern_fill(stage->values[KEY_INTO], write->part ? write->part : "",
                                           &write->stage_output->arena);
    if (!destination)
        return error_no_memory(err);
    write->name = (struct write_name){work->job, stage->name, destination};
    write->order = stage->order;
    write->order.match = match_rows;
    write->order.path = strchr(destination, '/') + 1;
    return state_db_get_write(run_of(write)->job->jobs->state_db, write->name, &write->entry, err);
}

static bool is_in_doubt(const struct write *write)
{
    return *write->entry.token.text && !write->entry.is_done;
}

/* Returns 1, and no delivery, on learning that the write in doubt was committed. */
static int open_delivery(struct write *write, const struct id *token, struct delivery **out,
                         struct error *err)
{
    const struct work *work = &write->stage_output->stage->work;
    struct source *source = work->stage->source;
    write->order.token = token->text;
    write->order.schema = write->schema.data;
    int status = source->deliver(source, work->engine->catalog, &write->order, out, err);
    write->entry.is_done |= status == 1;
    write->is_overtaken |= status == 1 && !write->has_begun;
    return status == 1 && record(write, err) < 0 ? error_status(err) : status;
}

static int refuse_repeated_key(const struct write *write, struct error *err)
{
    struct work *work = &write->stage_output->stage->work;
    SCOPED_BUFFER query = {0};
    SCOPED_BUFFER found = {0};
    buffer_printf(&query, "%s/by:", stage_output_source(write->stage_output, write->part).text);
    for (uint32_t i = 0; i < write->order.key_count; i++) {
        buffer_printf(&query, "%sk%u=", i ? "," : "", i);
        step_append_column(&query, write->order.keys[i]);
    }
    buffer_printf(&query, "/agg:n=count()/n>1/head:1/drop:n");
    if (buffer_check(&query, err) < 0 || work_query_csv(work, query.data, &found, err) < 0)
        return error_status(err);
    const char *row = (char *)memchr(found.data, '\n', found.size) + 1,
               *end = found.data + found.size;
    if (row == end)
        return 0;
    return error_set(
        err, EINVAL,
        "the key %s repeats: more than one row has \"%s\"; distinct:%s keeps the first",
        work->stage->values[KEY_KEY], excerpt_of(text_between(row, end - 1)).text,
        work->stage->values[KEY_KEY]);
}

/* Returns 1 if the destination already has these rows from this stage. */
static int is_needless(const struct write *write, struct error *err)
{
    const struct job_entry *job = &run_of(write)->entry;
    const struct write_entry *last = &write->entry;
    bool is_this_round = last->round == job->round;
    if (write->stage_output->stage->work.stage->values[KEY_NEW])
        return write->is_overtaken
                   ? error_set(
                         err, EIO,
                         "a write that was cut short has been committed only now; start again")
                   : write->has_begun && last->is_done;
    if (!last->is_done || last->mode != write->order.mode || (job->is_rerun && !is_this_round))
        return 0;
    if (cache_key_equal(last->digest, write->digest))
        return is_this_round || last->mode == WRITE_APPEND || last->mode == WRITE_CREATE;
    if (last->mode != WRITE_APPEND)
        return 0;
    return error_set(err, EINVAL,
                     "this stage has already appended other rows, which these may repeat. To "
                     "append only what is new, give it new = COLUMN or new = _file. `rerun`, or "
                     "siftfs run --rerun, would append all %" PRId64 " of them and remove none",
                     write->rows);
}

static int send_rows(struct write *write, struct delivery *delivery, struct error *err)
{
    struct leaf leaf = {.sink = delivery->sink,
                        .compression = delivery->compression,
                        .sink_settings = delivery->sink_settings};
    struct forwarder output = forwarder_to(delivery->output);
    stage_show_write(write->stage_output->stage, write->name.destination, write->rows);
    if (work_query(&write->stage_output->stage->work,
                   stage_output_query(write->stage_output, write->part).text, leaf, &output.base,
                   err) < 0 ||
        delivery->commit(delivery, err) < 0)
        return error_status(err);
    return 0;
}

static int record_beginning(struct write *write, struct id token, struct error *err)
{
    write->entry = (struct write_entry){token, write->order.mode, write->digest,
                                        run_of(write)->entry.round, false};
    write->has_begun = true;
    return record(write, err);
}

static int record_commit(struct write *write, struct error *err)
{
    write->entry.is_done = true;
    return record(write, err);
}

/* Returns 1 if the write in doubt was committed. */
static int settle(struct write *write, struct error *err)
{
    struct work *work = &write->stage_output->stage->work;
    struct delivery *delivery;
    if (!stage_writes_folders(work->stage)) {
        int status = open_delivery(write, &write->entry.token, &delivery, err);
        if (status == 0)
            delivery->close(delivery);
        return status;
    }
    int status = partitioned_settle(work, write->entry.token.text, err);
    if (status)
        return status < 0 || record_commit(write, err) < 0 ? error_status(err) : 1;
    /* It is undone for good, which need not be found out again. */
    write->entry.token = (struct id){0};
    return record(write, err);
}

/* Both return 1, and write nothing, on learning that the write in doubt was committed. */
static int write_partitions(struct write *write, struct error *err)
{
    int status = is_in_doubt(write) ? settle(write, err) : 0;
    return status
               ?: record_beginning(write, id_new(), err)
               ?: partitioned_write(write->stage_output, write->entry.token.text, err);
}

static int write_whole(struct write *write, struct error *err)
{
    /* A commit that was sent just before a crash may yet land; the same token guards against it. */
    struct id token = is_in_doubt(write) ? write->entry.token : id_new();
    struct delivery *delivery;
    int status = open_delivery(write, &token, &delivery, err);
    if (status)
        return status;
    status = record_beginning(write, token, err) ?: send_rows(write, delivery, err);
    delivery->close(delivery);
    return status;
}

static int attempt(void *argument, struct error *err)
{
    struct write *write = argument;
    struct work *work = &write->stage_output->stage->work;
    int status = is_needless(write, err);
    if (status == 1)
        work_log(work, "%s already has these rows", write->name.destination);
    if (status)
        return MIN(status, 0);
    bool was_in_doubt = is_in_doubt(write);
    status = (stage_writes_folders(work->stage) ? write_partitions : write_whole)(write, err);
    write->stage_output->stage->rows_to_write = 0;
    if (status)
        return status == 1 && was_in_doubt ? attempt(write, err) : MIN(status, 0);
    if (record_commit(write, err) < 0)
        return error_status(err);
    work_log(work, "wrote %s", write->name.destination);
    return 0;
}

static int take_digest(struct write *write, struct error *err)
{
    const struct stage_spec *stage = write->stage_output->stage->work.stage;
    struct rows_trailer trailer;
    if (stage_output_trailer(write->stage_output, write->part, &trailer, err) < 0 ||
        (name_has_extension(text_of(write->order.path), "avro") &&
         stage_output_schema(write->stage_output, write->part, &write->schema, err) < 0))
        return error_status(err);
    const char *settings[] = {stage->values[KEY_KEY], stage->values[KEY_FAMILY],
                              write->schema.data};
    write->digest = trailer.write_digest;
    write->rows = (int64_t)trailer.rows;
    if (stage->values[KEY_PARTITION] && write->order.mode != WRITE_APPEND)
        write->digest = cache_key_extend(write->digest, text_of(stage->values[KEY_PARTITION]));
    for (size_t i = 0; i < COUNT_OF(settings) && write->order.mode != WRITE_APPEND; i++)
        write->digest = cache_key_extend(write->digest, text_of(settings[i] ? settings[i] : ""));
    return 0;
}

/* Of several writes, none begins if any is sure to be refused. */
static int foresee_refusal(struct write *write, struct error *err)
{
    int status = take_digest(write, err) < 0 ? error_status(err) : is_needless(write, err);
    if (status == 0 && write->order.key_count)
        status = refuse_repeated_key(write, err);
    return MIN(status, 0);
}

static int deliver(struct write *write, struct error *err)
{
    struct work *work = &write->stage_output->stage->work;
    work_note(work, "writing to %s", write->name.destination);
    if (take_digest(write, err) < 0)
        return error_status(err);
    return work_retry_timed(work, "the write", attempt, write, err);
}

static int is_committed(struct write *write, struct error *err)
{
    if (write->entry.round != run_of(write)->entry.round || !is_in_doubt(write))
        return write->entry.round == run_of(write)->entry.round && write->entry.is_done;
    return settle(write, err);
}

static int settle_task(void *write, struct error *err)
{
    return is_in_doubt(write) ? failure_only(settle(write, err)) : 0;
}

static int settle_with_retries(struct write *write, struct error *err)
{
    return work_retry_timed(&write->stage_output->stage->work, "the write", settle_task, write,
                            err);
}

static int move_position(struct write *write, struct error *err)
{
    struct state_db *state_db = run_of(write)->job->jobs->state_db;
    work_log(&write->stage_output->stage->work, "nothing is new for %s", write->name.destination);
    state_db_begin(state_db, err);
    positions_put(state_db, write->name, buffer_text(&write->stage_output->position), false, err);
    return state_db_commit(state_db, err);
}

/* Ends at the first result other than 0. */
static int visit_writes(struct stage_output *stage_output,
                        int (*visit)(struct write *, struct error *), struct error *err)
{
    bool is_per_part = strstr(stage_output->stage->work.stage->values[KEY_INTO], NAME_HOLE);
    int status = 0;
    for (size_t i = 0;
         !status && i < (is_per_part ? BUFFER_COUNT(&stage_output->parts, char *) : 1); i++) {
        struct write write = {.stage_output = stage_output,
                              .part = is_per_part ? BUFFER_ITEMS(&stage_output->parts, char *)[i]
                                                  : NULL};
        if ((status = load(&write, err)) == 0 && (status = visit(&write, err)) < 0)
            error_prefix(err, "into %s: ", write.name.destination);
        buffer_free(&write.schema);
    }
    return status;
}

int stage_output_deliver(struct stage_output *stage_output, struct error *err)
{
    if (stage_output->stage->work.stage->values[KEY_NEW] &&
        (stage_output->has_nothing_new || !stage_output->rows))
        return visit_writes(stage_output, move_position, err);
    return visit_writes(stage_output, foresee_refusal, err) < 0
               ? error_status(err)
               : visit_writes(stage_output, deliver, err);
}

int stage_output_is_partly_delivered(struct stage_output *stage_output, struct error *err)
{
    return visit_writes(stage_output, is_committed, err);
}

int stage_settle_write(struct stage_run *stage, struct error *err)
{
    const struct stage_spec *spec = stage->work.stage;
    SCOPED_STAGE_OUTPUT none = stage_output_of(stage, (struct id){0});
    return spec->values[KEY_NEW] || stage_writes_folders(spec)
               ? visit_writes(&none, settle_with_retries, err)
               : 0;
}

void stage_show_write(struct stage_run *stage, const char *destination, int64_t rows)
{
    work_note(&stage->work, "writing %" PRId64 " row%s to %s", rows, rows == 1 ? "" : "s",
              destination);
    stage->progress.rows_written = 0;
    stage->rows_to_write = (uint64_t)rows;
}
