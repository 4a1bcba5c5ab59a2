/* new = _file. The stage's query reads views of the files, each from where its last run stopped. */
#include "engine/base/clock.h"
#include "engine/jobs/increment/increment.h"
#include "engine/jobs/increment/inventory.h"

#include <inttypes.h>

/* A file may be missed while it is renamed, or be away with its disk. It is then not new. */
enum { GONE_SECONDS = 30 * SECONDS_PER_DAY };
/* A look in the middle of a rotation may find anything, so a refusal is looked at again too. */
enum { MOST_ATTEMPTS = 20, MOST_REFUSALS = 3, MOST_HEADER_BYTES = 64 << 10 };

struct load {
    struct source_override override;
    struct stage_output *stage_output;
    struct work *work;
    struct query_tree tree;
    bool is_first;
    struct buffer known; /* struct known_file */
    struct precedent precedent;
    struct arena arena;
    /* Of the attempt under way. */
    struct inventory *inventory;
    struct buffer inputs; /* struct input_file, for the files that have news */
};

static int note_header(struct load *self, struct found_file *file, const struct table_file *read,
                       struct error *err)
{
    size_t size = read->data_offset <= MOST_HEADER_BYTES ? read->data_offset : 0;
    char *header = arena_alloc(&self->inventory->arena, size + 1);
    SCOPED_INPUT *input = NULL;
    if (!header)
        return error_no_memory(err);
    ssize_t got = size ? input_open(read->input, false, &input, err) : 0;
    if (input)
        got = input_read(input, header, size, 0, err);
    file->next.header = (struct text){header, (size_t)MAX(got, 0)};
    return failure_only(got);
}

static int note_rows(struct context *context, struct request *request, struct error *err)
{
    struct load *self = CONTAINER_OF(request->relation.precedent, struct load, precedent);
    const struct table *table = &request->relation.table;
    const struct table_file *read = table->files;
    struct found_file *file;
    FOR_FOUND_FILES (file, self->inventory) {
        if (!file->has_news)
            continue;
        uint64_t unfinished = context_file(context, read->number)->unfinished_offset;
        if (unfinished < file->next.given) {
            file->next.given = unfinished;
            file->next.traits &= ~(unsigned)KNOWN_SETTLED;
        }
        if (!file->start_offset && inventory_may_grow(self->inventory, file) &&
            !file->view.listed.compression && note_header(self, file, read, err) < 0)
            return error_status(err);
        read++;
    }
    return precedent_learn(&self->precedent, table, err);
}

static int give_views(struct source_override *override, struct request *request, struct error *err)
{
    struct load *self = (struct load *) override;
    struct relation *relation = &request->relation;
    relation->listing.files.size = 0;
    buffer_append_text(&relation->listing.files, buffer_text(&self->inputs));
    relation->precedent = &self->precedent;
    request->conclude = note_rows;
    return buffer_check(&relation->listing.files, err);
}

/* A file that has to be decoded is read as it is, if all of it is wanted. */
static int add_input(struct load *self, struct found_file *file, struct error *err)
{
    struct file_view *view = &file->view;
    struct input_file input = view->listed;
    bool is_whole = !file->start_offset && !file->next.prefix.size &&
                    file->end == file->reading.contents.length;
    bool is_decoded = input_file_is_decoded(&input);
    if (is_decoded && !is_whole &&
        file_view_unpack(view, self->work->engine->cache_folder, err) < 0)
        return error_status(err);
    view->prefix = file->next.prefix;
    view->end = file->end;
    if (inventory_may_grow(self->inventory, file) && (!is_decoded || !is_whole))
        input = file_view_input(view, file->start_offset);
    buffer_append(&self->inputs, &input, sizeof input);
    return buffer_check(&self->inputs, err);
}

static int read_news(struct load *self, struct error *err)
{
    struct stage_output *stage_output = self->stage_output;
    struct found_file *file;
    self->inputs.size = 0;
    FOR_FOUND_FILES (file, self->inventory)
        if (file->has_news && add_input(self, file, err) < 0)
            return error_status(err);
    if (!(stage_output->has_nothing_new = !self->inputs.size)) {
        self->work->override = &self->override;
        int status = stage_output_make_rows(stage_output, NULL, err);
        self->work->override = NULL;
        return status;
    }
    if (!names_count(&self->precedent.columns))
        return SOURCE_HAS_NO_FILE;
    struct scratch_place none = stage_output_scratch(stage_output, "none");
    return rows_write_empty(none.file.text, &self->precedent.columns, err)
               ?: increment_make_rows_of(stage_output, none.source.text, NULL, err);
}

