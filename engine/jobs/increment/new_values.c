/*
 * new = COLUMN. The mark is the greatest value written, and the floor lies the lookback below it.
 * The rows from the floor to the mark are the stretch, and are known by their hashes. Those below
 * the floor, or with no value, are known only by their number.
 *
 * The source's rows from the floor on are fetched once, so that all the rest sees one state of
 * them. Values are held as they print, and stand in steps as literals.
 */
#include "engine/base/files.h"
#include "engine/expr/constant.h"
#include "engine/jobs/increment/increment.h"
#include "engine/jobs/increment/position.h"
#include "engine/jobs/increment/row_hashes.h"

#include <inttypes.h>
#include <stdarg.h>

struct watermark {
    const char *mark, *floor; /* NULL until there has been a row */
    int64_t below;
    const char *key;    /* the columns that the hashes cover; "" for all */
    struct text hashes; /* sorted */
};

struct load {
    struct stage_output *stage_output;
    struct work *work;
    const char *query, *column; /* the second as a step spells it */
    struct watermark old;
    const char *from;   /* the least value that is fetched; or NULL for all */
    int64_t below_from; /* the rows that are not */
    struct scratch_place fetched;
    int64_t fetched_rows;
    struct row_identity identity;
    struct arena arena;
};

static const char *take_string(struct load *self, struct position_reader *reader)
{
    return arena_copy(&self->arena, position_take_bytes(reader));
}

static int read_position(struct load *self, struct text position, struct error *err)
{
    struct position_reader reader = {position, false};
    if (!position.size)
        return 0;
    self->old.mark = take_string(self, &reader);
    self->old.floor = take_string(self, &reader);
    self->old.key = take_string(self, &reader);
    self->old.below = (int64_t)position_take_number(&reader);
    self->old.hashes = position_take_bytes(&reader);
    return self->arena.failed ? error_no_memory(err) : position_check(&reader, err);
}

static void write_position(const struct watermark *watermark, struct buffer *out)
{
    buffer_append_sized(out, text_of(watermark->mark));
    buffer_append_sized(out, text_of(watermark->floor));
    buffer_append_sized(out, text_of(watermark->key));
    buffer_append_varint(out, (uint64_t)watermark->below);
    buffer_append_sized(out, watermark->hashes);
}

/* Has the stage's query mean these steps, on its source or on the fetched rows. */
PRINTF_LIKE(3) static void set_steps(struct load *self, bool reads_fetched, const char *format, ...)
{
    char steps[4 * KIB];
    va_list args;
    va_start(args, format);
    vsnprintf(steps, sizeof steps, format, args);
    va_end(args);
    /* Should memory run out, this is no step, and the query fails. */
    const char *copy = arena_copy(&self->arena, text_of(steps)) ?: "out of memory";
    self->work->edits =
        (struct query_edits){.stand_in = reads_fetched ? self->fetched.source.text : NULL,
                             .drops_steps = true,
                             .more_steps = copy};
}

static bool is_time(const char *value)
{
    return time_read_iso(text_of(value), &(struct value){0});
}

static const char *compute(struct load *self, struct path expression, struct error *err)
{
    return err->code ? NULL
                     : constant_compute(expression.text, (struct text){0}, NULL, &self->arena, err);
}

static bool is_less(struct load *self, const char *a, const char *b, struct error *err)
{
    const char *truth = a && b ? compute(self, path_of("%s<%s", a, b), err) : NULL;
    return truth && !strcmp(truth, "true");
}

/* A whole second, since no server then has anything to round. */
static const char *floor_of(struct load *self, const char *mark, struct error *err)
{
    return compute(self,
                   path_of(is_time(mark) ? "trunc(%s-%s,'second')" : "%s-%s", mark,
                           self->work->stage->lookback ?: "0s"),
                   err);
}

/* NULL unless the request reads one table, as it stands, of a server that can count. */
static struct source *counting_source(const struct request *request)
{
    const struct listing *listing = &request->relation.listing;
    const char *path = listing_file(listing, 0)->path;
    struct source *source = catalog_source(request->engine->catalog, path);
    return source && source->count_below && listing_count(listing) == 1 &&
                   !request->tree.root->read.given
               ? source
               : NULL;
}

/* Returns 0 if the source is no server that can count them. */
static int count_on_server(struct load *self, const char *limit, int64_t *count, struct error *err)
{
    struct work *work = self->work;
    SCOPED_REQUEST request = {0};
    struct value value;
    if (work_open(work, &request, self->query, (struct leaf){.sink = &rows_sink}, err) < 0)
        return error_status(err);
    struct source *source = counting_source(&request);
    const char *path = listing_file(&request.relation.listing, 0)->path;
    if (!source || text_read(text_of(limit), DIALECT_POINT, &self->arena, &value) != READ_OK)
        return 0;
    return source->count_below(source, strchr(path, '/') + 1, work->stage->values[KEY_NEW], value,
                               count, err);
}

