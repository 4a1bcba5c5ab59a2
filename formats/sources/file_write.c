#include "formats/sources/file_write.h"

#include "formats/sources/file_merge.h"

#include <stdlib.h>

struct file_write {
    struct file_merge merge;
    const struct codec *compression;
    struct output *draft;
};

int file_write_check_path(const char *path, struct error *err)
{
    for (const char *name = path, *end;; name = end + 1) {
        end = strchrnul(name, '/');
        struct text text = text_between(name, end);
        if (!text.size || text_is(text, ".") || text_is(text, ".."))
            return error_set(err, EINVAL, "\"%s\" is not the path of a file below its source",
                             excerpt_of(text_of(path)).text);
        if (!*end)
            return 0;
    }
}

static int pick_sink(const struct catalog *catalog, const char *path, struct file_write *write,
                     struct error *err)
{
    struct text stem = text_of(path_base(path));
    const struct codec *compression = catalog_strip_compression(catalog, &stem);
    const struct sink_type *const *sink = catalog->sinks;
    while (*sink && !name_has_extension(stem, (*sink)->extension))
        sink++;
    if (!*sink)
        return error_set(err, EINVAL,
                         "%s: its name shows no format to write; end it in .csv, .jsonl, .avro or "
                         "the like",
                         path);
    if (compression && (!compression->encode || !(*sink)->is_text))
        return error_set(err, EINVAL, "%s: only text formats are compressed, as .gz or .zst", path);
    write->compression = compression;
    write->merge.sink = write->merge.new.final = *sink;
    write->merge.old.compression = compression;
    write->merge.old.format = catalog_format_of_file(catalog, stem);
    return 0;
}

/* Returns whether there is a file already. */
static int examine(struct file_write *write, struct error *err)
{
    struct input_file *old = &write->merge.old;
    struct store_entry entry;
    struct error failure = {0};
    if (old->store->stat(old->store, old->path, &entry, &failure) < 0)
        return failure.code == ENOENT ? 0 : error_copy(err, &failure);
    if (write->merge.order->mode == WRITE_CREATE)
        return error_set(err, EEXIST, "%s exists; say mode = append, replace or upsert", old->path);
    if (entry.kind != ENTRY_FILE || entry.is_link)
        return error_set(err, EINVAL, "%s exists, and is not a regular file", old->path);
    old->identity = entry.identity;
    old->access = entry.access;
    return 1;
}

static int prepare(struct file_write *write, const struct catalog *catalog, struct error *err)
{
    const struct write_order *order = write->merge.order;
    if (file_write_check_path(order->path, err) < 0 ||
        pick_sink(catalog, order->path, write, err) < 0)
        return error_status(err);
    if (file_write_keeps_old_rows(order) && !write->merge.old.format)
        return error_set(err, EINVAL, "%s: a file of this format can only be created or replaced",
                         order->path);
    return examine(write, err);
}

int file_write_begin(const struct catalog *catalog, const struct write_order *order,
                     struct store *store, struct output *draft, struct delivery *delivery,
                     struct file_write **out, struct error *err)
{
    struct file_write *write = malloc(sizeof *write);
    if (!write)
        return error_no_memory(err);
    *write = (struct file_write){
        .merge = {.order = order, .old = {.path = order->path, .store = store}}, .draft = draft};
    if (prepare(write, catalog, err) < 0) {
        file_write_free(write);
        return error_status(err);
    }
    bool holds = file_write_keeps_old_rows(order);
    delivery->sink = holds ? &holding_sink : write->merge.sink;
    delivery->sink_settings = holds ? (const void *)&write->merge.new : order->schema;
    delivery->compression = holds ? NULL : write->compression;
    delivery->output = holds ? NULL : draft;
    *out = write;
    return 0;
}

static int write_merged(struct file_write *write, struct error *err)
{
    struct encoder *encoder;
    if (!write->compression)
        return file_merge_write(&write->merge, write->draft, err);
    if (write->compression->encode(write->draft, NULL, &encoder, err) < 0)
        return error_status(err);
    int status = file_merge_write(&write->merge, &encoder->output, err);
    if (status == 0)
        status = encoder->finish(encoder, err);
    encoder->close(encoder);
    return status;
}

int file_write_finish(struct file_write *write, struct error *err)
{
    if (!file_write_keeps_old_rows(write->merge.order))
        return 0;
    if (examine(write, err) < 0 || held_rows_map(&write->merge.new, err) < 0)
        return error_status(err);
    return write_merged(write, err);
}

void file_write_free(struct file_write *write)
{
    if (!write)
        return;
    held_rows_free(&write->merge.new);
    free(write);
}
