#include "formats/sources/file_write.h"

#include "engine/base/files.h"
#include "formats/sources/file_merge.h"

#include <stdlib.h>
#include <sys/mman.h>

struct file_write {
    struct file_merge merge;
    const struct codec *compression;
    struct output *draft;
    int held_fd; /* the new rows, while they wait for the old ones */
    uint64_t held_bytes;
    struct arena arena;
};

static struct file_write *write_of(const struct sink *sink)
{
    return (struct file_write *)sink->settings;
}

static int begin_holding(struct sink *sink, struct error *err)
{
    struct file_write *write = write_of(sink);
    const char **names = ARENA_NEW(&write->arena, const char *, sink->width + 1);
    for (uint32_t column = 0; names && column < sink->width; column++)
        names[column] = arena_copy(&write->arena, text_of(sink->names[column]));
    write->merge.names = names;
    write->merge.width = sink->width;
    write->merge.scratch_folder = arena_copy(&write->arena, text_of(sink->scratch_folder));
    if (write->arena.failed)
        return error_no_memory(err);
    fd_drop(&write->held_fd);
    write->held_bytes = 0;
    write->held_fd = scratch_open(sink->scratch_folder, err);
    return MIN(write->held_fd, 0);
}

static int encode_held(const struct sink *sink, const struct cells *cells, struct buffer *part,
                       struct error *err)
{
    const struct sink_type *final = write_of(sink)->merge.sink;
    bool drops_markers = final->needs_summaries && !final->keeps_markers;
    for (uint32_t row = 0; row < cells->rows; row++) {
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value value = cells_column(cells, column)[row];
            value_append(part, drops_markers && summary_is_marker(value) ? value_missing() : value);
        }
    }
    return buffer_check(part, err);
}

static int hold(struct file_write *write, struct text part, struct error *err)
{
    write->held_bytes += part.size;
    return scratch_write(write->held_fd, part, write->held_bytes - part.size, err);
}

static int append_held(struct sink *sink, struct text part, struct error *err)
{
    return hold(write_of(sink), part, err);
}

static const struct sink_type HOLDING_SINK = {
    .extension = "", .begin = begin_holding, .encode = encode_held, .append = append_held};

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
    write->merge.sink = *sink;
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
    *write =
        (struct file_write){.merge = {.order = order, .old = {.path = order->path, .store = store}},
                            .draft = draft,
                            .held_fd = -1};
    if (prepare(write, catalog, err) < 0) {
        file_write_free(write);
        return error_status(err);
    }
    bool holds = file_write_keeps_old_rows(order);
    delivery->sink = holds ? &HOLDING_SINK : write->merge.sink;
    delivery->sink_settings = holds ? (const void *)write : order->schema;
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
    static const char slack[SLACK_BYTES];
    if (!file_write_keeps_old_rows(write->merge.order))
        return 0;
    if (examine(write, err) < 0 || hold(write, (struct text){slack, sizeof slack}, err) < 0)
        return error_status(err);
    char *held = mmap(NULL, write->held_bytes, PROT_READ, MAP_SHARED, write->held_fd, 0);
    if (held == MAP_FAILED)
        return error_from_errno(err, "read from", "the cache");
    write->merge.rows = (struct text){held, write->held_bytes - sizeof slack};
    int status = write_merged(write, err);
    munmap(held, write->held_bytes);
    return status;
}

void file_write_free(struct file_write *write)
{
    if (!write)
        return;
    fd_drop(&write->held_fd);
    arena_free(&write->arena);
    free(write);
}