static int64_t count_below(struct load *self, const char *limit, struct error *err)
{
    int64_t count = 0;
    set_steps(self, false, "missing(%s)||%s<%s", self->column, self->column, limit);
    int is_counted = count_on_server(self, limit, &count, err);
    return is_counted < 0 ? is_counted
           : is_counted   ? count
                          : work_count_rows(self->work, self->query, err);
}

static int refuse_late_rows(const struct load *self, int64_t count, struct error *err)
{
    const struct stage_spec *stage = self->work->stage;
    return error_set(err, EINVAL,
                     "%" PRId64 " row%s arrived with %s below %s or missing, where new does not "
                     "look. %s%s%s%s sends that stretch again",
                     count, count == 1 ? " has" : "s have", stage->values[KEY_NEW], self->old.floor,
                     stage->lookback ? "A longer lookback" : "lookback = ",
                     stage->lookback           ? ""
                     : is_time(self->old.mark) ? "1h"
                                               : "1000",
                     stage->lookback ? "" : ", or as far back as rows may come,",
                     stage->order.mode == WRITE_UPSERT ? "" : " with mode = upsert and a key");
}

/* Counts before the fetch, so that a row which comes in between is found by the next run. */
static int settle_from(struct load *self, struct error *err)
{
    if (!self->old.mark)
        return 0;
    const char *wanted = floor_of(self, self->old.mark, err);
    bool is_wider = is_less(self, wanted, self->old.floor, err);
    work_note(self->work, "counting the earlier rows");
    if (err->code || (self->below_from = count_below(self, self->old.floor, err)) < 0)
        return error_status(err);
    int64_t late = self->below_from - self->old.below;
    if (late > 0 && !is_wider)
        return refuse_late_rows(self, late, err);
    if (late > 0)
        work_log(self->work,
                 "a count cannot show how far back the late rows lie, so this run sends all");
    self->from = late > 0 ? NULL : is_wider ? wanted : self->old.floor;
    if (is_wider)
        self->below_from = self->from ? count_below(self, self->from, err) : 0;
    return failure_only(self->below_from);
}

/* The fetched rows are a file of their own, so they take the name of their first one along. */
static int plan_file_column(struct load *self, bool *is_named, bool *is_shown, struct error *err)
{
    struct query_tree tree = work_new_tree(self->work);
    if (query_parse(self->work->engine->catalog, self->query, &tree, err) == 0) {
        for (const struct step *step = tree.root->steps; step; step = step->next) {
            *is_named |= step_names_column(step, "_file");
            *is_shown |= step->kind == STEP_COLS;
        }
    }
    query_tree_free(&tree);
    return err->code ? error_status(err) : 0;
}

/* A table's size only says how it is split, and each range would look for the few rows anew. */
static int read_in_one_pass(struct source_override *override, struct request *request,
                            struct error *err)
{
    if (counting_source(request))
        listing_file(&request->relation.listing, 0)->identity.size = 1;
    return 0;
}

static int fetch(struct load *self, bool takes_file, struct error *err)
{
    struct rows_trailer trailer = {0};
    const char *file_step = takes_file ? "set:_file=concat(_file)" : "";
    if (self->from)
        set_steps(self, false, "%s>=%s/%s", self->column, self->from, file_step);
    else
        set_steps(self, false, "%s", file_step);
    work_note(self->work, "fetching the new rows");
    self->work->override = self->from ? &(struct source_override){read_in_one_pass} : NULL;
    int status = work_query_to_file(self->work, self->query, (struct leaf){.sink = &rows_sink},
                                    self->fetched.file.text, err)
                     ?: rows_trailer_of_file(self->fetched.file.text, &trailer, err);
    self->work->override = NULL;
    self->fetched_rows = (int64_t)trailer.rows;
    return status;
}

/* NULL, with no error, if no row has a value. */
static const char *find_greatest(struct load *self, struct error *err)
{
    SCOPED_BUFFER result = {0};
    /* The sum reads text as the number or the time that it is, and fails for any other. */
    set_steps(self, true, "agg:m=max(%s+0s)/!missing(m)", self->column);
    if (work_query_csv(self->work, self->query, &result, err) < 0) {
        if (err->code == EINVAL)
            error_prefix(err, "new needs a column of numbers or times: ");
        return NULL;
    }
    struct text rest = buffer_text(&result);
    text_take_line(&rest);
    const char *value = arena_copy(&self->arena, text_take_line(&rest));
    if (!value)
        error_no_memory(err);
    return !value || !*value
               ? NULL
               : compute(self, path_of(is_time(value) ? "time(%s)" : "%s", value), err);
}

static const char *key_of_hashes(const struct load *self)
{
    return self->identity.has_columns ? self->work->stage->values[KEY_KEY] : "";
}

