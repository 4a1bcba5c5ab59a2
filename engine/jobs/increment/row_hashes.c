#include "engine/jobs/increment/row_hashes.h"

#include "engine/jobs/storage/rows_file.h"
#include "engine/values/encoding.h"

#include <stdlib.h>

struct hasher {
    struct row_identity *identity;
    struct buffer seeds; /* uint64_t: for each column, of its name; 0 if it does not count */
};

static struct hasher *hasher_of(const struct sink *sink)
{
    return *(struct hasher *const *)sink->settings;
}

static int begin_hashes(struct sink *sink, struct error *err)
{
    struct hasher *self = hasher_of(sink);
    struct row_identity *identity = self->identity;
    SCOPED_NAMES names = {0};
    SCOPED_BUFFER counts = {0};
    buffer_fill(&counts, false, sink->width);
    for (uint32_t column = 0; column < sink->width; column++)
        if (names_add(&names, text_of(sink->names[column]), err) < 0)
            return error_status(err);
    identity->has_columns = identity->count && !counts.failed;
    for (uint32_t i = 0; i < identity->count && identity->has_columns; i++) {
        int place = names_find(&names, text_of(identity->columns[i]));
        if ((identity->has_columns = place >= 0))
            counts.data[place] = true;
    }
    self->seeds.size = 0;
    for (uint32_t column = 0; column < sink->width; column++) {
        const char *name = sink->names[column];
        /* A file may be renamed. */
        bool does_count = identity->has_columns ? counts.data[column] : strcmp(name, "_file") != 0;
        uint64_t seed = does_count ? XXH3_64bits(name, strlen(name)) | 1 : 0;
        buffer_append(&self->seeds, &seed, sizeof seed);
    }
    return counts.failed ? error_no_memory(err) : buffer_check(&self->seeds, err);
}

/* A sum, to which a missing value adds nothing, so that columns may be added or moved. */
static int encode_hashes(const struct sink *sink, const struct cells *cells, struct buffer *part,
                         struct error *err)
{
    const uint64_t *seeds = BUFFER_ITEMS(&hasher_of(sink)->seeds, uint64_t);
    for (uint32_t row = 0; row < cells->rows; row++) {
        uint64_t hash = 0;
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value value = cells_column(cells, column)[row];
            struct value_room room;
            if (!seeds[column] || value.type == VALUE_MISSING)
                continue;
            struct text text = value_text(value, &room);
            hash += XXH3_64bits_withSeed(text.data, text.size, seeds[column]);
        }
        buffer_append(part, &hash, sizeof hash);
    }
    return buffer_check(part, err);
}

int row_hashes_take(struct work *work, struct row_identity *identity, struct buffer *out,
                    struct error *err)
{
    static const struct sink_type sink = {"hashes", .keeps_markers = true, .begin = begin_hashes,
                                          .encode = encode_hashes};
    struct hasher hasher = {.identity = identity}, *shared = &hasher;
    struct memory_output output = memory_output_into(out);
    int status =
        work_query(work, work->stage->values[KEY_QUERY],
                   (struct leaf){.sink = &sink, .sink_settings = &shared}, &output.base, err);
    buffer_free(&hasher.seeds);
    return status;
}

static int compare_hashes(const void *a, const void *b)
{
    return COMPARE(load_u64(a), load_u64(b));
}

void row_hashes_sort(struct buffer *hashes)
{
    if (hashes->size)
        qsort(hashes->data, BUFFER_COUNT(hashes, uint64_t), sizeof(uint64_t), compare_hashes);
}

static size_t first_not_below(struct text sorted, uint64_t hash)
{
    size_t low = 0;
    for (size_t high = sorted.size / sizeof hash; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (load_u64(sorted.data + middle * sizeof hash) < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t row_hashes_find_unknown(const struct buffer *hashes, struct text sorted, struct buffer *out)
{
    size_t known = sorted.size / sizeof(uint64_t), unknown = 0;
    SCOPED_BUFFER used = {0}; /* size_t: at the first of equal hashes, how many of them are */
    buffer_fill(&used, 0, (known + 1) * sizeof(size_t));
    out->failed |= used.failed;
    for (size_t i = 0; i < BUFFER_COUNT(hashes, uint64_t) && !out->failed; i++) {
        uint64_t hash = BUFFER_ITEMS(hashes, uint64_t)[i];
        size_t first = first_not_below(sorted, hash), *count = BUFFER_ITEMS(&used, size_t) + first;
        bool is_known = first + *count < known &&
                        load_u64(sorted.data + (first + *count) * sizeof hash) == hash;
        *count += is_known;
        unknown += !is_known;
        buffer_append_byte(out, (char)!is_known);
    }
    return unknown;
}

struct picker {
    struct text picks, rest;
    struct rows_writer writer;
    struct buffer values, encoded;
};

static struct picker *picker_of(const struct sink *sink)
{
    return *(struct picker *const *)sink->settings;
}

static int begin_picks(struct sink *sink, struct error *err)
{
    struct picker *self = picker_of(sink);
    self->rest = self->picks;
    return rows_writer_begin(&self->writer, sink->output, sink->names, sink->width, err);
}

/* Only `append` knows a row's place, so the values go there as they are. */
static int encode_values(const struct sink *sink, const struct cells *cells, struct buffer *part,
                         struct error *err)
{
    buffer_append_varint(part, cells->rows);
    for (uint32_t row = 0; row < cells->rows; row++)
        for (uint32_t column = 0; column < cells->columns; column++)
            value_append(part, cells_column(cells, column)[row]);
    return buffer_check(part, err);
}

static int append_picks(struct sink *sink, struct text part, struct error *err)
{
    struct picker *self = picker_of(sink);
    for (const char *at = part.data; at < part.data + part.size;) {
        uint32_t rows = (uint32_t)varint_take(&at);
        struct cells cells = {(struct value *)(void *)buffer_reserve(
                                  &self->values, (size_t)rows * sink->width * sizeof(struct value)),
                              0, sink->width, rows};
        if (!cells.values)
            return error_no_memory(err);
        if (rows > self->rest.size)
            return error_set(err, EIO, "the stored rows changed while they were being read");
        for (; rows; rows--, cells.rows += *text_take(&self->rest, 1) != 0)
            for (uint32_t column = 0; column < sink->width; column++)
                cells_column(&cells, column)[cells.rows] = value_decode(&at);
        self->encoded.size = 0;
        if (cells.rows && (rows_batch_encode_cells(&cells, &self->encoded, err) < 0 ||
                           rows_writer_append(&self->writer, buffer_text(&self->encoded), err) < 0))
            return error_status(err);
    }
    return 0;
}

static int commit_picks(struct sink *sink, struct error *err)
{
    return rows_writer_finish(&picker_of(sink)->writer, err);
}

int rows_write_picked(struct work *work, struct text picks, const char *file, struct error *err)
{
    static const struct sink_type sink = {"picks",
                                          .keeps_markers = true,
                                          .begin = begin_picks,
                                          .encode = encode_values,
                                          .append = append_picks,
                                          .commit = commit_picks};
    struct picker picker = {.picks = picks}, *shared = &picker;
    int status =
        work_query_to_file(work, work->stage->values[KEY_QUERY],
                           (struct leaf){.sink = &sink, .sink_settings = &shared}, file, err);
    rows_writer_free(&picker.writer);
    buffer_free(&picker.values);
    buffer_free(&picker.encoded);
    return status;
}
