#include "engine/jobs/spark/serialized_plan.h"

#include "engine/jobs/spark/message.h"
#include "engine/jobs/storage/rows_file.h"

#include <stdlib.h>

/* What a serialized plan holds of a file, beside its texts. */
struct file_facts {
    struct identity identity;
    uint64_t fingerprint, data_offset;
    uint32_t file_schema; /* KEY_ABSENT if it was never opened */
    enum access access;
    bool is_compressed, is_transcoded, has_encoding;
    enum survey survey;
    int first_month; /* of its table */
};

struct file_head {
    struct text file_schema, dialects;
    uint64_t data_offset;
    enum survey survey;
    int first_month;
};

/* The parser asks a store which names are inputs. A serialized plan holds the answers that were not
 * ENOENT.
 */
struct answers {
    struct store store;
    struct store *real;
    struct buffer *written;
    struct text given;
};

/* A stage's rows, at their real path in the state folder. */
struct rows_place {
    struct store store;
    const char *path;
};

void relations_list(struct relation *root, struct buffer *out)
{
    for (uint32_t i = 0; i < root->side_count; i++)
        relations_list(&root->sides[i], out);
    buffer_append(out, &root, sizeof(struct relation *));
}

static int note_answer(struct store *store, const char *path, struct store_entry *out,
                       struct error *err)
{
    const struct answers *answers = (struct answers *)store;
    int status = answers->real->stat(answers->real, path, out, err);
    if (status == 0 || err->code != ENOENT) {
        field_put_string(answers->written, path);
        buffer_append_varint(answers->written, (uint64_t)(status ? err->code : 0));
    }
    return status;
}

static int repeat_answer(struct store *store, const char *path, struct store_entry *out,
                         struct error *err)
{
    struct text given = ((struct answers *)store)->given;
    /* A saved query is not read from here, but comes with the plan. */
    *out = (struct store_entry){.kind = ENTRY_OTHER};
    for (const char *from = given.data; from < given.data + given.size;) {
        bool is_asked = !strcmp(field_take(&from).data, path);
        int code = (int)varint_take(&from);
        if (is_asked)
            return code ? error_set(err, code, "%s cannot be read", path) : 0;
    }
    return error_set(err, ENOENT, "there is no %s", path);
}

static bool is_same_query(const struct query *a, const struct query *b)
{
    if (strcmp(a->text, b->text) != 0)
        return false;
    for (const struct step *x = a->steps, *y = b->steps; x; x = x->next, y = y->next)
        if (x->side && !is_same_query(x->side, y->side))
            return false;
    return true;
}

static uint64_t zones_digest(const struct query *query)
{
    uint64_t digest = zone_digest(query->zone) * 3 + zone_digest(query->read.zone);
    for (const struct step *step = query->steps; step; step = step->next)
        digest = digest * 5 + zone_digest(step->zone) + (step->side ? zones_digest(step->side) : 0);
    return digest;
}

static int write_query(const struct work *work, const struct query_tree *planned,
                       struct buffer *out, struct error *err)
{
    const char *path = work->stage->values[KEY_QUERY];
    SCOPED_BUFFER written = {0};
    struct catalog catalog = *work->engine->catalog;
    struct answers answers = {
        .store.stat = note_answer, .real = catalog.store, .written = &written};
    struct query_tree tree = {.stage_prefix = work->stage_prefix,
                              .parameters = planned->parameters,
                              .clock.nanos = planned->clock.nanos};
    catalog.store = &answers.store;
    buffer_append_text(&tree.saved, buffer_text(&planned->saved));
    if (query_parse(&catalog, path, &tree, err) == 0 && !is_same_query(tree.root, planned->root))
        error_record(err, INPUT_CHANGED, "the query's inputs changed while it was being planned");
    query_tree_free(&tree);
    field_put_string(out, path);
    field_put_string(out, work->stage_prefix);
    field_put(out, planned->parameters);
    field_put(out, buffer_text(&written));
    field_put(out, buffer_text(&planned->saved));
    buffer_append(out, &planned->clock.nanos, sizeof planned->clock.nanos);
    buffer_append_varint(out, zones_digest(planned->root));
    return err->code ? error_status(err) : buffer_check(&written, err);
}

