#include "engine/follow/rounds.h"

#include "engine/run/admission.h"
#include "engine/run/leaves.h"

struct row_span {
    uint64_t first, unfinished;
};

static int check_steps(const struct query *query, struct error *err)
{
    if (query->read.is_multiline || read_options_need_end(&query->read))
        return error_set(
            err, EINVAL,
            "read:multiline=, footer=, totals=skip and table= cannot be followed, since "
            "a later line may change what an earlier one is");
    for (const struct step *step = query->steps; step; step = step->next) {
        if (!step_goes_by_row(step))
            return error_set(err, EINVAL,
                             "%s%s cannot be followed, since it does not go row by row; out.csv "
                             "gives its result so far",
                             step->place, excerpt_of(text_of(step->text)).text);
    }
    return 0;
}

static struct cache_key key_of_sides(const struct relation *relation)
{
    struct cache_key key = {0};
    for (uint32_t i = 0; i < relation->side_count; i++) {
        struct cache_key side = cache_key_of(&relation->sides[i]);
        cache_key_add(&key, &side, sizeof side);
    }
    return key;
}

static int check_sides(const struct relation *relation, struct error *err)
{
    for (const struct relation *side = relation->sides;
         side && side < relation->sides + relation->side_count; side++) {
        const struct input_file *file = listing_file(&side->listing, 0);
        if (file->access == ACCESS_LIVE && !file->identity.changed_nanos)
            return error_set(err, EINVAL,
                             "a join to %s cannot be followed, since a server's table may change "
                             "unseen; copy it to a file",
                             file->path);
        if (check_sides(side, err) < 0)
            return error_status(err);
    }
    return 0;
}

/* Under a header, the columns cannot change. */
static int check_header(struct rounds *self, struct error *err)
{
    const struct plan *plan = &self->request.relation.plan;
    SCOPED_BUFFER names = {0};
    for (uint32_t i = 0; self->request.leaf.sink->separator && i < plan->columns.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", plan->names[i]);
    if (!self->request.continues) {
        self->header.size = 0;
        buffer_append_text(&self->header, buffer_text(&names));
    }
    if (names.failed || self->header.failed)
        return error_no_memory(err);
    return text_equal(buffer_text(&names), buffer_text(&self->header))
               ? 0
               : error_set(
                     err, EINVAL,
                     "the columns have changed, to %s; cols: fixes them, and follow.jsonl takes "
                     "any",
                     excerpt_of(buffer_text(&names)).text);
}

static int write_round(struct context *context, struct request *request, struct output *output,
                       struct error *err)
{
    struct rounds *self = (struct rounds *)request;
    const struct table *table = &request->relation.table;
    if (check_header(self, err) < 0 || leaf_write(context, request, output, err) < 0)
        return error_status(err);
    self->row_spans.size = 0;
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        buffer_append(&self->row_spans,
                      &(struct row_span){file->data_offset,
                                         context_file(context, file->number)->unfinished_offset},
                      sizeof(struct row_span));
    return buffer_check(&self->row_spans, err);
}

int rounds_open(struct rounds *self, struct engine *engine, const char *path,
                struct cancel_token *cancel_token, struct error *err)
{
    struct request *request = &self->request;
    struct leaf leaf;
    SCOPED_ARENA arena = {0};
    const char *folder = arena_copy(&arena, text_between(path, path_base(path)));
    if (!folder)
        return error_no_memory(err);
    leaf_find(engine->catalog, path_base(path), &leaf);
    if (request_open(request, engine, folder, leaf, cancel_token, err) < 0 ||
        check_steps(request->tree.root, err) < 0 || check_sides(&request->relation, err) < 0)
        return error_status(err);
    request->write = write_round;
    self->sides = key_of_sides(&request->relation);
    self->tracker = (struct tracker){engine->catalog, request->tree.root,
                                     .scratch_folder = engine->cache_folder};
    return tracker_open(&self->tracker, err) ?: tracker_look(&self->tracker, err);
}

static int refuse_changed_side(struct error *err)
{
    return error_set(err, EIO, "the other side of a join has changed; read the result again");
}

static void run_admitted(void *rounds)
{
    struct rounds *self = rounds;
    request_run(&self->request, &self->progress, &self->feed.output, &self->failure);
}

static int note_round(struct rounds *self, struct error *err)
{
    const struct table *table = &self->request.relation.table;
    const struct row_span *span = BUFFER_ITEMS(&self->row_spans, struct row_span);
    for (uint32_t i = 0; i < table->count; i++)
        followed_file_note_rows(
            CONTAINER_OF(table->files[i].input->store, struct followed_file, view_store),
            span[i].first, span[i].unfinished);
    self->request.continues |= self->feed.written > 0;
    return precedent_learn(&self->precedent, table, err);
}

/* Returns 0 if a file was cut meanwhile, so that the round counts for nothing; and otherwise 1. */
static int run_round(struct rounds *self, struct error *err)
{
    struct request *request = &self->request;
    struct relation *relation = &request->relation;
    if (relation_list_sides(request->engine->catalog, request->tree.root, NULL, relation, err) < 0)
        return error_status(err);
    if (!cache_key_equal(key_of_sides(relation), self->sides))
        return refuse_changed_side(err);
    relation->precedent = &self->precedent;
    self->failure = (struct error){0};
    admission_run_request(request, &self->progress, run_admitted, self);
    int stands = tracker_check(&self->tracker, err);
    if (stands <= 0)
        return stands;
    if (self->failure.code == INPUT_CHANGED ||
        !cache_key_equal(key_of_sides(relation), self->sides))
        return refuse_changed_side(err);
    return (self->failure.code ? error_copy(err, &self->failure) : note_round(self, err)) ?: 1;
}

int rounds_run(struct rounds *self, struct error *err)
{
    struct relation *relation = &self->request.relation;
    relation_free(relation);
    self->feed.output.restart(&self->feed.output);
    if (tracker_look(&self->tracker, err) < 0)
        return error_status(err);
    if (self->tracker.unsteady_looks)
        return 0;
    if (tracker_list_views(&self->tracker, &relation->listing, err) < 0)
        return error_status(err);
    int stands = listing_count(&relation->listing) ? run_round(self, err) : 1;
    relation_free(relation);
    if (stands <= 0)
        return stands;
    /* Hashing comes first, so that any edit made after a row was seen shows against the hash. */
    int status = tracker_take(&self->tracker, err);
    feed_publish(&self->feed);
    return status;
}

void rounds_free(struct rounds *self)
{
    request_free(&self->request);
    tracker_free(&self->tracker);
    feed_free(&self->feed);
    names_free(&self->precedent.columns);
    buffer_free(&self->header);
    buffer_free(&self->row_spans);
}