static int find_position(struct load *self, struct error *err)
{
    const struct watermark *old = &self->old;
    SCOPED_BUFFER hashes = {0};
    struct watermark next = {.mark = find_greatest(self, err)};
    if (err->code)
        return error_status(err);
    if (!next.mark && !old->mark)
        return self->fetched_rows
                   ? error_set(err, EINVAL, "new needs values, and no row has one in \"%s\"",
                               self->work->stage->values[KEY_NEW])
                   : 0;
    if (!next.mark && self->below_from && self->below_from < old->below / 2)
        return error_set(err, EINVAL,
                         "the source has lost its rows from %s on, and most others, as if it had "
                         "started again; `rerun` takes all that it has",
                         old->floor);
    next.mark = !next.mark || is_less(self, next.mark, old->mark, err) ? old->mark : next.mark;
    if (!(next.floor = floor_of(self, next.mark, err)))
        return error_status(err);
    set_steps(self, true, "%s>=%s", self->column, next.floor);
    if (row_hashes_take(self->work, &self->identity, &hashes, err) < 0)
        return error_status(err);
    row_hashes_sort(&hashes);
    next.hashes = buffer_text(&hashes);
    next.below = self->below_from + self->fetched_rows - (int64_t)BUFFER_COUNT(&hashes, uint64_t);
    next.key = key_of_hashes(self);
    write_position(&next, &self->stage_output->position);
    return 0;
}

/* Without a key, a row that has changed looks like one that has gone and one that is new. */
static int settle_changed_rows(struct load *self, struct buffer *picks, size_t *unknown,
                               struct error *err)
{
    const struct stage_spec *stage = self->work->stage;
    size_t gone = self->old.hashes.size / sizeof(uint64_t) - (picks->size - *unknown);
    if (stage->order.mode != WRITE_APPEND || !gone || !*unknown ||
        (*self->old.key && !strcmp(self->old.key, key_of_hashes(self))))
        return 0;
    if (*unknown > gone)
        return error_set(err, EINVAL,
                         "of the rows with %s from %s to %s, some have changed and some are new, "
                         "and they cannot be told apart. Say mode = upsert; or give the stage a "
                         "key, take the destination's rows out and `rerun`",
                         stage->values[KEY_NEW], self->old.floor, self->old.mark);
    memset(picks->data, false, picks->size);
    *unknown = 0;
    return 0;
}

/* Sets `out` to the rows that are to be sent. */
static int pick_unwritten(struct load *self, struct path *out, struct error *err)
{
    struct work *work = self->work;
    struct scratch_place picked = stage_output_scratch(self->stage_output, "picked");
    SCOPED_BUFFER hashes = {0};
    SCOPED_BUFFER picks = {0};
    *out = self->fetched.source;
    self->stage_output->has_nothing_new = !self->fetched_rows;
    if (!self->from)
        return 0;
    set_steps(self, true, "%s<=%s", self->column, self->old.mark);
    if (row_hashes_take(work, &self->identity, &hashes, err) < 0)
        return error_status(err);
    size_t unknown = row_hashes_find_unknown(&hashes, self->old.hashes, &picks);
    if (buffer_check(&picks, err) < 0 || settle_changed_rows(self, &picks, &unknown, err) < 0)
        return error_status(err);
    self->stage_output->has_nothing_new = !unknown && picks.size == (size_t)self->fetched_rows;
    if (unknown == picks.size || (work->stage->lookback && !self->stage_output->has_nothing_new))
        return 0;
    *out = picked.source;
    if (folder_make(picked.file.text, err) < 0 ||
        rows_write_picked(work, buffer_text(&picks), path_join(picked.file.text, "1").text, err) <
            0)
        return error_status(err);
    set_steps(self, true, "%s>%s", self->column, self->old.mark);
    return work_query_to_file(work, self->query, (struct leaf){.sink = &rows_sink},
                              path_join(picked.file.text, "2").text, err);
}

struct attempt {
    struct load *load;
    bool takes_file;
};

static int count_and_fetch(void *argument, struct error *err)
{
    const struct attempt *attempt = argument;
    return settle_from(attempt->load, err) ?: fetch(attempt->load, attempt->takes_file, err);
}

static int make_rows(struct load *self, struct text position, struct error *err)
{
    SCOPED_BUFFER column = {0};
    struct attempt attempt = {self, false};
    bool shows_file = false;
    struct path rows;
    step_append_column(&column, self->work->stage->values[KEY_NEW]);
    self->column = column.data;
    if (buffer_check(&column, err) < 0 || read_position(self, position, err) < 0 ||
        plan_file_column(self, &attempt.takes_file, &shows_file, err) < 0 ||
        work_retry_timed(self->work, "the query", count_and_fetch, &attempt, err) < 0 ||
        find_position(self, err) < 0 || pick_unwritten(self, &rows, err) < 0)
        return error_status(err);
    return increment_make_rows_of(self->stage_output, rows.text,
                                  attempt.takes_file && !shows_file ? "drop:_file" : NULL, err);
}

int new_values_make_rows(struct stage_output *stage_output, struct text position, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    const struct write_order *order = &work->stage->order;
    struct load self = {stage_output, work, work->stage->values[KEY_QUERY],
                        .fetched = stage_output_scratch(stage_output, "fetched")};
    /* An upsert is to send a row that has changed. */
    if (order->mode == WRITE_APPEND)
        self.identity = (struct row_identity){order->keys, order->key_count, false};
    int status = make_rows(&self, position, err);
    work->edits = (struct query_edits){0};
    arena_free(&self.arena);
    return status;
}