static int write_file(const struct table *table, const struct table_file *file, struct buffer *out,
                      struct error *err)
{
    const struct input_file *input = file->input;
    struct path real_path;
    bool is_rows = input->format == &rows_format;
    if (input->access == ACCESS_LIVE && file->verdict == FILE_READ)
        return error_set(
            err, EINVAL,
            "%s is a table of a database, and Spark's workers read only files; copy it "
            "in a stage with engine = local, and read that",
            input->path);
    if (is_rows && stage_rows_locate(input, &real_path, err) < 0)
        return error_status(err);
    struct file_facts facts = {
        input->identity,   input->fingerprint,
        file->data_offset, file->column_map ? file->column_map->id : KEY_ABSENT,
        input->access,     input->compression,
        input->transcoder, input->encoding,
        file->survey,      table->columns.first_month};
    buffer_append(out, &facts, sizeof facts);
    field_put_string(out, input->path);
    field_put_string(out, is_rows ? real_path.text : NULL);
    field_put(out, text_of(input->format->name));
    field_put(out, text_of(input->declared_encoding));
    field_put(out, table_file_dialects(file));
    return 0;
}

static int write_relation(const struct relation *relation, struct buffer *out, struct error *err)
{
    const struct table *table = &relation->table;
    for (uint32_t i = 0; i < relation->side_count; i++)
        if (write_relation(&relation->sides[i], out, err) < 0)
            return error_status(err);
    buffer_append_varint(out, table->encoded_maps.count);
    for (uint32_t id = 0; id < table->encoded_maps.count; id++)
        field_put(out, key_table_key(&table->encoded_maps, id));
    buffer_append_varint(out, table->count);
    for (uint32_t place = 0; place < table->count; place++)
        if (write_file(table, &table->files[place], out, err) < 0)
            return error_status(err);
    return buffer_check(out, err);
}

int serialized_plan_write(const struct work *work, const struct request *request,
                          struct buffer *out, struct error *err)
{
    field_put(out, buffer_text(&request->relation.labels));
    return write_query(work, &request->tree, out, err)
               ?: write_relation(&request->relation, out, err);
}

static int open_rows(struct store *store, const char *path, struct stream **out, struct error *err)
{
    const char *real_path = ((struct rows_place *)store)->path;
    if (stage_rows_open(real_path, out, err) == 0)
        return 0;
    error_prefix(err, "%s: ", real_path);
    return error_status(err);
}

static int read_file(struct restored_plan *self, struct relation *relation,
                     const struct text *file_schemas, const char **from, struct error *err)
{
    const struct catalog *catalog = self->context.engine->catalog;
    struct file_facts facts;
    field_take_struct(from, &facts, sizeof facts);
    const char *path = field_take(from).data, *real_path = field_take_string(from);
    struct text name = text_of(path);
    struct input_file file = {
        .path = path,
        .store = catalog->store,
        .identity = facts.identity,
        .access = facts.access,
        .is_append_only = true, /* the driver checks the rest afterwards */
        .format = catalog_format(catalog, field_take(from)),
        .compression = facts.is_compressed ? catalog_strip_compression(catalog, &name) : NULL,
        .transcoder = facts.is_transcoded ? catalog->transcoder : NULL,
        .encoding = facts.has_encoding ? relation->query->read.encoding : NULL,
        .fingerprint = facts.fingerprint};
    snprintf(file.declared_encoding, sizeof file.declared_encoding, "%s", field_take(from).data);
    if (real_path) {
        struct rows_place *place = ARENA_NEW(&self->arena, struct rows_place, 1);
        if (!place)
            return error_no_memory(err);
        *place = (struct rows_place){.store.open = open_rows, .path = real_path};
        file.store = &place->store;
        file.format = &rows_format;
    }
    struct file_head head = {facts.file_schema == KEY_ABSENT ? (struct text){0}
                                                             : file_schemas[facts.file_schema],
                             field_take(from), facts.data_offset, facts.survey, facts.first_month};
    buffer_append(&self->heads, &head, sizeof head);
    buffer_append(&relation->listing.files, &file, sizeof file);
    return self->heads.failed ? error_no_memory(err) : buffer_check(&relation->listing.files, err);
}

static int read_relation(struct restored_plan *self, const struct query *query,
                         struct relation *relation, const char **from, struct error *err)
{
    if (relation_begin(query, relation, err) < 0)
        return error_status(err);
    for (const struct step *step = query->steps; step; step = step->next)
        if (step->side && read_relation(self, step->side, &relation->sides[relation->side_count++],
                                        from, err) < 0)
            return error_status(err);
    size_t file_schema_count = varint_take(from);
    struct text *file_schemas = ARENA_NEW(&self->arena, struct text, file_schema_count + 1);
    if (!file_schemas)
        return error_no_memory(err);
    for (size_t id = 0; id < file_schema_count; id++)
        file_schemas[id] = field_take(from);
    for (size_t left = varint_take(from); left; left--)
        if (read_file(self, relation, file_schemas, from, err) < 0)
            return error_status(err);
    return 0;
}

