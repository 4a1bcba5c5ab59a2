/*
 * A position is its version, a checksum, what it is of, and that kind's own part. It is of the
 * stage's `new` and for a column also of its source; or else it holds the digest of a plain append
 * that the stage is about to carry on from.
 */
#include "engine/jobs/increment/increment.h"

#include "engine/jobs/increment/position.h"
#include "engine/jobs/runner/conditions.h"
#include "engine/jobs/state/positions.h"

#include <inttypes.h>
#include <stdio.h>

#define OF_PLAIN_APPEND ""
#define WAY_OUT "take its rows out and `rerun`, or say mode = upsert"

struct increment {
    struct stage_output *stage_output;
    struct work *work;
    struct state_db *state_db;
    struct write_name name;
    struct buffer subject; /* what a position has to be of */
    struct buffer stored;
    struct text stored_subject, own; /* the parts of that */
};

/* With `only_any`, at most 1. */
static int64_t count_destination(struct work *work, bool only_any, struct error *err)
{
    const struct catalog *catalog = work->engine->catalog;
    const char *into = work->stage->values[KEY_INTO];
    struct listing listing = {.awaits_files = true};
    struct error failure = {0};
    listing_make(catalog, &(struct query){into, .read = {READ_OPTIONS_OPEN}}, NULL, &listing,
                 &failure);
    uint32_t files = listing_count(&listing);
    listing_free(&listing);
    if (failure.code && failure.code != ENOENT)
        return error_copy(err, &failure);
    return failure.code || !files ? 0
           : only_any             ? work_has_row(work, into, err)
                                  : work_count_rows(work, into, err);
}

static int refuse_filled(struct work *work, const char *cause, const char *way_out,
                         struct error *err)
{
    int64_t has_rows =
        work->stage->order.mode == WRITE_APPEND ? count_destination(work, true, err) : 0;
    if (has_rows <= 0)
        return (int)has_rows;
    return error_set(err, EINVAL, "%s, so it would append again what %s already has; %s", cause,
                     work->stage->values[KEY_INTO], way_out);
}

int increment_check_rerun(struct work *work, struct error *err)
{
    return work->stage->values[KEY_NEW]
               ? refuse_filled(work, "`rerun` starts from nothing",
                               "take its rows out first, or use `start` for just the new ones", err)
               : 0;
}

static uint64_t checksum_of(struct text subject, struct text own)
{
    return cache_key_extend(cache_key_extend((struct cache_key){0}, subject), own).words[0];
}

static void wrap(struct text subject, struct text own, struct buffer *out)
{
    buffer_append_varint(out, POSITION_VERSION);
    buffer_append_varint(out, checksum_of(subject, own));
    buffer_append_sized(out, subject);
    buffer_append_sized(out, own);
}

static int unwrap(struct increment *self, struct error *err)
{
    struct position_reader reader = {buffer_text(&self->stored), false};
    if (!self->stored.size)
        return 0;
    uint64_t version = position_take_number(&reader), checksum = position_take_number(&reader);
    self->stored_subject = position_take_bytes(&reader);
    self->own = position_take_bytes(&reader);
    reader.is_damaged |=
        version != POSITION_VERSION || checksum != checksum_of(self->stored_subject, self->own);
    return position_check(&reader, err);
}

static int name_subject(struct increment *self, struct error *err)
{
    const struct stage_spec *stage = self->work->stage;
    struct query_tree tree = work_new_tree(self->work);
    if (stage_takes_new_files(stage))
        buffer_printf(&self->subject, "_file");
    else if (query_parse(self->work->engine->catalog, stage->values[KEY_QUERY], &tree, err) == 0)
        buffer_printf(&self->subject, "%s of %s", stage->values[KEY_NEW], tree.root->source);
    query_tree_free(&tree);
    return err->code ? error_status(err) : buffer_check(&self->subject, err);
}

/* The write's own entry is soon replaced, so its digest is kept until there is a position. */
static int note_plain_append(struct increment *self, struct error *err)
{
    struct write_entry last;
    if (state_db_get_write(self->state_db, self->name, &last, err) < 0)
        return error_status(err);
    if (!last.is_done || self->work->stage->order.mode != WRITE_APPEND)
        return 0;
    wrap(text_of(OF_PLAIN_APPEND), (struct text){(char *)&last.digest, sizeof last.digest},
         &self->stored);
    if (buffer_check(&self->stored, err) < 0)
        return error_status(err);
    state_db_begin(self->state_db, err);
    positions_put(self->state_db, self->name, buffer_text(&self->stored), false, err);
    return state_db_commit(self->state_db, err);
}

