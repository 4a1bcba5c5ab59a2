/* out.avro: the workers encode records, which are then cut into blocks, and compressed. */
#include "engine/base/hash.h"
#include "engine/base/utf8.h"
#include "formats/codecs/compressor.h"
#include "formats/files/avro/avro.h"
#include "formats/files/avro/fields.h"
#include "formats/files/avro/header.h"
#include "formats/files/avro/infer.h"
#include "formats/files/avro/match.h"

/* A block ends with the record that brings it to either of these. */
enum { BLOCK_BYTES = 240 << 10, BLOCK_RECORDS = 1 << 20 };

struct state {
    struct survey survey;
    struct arena arena;
    struct buffer table;
    struct avro_types types;
    struct avro_field *fields;
    struct compressor compressor;
    char sync[AVRO_SYNC_BYTES];
};

static int plan_fields(const struct sink *sink, struct state *state, struct error *err)
{
    const struct avro_node *record = state->types.nodes;
    if (record->kind != AVRO_RECORD)
        return error_set(err, EINVAL, "the Avro schema must be a record, with a field a column");
    uint32_t *columns = ARENA_NEW(&state->arena, uint32_t, record->count);
    state->fields = ARENA_NEW(&state->arena, struct avro_field, record->count);
    if (!columns || !state->fields)
        return error_no_memory(err);
    if (sink->settings && avro_match_columns(sink, &state->types, columns, err) < 0)
        return error_status(err);
    for (uint32_t place = 0; place < record->count; place++)
        state->fields[place] =
            avro_field_plan(&state->types, place, sink->settings ? columns[place] : place);
    return 0;
}

static struct text given_schema(const char *text)
{
    return utf8_trim(text_of(text + utf8_mark_size(text_of(text))));
}

static void compress(struct compressor_block *block)
{
    const struct state *state = CONTAINER_OF(block->compressor, struct state, compressor);
    avro_block_append(&block->packed, block->records, buffer_text(&block->plain), state->sync);
}

static int begin(struct sink *sink, struct error *err)
{
    SCOPED_BUFFER inferred = {0};
    SCOPED_BUFFER header = {0};
    struct state *state = survey_extend_state(sink, sizeof *state, err);
    if (!state || (!sink->settings && avro_infer_schema(sink, state->survey.structures,
                                                        &state->survey.arena, &inferred, err) < 0))
        return error_status(err);
    struct text schema = sink->settings ? given_schema(sink->settings) : buffer_text(&inferred);
    if (avro_types_compile(schema, NAMES_LEGAL, &state->table, err) < 0)
        return error_status(err);
    state->types = avro_types_view(state->table.data);
    if (plan_fields(sink, state, err) < 0)
        return error_status(err);
    XXH128_hash_t sync = XXH3_128bits(schema.data, schema.size);
    memcpy(state->sync, &sync, sizeof state->sync);
    state->compressor.pool = sink->pool;
    state->compressor.compress = compress;
    avro_header_append(&header, schema, state->sync);
    return output_write_buffer(sink->output, &header, err);
}

/* A part has, for each batch: the number of records, where each ends, and the records. */
static int append_records(const struct piece *pieces, size_t count, uint32_t rows,
                          struct arena *arena, struct buffer *part, struct error *err)
{
    uint64_t *ends = ARENA_NEW(arena, uint64_t, rows);
    if (arena->failed)
        return error_no_memory(err);
    pieces_add_sizes(pieces, count, rows, ends);
    for (uint32_t row = 1; row < rows; row++)
        ends[row] += ends[row - 1];
    buffer_append_varint(part, rows);
    buffer_append(part, ends, rows * sizeof *ends);
    return part->failed ? error_no_memory(err) : pieces_join(pieces, count, rows, arena, part, err);
}

static int encode_fields(const struct sink *sink, const struct columns *columns,
                         struct avro_encoder *encoder, struct buffer *part, struct error *err)
{
    const struct state *state = sink->state;
    SCOPED_ARENA arena = {0};
    size_t width = state->types.nodes->count, count = 0;
    struct piece *pieces = ARENA_NEW(&arena, struct piece, AVRO_FIELD_PIECES * width);
    if (!pieces)
        return error_no_memory(err);
    for (const struct avro_field *field = state->fields; field < state->fields + width; field++) {
        const struct vector *vector =
            field->column == NO_COLUMN ? NULL : columns->items[field->column];
        int made = avro_field_encode(encoder, field, vector, columns->rows, pieces + count, &arena);
        if (made < 0)
            return avro_encoder_explain(encoder, made, vector ? sink->names[field->column] : "",
                                        err);
        count += (size_t)made;
    }
    return append_records(pieces, count, columns->rows, &arena, part, err);
}

static int encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                  struct error *err)
{
    struct avro_encoder encoder = {.types = ((const struct state *)sink->state)->types};
    int status = encode_fields(sink, columns, &encoder, part, err);
    arena_free(&encoder.generic.arena);
    arena_free(&encoder.arena);
    return status;
}

/* Takes one batch's records, and moves past them. */
static int fill_blocks(struct compressor *compressor, const char **from, struct error *err)
{
    size_t rows = varint_take(from), taken = 0;
    const char *ends = *from, *records = ends + rows * sizeof(uint64_t);
    for (size_t row = 0; row < rows;) {
        struct compressor_block *block = compressor_next(compressor);
        size_t first = row, end = taken, enough = taken + BLOCK_BYTES - block->plain.size;
        size_t last = MIN(rows, row + BLOCK_RECORDS - block->records);
        while (row < last && end < enough)
            end = load_u64(ends + row++ * sizeof(uint64_t));
        if (!buffer_reserve(&block->plain, MAX(end, enough) - taken))
            return error_no_memory(err);
        buffer_append(&block->plain, records + taken, end - taken);
        block->records += (uint32_t)(row - first);
        taken = end;
        if ((end >= enough || block->records == BLOCK_RECORDS) &&
            compressor_submit(compressor, err) < 0)
            return error_status(err);
    }
    *from = records + taken;
    return 0;
}

/* Whoever runs a sink may change its output after begin. */
static struct compressor *compressor_of(struct sink *sink)
{
    struct compressor *compressor = &((struct state *)sink->state)->compressor;
    compressor->stored = sink->output;
    return compressor;
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    for (const char *from = part.data; from < part.data + part.size;)
        if (fill_blocks(compressor_of(sink), &from, err) < 0)
            return error_status(err);
    return 0;
}

static int commit(struct sink *sink, struct error *err)
{
    struct compressor *compressor = compressor_of(sink);
    if (compressor_next(compressor)->records && compressor_submit(compressor, err) < 0)
        return error_status(err);
    return compressor_drain(compressor, err);
}

static void release(struct sink *sink)
{
    struct state *state = sink->state;
    if (survey_is_extended(sink)) {
        compressor_free(&state->compressor);
        arena_free(&state->arena);
        buffer_free(&state->table);
    }
    survey_free_state(sink);
}

const struct sink_type avro_sink = {.extension = "avro",
                                    .needs_summaries = true,
                                    .takes_schema = true,
                                    .begin = begin,
                                    .encode_columns = encode,
                                    .append = append,
                                    .commit = commit,
                                    .release = release,
                                    .writes_alike = avro_infers_alike,
                                    .survey = survey_structures};