static void tell_of_leftover(struct load *self, const struct found_file *file)
{
    uint64_t size = file->next.prefix.size + file->reading.contents.length;
    if (file->verdict == FOUND_READ && file->reading.contents.length && file->next.given < size)
        work_log(self->work, "the last line of %s has no end yet, and is left for a later run",
                 file->next.path);
    if (file->waits_for_quiet)
        self->stage_output->stage->run->again_at = file->next.identity.modified_nanos + QUIET_NANOS;
}

static void write_position(struct load *self)
{
    struct buffer *out = &self->stage_output->position;
    int64_t now = clock_nanos(CLOCK_REALTIME) / NANOS_PER_SECOND;
    struct found_file *file;
    precedent_write(&self->precedent, out);
    FOR_FOUND_FILES (file, self->inventory) {
        tell_of_leftover(self, file);
        if (file->verdict != FOUND_COPY)
            known_file_write(&file->next, out);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&self->known, struct known_file); i++) {
        const struct known_file *known = BUFFER_ITEMS(&self->known, struct known_file) + i;
        struct known_file gone = *known;
        gone.gone_since = gone.gone_since ?: now;
        if (!*inventory_owner(self->inventory, known) && known_file_has_rows(known) &&
            gone.gone_since > now - GONE_SECONDS)
            known_file_write(&gone, out);
        /* Its rotated files are known by that name, also while no file has it. */
        struct place place = inventory_place(self->inventory, text_of(known->path));
        if (place.known == known && !place.found && place.has_rotations)
            known_file_write(&(struct known_file){known->path, .traits = 0}, out);
    }
}

static int look(void *argument, struct error *err)
{
    struct load *self = argument;
    struct inventory *inventory = self->inventory;
    inventory_free(inventory);
    *inventory = (struct inventory){self->work->engine, self->tree.root, &self->known,
                                    .is_first = self->is_first};
    work_note(self->work, "looking for new rows");
    return inventory_list(inventory, err) ?: inventory_match(inventory, err) ?: inventory_find_news(inventory, err);
}

/* `is_refusal` is set if the files were found not to fit what is known of them. */
static int attempt(struct load *self, bool *is_refusal, struct error *err)
{
    SCOPED_INVENTORY inventory = {0};
    struct error change = {0};
    self->inventory = &inventory;
    int status = work_retry_timed(self->work, "listing", look, self, err);
    if ((*is_refusal = status == -EINVAL) || status < 0)
        return status;
    status = read_news(self, err);
    /* A change explains any other failure. */
    if (status != -ECANCELED && inventory_verify(&inventory, &change) < 0) {
        *err = change;
        return error_status(err);
    }
    if (status >= 0)
        write_position(self);
    return status;
}

static int attempt_until_steady(struct load *self, struct error *err)
{
    for (int attempts = 1, refusals = 0;; attempts++) {
        struct error failure = {0};
        bool is_refusal = false;
        int status = attempt(self, &is_refusal, &failure);
        if (status >= 0)
            return status;
        if (is_refusal ? ++refusals == MOST_REFUSALS
                       : status != -INPUT_CHANGED || attempts >= MOST_ATTEMPTS)
            return error_set(err, status == -INPUT_CHANGED ? EIO : failure.code, "%s",
                             failure.message);
        nanosleep(&(struct timespec){.tv_nsec = attempts * 20L * NANOS_PER_MILLI}, NULL);
    }
}

int new_files_make_rows(struct stage_output *stage_output, struct text position, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    struct load self = {
        {give_views}, stage_output, work, work_new_tree(work), .is_first = !position.size};
    int status = known_files_read(position, &self.precedent, &self.arena, &self.known, err)
                     ?: query_parse(work->engine->catalog, work->stage->values[KEY_QUERY], &self.tree, err)
                     ?: attempt_until_steady(&self, err);
    query_tree_free(&self.tree);
    buffer_free(&self.known);
    names_free(&self.precedent.columns);
    buffer_free(&self.inputs);
    arena_free(&self.arena);
    return status;
}