static int check_former_writers(struct increment *self, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER stages = {0};
    if (positions_list_writers(self->state_db, self->name, &arena, &stages, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&stages, char *); i++) {
        const char *name = BUFFER_ITEMS(&stages, char *)[i];
        if (!spec_find(&self->stage_output->stage->run->spec, text_of(name)))
            return refuse_filled(
                self->work, path_of("the position is that of a former stage \"%s\"", name).text,
                "give the stage that name again, or " WAY_OUT, err);
    }
    return 0;
}

static int take_digest(struct increment *self, const char *query, struct cache_key *out,
                       struct error *err)
{
    struct scratch_place first = stage_output_scratch(self->stage_output, "first");
    struct rows_trailer trailer = {0};
    int status = work_query_to_file(self->work, query, (struct leaf){.sink = &rows_sink},
                                    first.file.text, err)
                     ?: rows_trailer_of_file(first.file.text, &trailer, err);
    *out = trailer.write_digest;
    return status;
}

/* Carries on from a plain append, if the destination has just what that wrote: the first rows. */
static int drop_appended_rows(struct increment *self, struct error *err)
{
    struct stage_output *stage_output = self->stage_output;
    struct scratch_place all = stage_output_scratch(stage_output, "all");
    struct path rows = path_of("%s/rows", stage_output->folder.text);
    struct rows_trailer trailer;
    struct cache_key digest;
    int64_t written = count_destination(self->work, false, err);
    if (written <= 0)
        return (int)written;
    if (rename(rows.text, all.file.text) < 0)
        return error_from_errno(err, "rename", rows.text);
    if (rows_trailer_of_file(all.file.text, &trailer, err) < 0 ||
        take_digest(self, path_of("%s/head:%" PRId64, all.source.text, written).text, &digest,
                    err) < 0)
        return error_status(err);
    if ((uint64_t)written > trailer.rows ||
        !text_equal(self->own, (struct text){(char *)&digest, sizeof digest}))
        return error_set(err, EINVAL,
                         "%s has rows that this stage wrote without a position, and they are not "
                         "just the first of those that it gives now; " WAY_OUT,
                         self->name.destination);
    work_log(self->work, "the first %" PRId64 " rows are those that it has already appended",
             written);
    SCOPED_FILE_OUTPUT file = FILE_OUTPUT_CLOSED;
    struct path rest =
        path_of("%s/tail:%" PRIu64, all.source.text, trailer.rows - (uint64_t)written);
    return file_output_open(&file, rows.text, err)
               ?: work_query(self->work, rest.text, (struct leaf){.sink = &rows_sink}, &file.base, err)
               ?: sync_batch_add(&stage_output->sync_batch, &file, err);
}

static int make_rows(struct increment *self, struct error *err)
{
    struct stage_output *stage_output = self->stage_output;
    if (name_subject(self, err) < 0 ||
        positions_get(self->state_db, self->name, &self->stored, err) < 0 ||
        (!self->stored.size &&
         (check_former_writers(self, err) < 0 || note_plain_append(self, err) < 0)) ||
        unwrap(self, err) < 0)
        return error_status(err);
    bool fits = text_equal(self->stored_subject, buffer_text(&self->subject));
    bool carries_on = self->stored.size && text_is(self->stored_subject, OF_PLAIN_APPEND);
    if (self->stored.size && !fits && !carries_on &&
        refuse_filled(
            self->work,
            path_of("the position is for new = %s", excerpt_of(self->stored_subject).text).text,
            WAY_OUT, err) < 0)
        return error_status(err);
    int status = (stage_takes_new_files(self->work->stage)
                      ? new_files_make_rows
                      : new_values_make_rows)(stage_output, fits ? self->own : text_of(""), err);
    if (status < 0 || (status == 0 && carries_on && self->work->stage->order.mode == WRITE_APPEND &&
                       drop_appended_rows(self, err) < 0))
        return error_status(err);
    SCOPED_BUFFER own = {0};
    SWAP(own, stage_output->position);
    wrap(buffer_text(&self->subject), buffer_text(&own), &stage_output->position);
    if (own.failed || stage_output->position.failed)
        return error_no_memory(err);
    /* From now on, a rotated file that appears is new. */
    return status == SOURCE_HAS_NO_FILE && !carries_on &&
                   stage_output_deliver(stage_output, err) < 0
               ? error_status(err)
               : status;
}

int increment_make_rows(struct stage_output *stage_output, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    struct increment self = {stage_output, work, stage_output->stage->run->job->jobs->state_db,
                             .name = {work->job, work->stage->name, work->stage->values[KEY_INTO]}};
    int status = make_rows(&self, err);
    buffer_free(&self.subject);
    buffer_free(&self.stored);
    return status;
}

int increment_make_rows_of(struct stage_output *stage_output, const char *rows,
                           const char *more_steps, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    work->edits = (struct query_edits){.stand_in = rows, .more_steps = more_steps};
    int status = stage_output_make_rows(stage_output, NULL, err);
    work->edits = (struct query_edits){0};
    return status;
}
