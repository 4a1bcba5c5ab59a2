#include "formats/sources/held_rows.h"

#include "engine/base/files.h"

#include <sys/mman.h>

static struct held_rows *held_of(const struct sink *sink)
{
    return (struct held_rows *)sink->settings;
}

static int begin(struct sink *sink, struct error *err)
{
    struct held_rows *held = held_of(sink);
    held_rows_free(held);
    const char **names = ARENA_NEW(&held->arena, const char *, sink->width + 1);
    for (uint32_t column = 0; names && column < sink->width; column++)
        names[column] = arena_copy(&held->arena, text_of(sink->names[column]));
    held->names = names;
    held->width = sink->width;
    held->scratch_folder = arena_copy(&held->arena, text_of(sink->scratch_folder));
    if (held->arena.failed)
        return error_no_memory(err);
    held->fd = scratch_open(sink->scratch_folder, err);
    held->is_open = held->fd >= 0;
    return MIN(held->fd, 0);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct sink_type *final = held_of(sink)->final;
    bool drops_markers = final->needs_summaries && !final->keeps_markers;
    for (uint32_t row = 0; row < cells->rows; row++) {
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value value = cells_column(cells, column)[row];
            value_append(part, drops_markers && summary_is_marker(value) ? value_missing() : value);
        }
    }
    return buffer_check(part, err);
}

static int hold(struct held_rows *held, struct text part, struct error *err)
{
    held->bytes += part.size;
    return scratch_write(held->fd, part, held->bytes - part.size, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    return hold(held_of(sink), part, err);
}

const struct sink_type holding_sink = {
    .extension = "", .begin = begin, .encode = encode, .append = append};

int held_rows_map(struct held_rows *held, struct error *err)
{
    static const char slack[SLACK_BYTES];
    if (hold(held, (struct text){slack, sizeof slack}, err) < 0)
        return error_status(err);
    char *mapped = mmap(NULL, held->bytes, PROT_READ, MAP_SHARED, held->fd, 0);
    if (mapped == MAP_FAILED)
        return error_from_errno(err, "read from", "the cache");
    held->encoded = (struct text){mapped, held->bytes - sizeof slack};
    return 0;
}

void held_rows_free(struct held_rows *held)
{
    if (held->encoded.data)
        munmap((void *)held->encoded.data, held->bytes);
    if (held->is_open)
        fd_drop(&held->fd);
    arena_free(&held->arena);
    *held = (struct held_rows){.final = held->final};
}