/* The schemas are final, so no file is read through for its names again. */
static int recall_heads(struct context *context, struct table *table, bool thorough,
                        struct error *err)
{
    const struct restored_plan *self = CONTAINER_OF(context, struct restored_plan, context);
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        struct file_head head = BUFFER_ITEMS(&self->heads, struct file_head)[file->number - 1];
        table->columns.first_month = head.first_month;
        if (!table_needs_head(file, thorough))
            continue;
        if (!head.file_schema.size)
            return error_set(err, EIO, "the plan lacks the head of %s", file->input->path);
        file->data_offset = head.data_offset;
        if (table_set_encoded_file_schema(table, file, head.file_schema, head.dialects, err) < 0)
            return error_status(err);
    }
    return 0;
}

int restored_plan_open(struct restored_plan *self, struct engine *engine, struct progress *progress,
                       const char *serialized_plan, struct error *err)
{
    context_init(&self->context, engine, progress);
    buffer_append_text(&self->root.labels, field_take(&serialized_plan));
    const char *path = field_take(&serialized_plan).data;
    self->tree.stage_prefix = field_take_string(&serialized_plan);
    self->tree.parameters = field_take(&serialized_plan);
    struct answers answers = {.store.stat = repeat_answer, .given = field_take(&serialized_plan)};
    struct catalog catalog = *engine->catalog;
    catalog.store = &answers.store;
    buffer_append_text(&self->tree.saved, field_take(&serialized_plan));
    field_take_struct(&serialized_plan, &self->tree.clock.nanos, sizeof self->tree.clock.nanos);
    if (buffer_check(&self->root.labels, err) < 0 || buffer_check(&self->tree.saved, err) < 0 ||
        query_parse(&catalog, path, &self->tree, err) < 0)
        return error_status(err);
    if (varint_take(&serialized_plan) != zones_digest(self->tree.root))
        return error_set(err, EIO,
                         "a worker has other rules for the query's time zone; give all machines "
                         "the same tzdata");
    if (read_relation(self, self->tree.root, &self->root, &serialized_plan, err) < 0)
        return error_status(err);
    relations_list(&self->root, &self->relations);
    return buffer_check(&self->relations, err);
}

int restored_plan_bind(struct restored_plan *self, struct error *err)
{
    self->context.engine->probe = recall_heads;
    self->context.has_final_schemas = true;
    if (relation_plan(&self->context, &self->root, err) < 0)
        return error_status(err);
    return plan_prepare(&self->root.plan, goal_of(&self->context, true), err);
}

int restored_plan_open_tables(struct restored_plan *self, struct error *err)
{
    uint32_t number = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&self->relations, struct relation *); i++) {
        struct relation *relation = BUFFER_ITEMS(&self->relations, struct relation *)[i];
        struct table *table = &relation->table;
        table->query = relation->query;
        table->count = listing_count(&relation->listing);
        if (!(table->files = ARENA_NEW(&table->arena, struct table_file, table->count + 1)))
            return error_no_memory(err);
        for (uint32_t place = 0; place < table->count; place++) {
            struct file_head head = BUFFER_ITEMS(&self->heads, struct file_head)[number++];
            table->files[place] =
                (struct table_file){.input = listing_file(&relation->listing, place),
                                    .data_offset = head.data_offset,
                                    .number = number,
                                    .survey = head.survey};
            if (head.file_schema.size &&
                table_set_encoded_file_schema(table, &table->files[place], head.file_schema,
                                              head.dialects, err) < 0)
                return error_status(err);
        }
    }
    return 0;
}

void restored_plan_free(struct restored_plan *self)
{
    relation_free(&self->root);
    query_tree_free(&self->tree);
    context_free(&self->context);
    buffer_free(&self->relations);
    buffer_free(&self->heads);
    arena_free(&self->arena);
}

int file_reach(struct input_file *file, struct error *err)
{
    struct stream *stream;
    struct identity here = {0}, *listed = &file->identity;
    struct error failure = {0};
    if (file->store->open(file->store, file->path, &stream, &failure) == 0) {
        stream->identify(stream, &here, &failure);
        stream->close(stream);
    }
    if (failure.code)
        return error_set(err, EIO,
                         "cannot reach %s, which every worker must see as this machine does: %s",
                         file->path, failure.message);
    /* Each machine numbers devices its own way. Whether a longer file only grew is seen later. */
    if (here.size == listed->size && here.modified_nanos == listed->modified_nanos)
        *listed = here;
    else if (here.size <= listed->size)
        return error_set(err, INPUT_CHANGED, "%s changed, or is another file on a worker",
                         file->path);
    listed->device = here.device;
    listed->inode = here.inode;
    return 0;
}
