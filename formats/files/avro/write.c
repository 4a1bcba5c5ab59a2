/* out.avro: each worker encodes and compresses whole blocks, which are then only joined. */
#include "engine/base/hash.h"
#include "engine/base/utf8.h"
#include "formats/files/avro/avro.h"
#include "formats/files/avro/encode.h"
#include "formats/files/avro/header.h"
#include "formats/files/avro/infer.h"
#include "formats/files/avro/match.h"
#include "formats/files/avro/scalar.h"

#include <stdlib.h>

/* Snappy starts afresh every 64 KiB, so longer blocks would gain nothing. */
enum { BLOCK_BYTES = 60 << 10, NO_BRANCH = -1 };

/* How to write one field. Most have one plain type, with or without null. */
struct field {
    const struct avro_member *member;
    uint32_t column;
    const struct avro_node *plain; /* or NULL */
    int plain_branch, null_branch;
};

struct state {
    struct arena arena;
    struct structure *structures; /* one a column */
    uint64_t clock;
    struct buffer table;
    struct avro_types types;
    struct field *fields;
    char sync[AVRO_SYNC_BYTES];
};

static struct state *make_state(struct sink *sink, struct error *err)
{
    if (!sink->state && !(sink->state = calloc(1, sizeof(struct state))))
        error_no_memory(err);
    return sink->state;
}

static int begin_survey(struct sink *sink, struct error *err)
{
    struct state *state = make_state(sink, err);
    if (!state || !(state->structures = ARENA_NEW(&state->arena, struct structure, sink->width)))
        return error_no_memory(err);
    return 0;
}

static int encode_survey(const struct sink *sink, const struct cells *cells, struct buffer *part,
                         struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (uint32_t column = 0; column < cells->columns && !arena.failed; column++) {
        if (!avro_needs_structure(&sink->summaries[column]))
            continue;
        struct structure structure = {0};
        uint64_t clock = 0;
        for (uint32_t row = 0; row < cells->rows; row++)
            structure_add(&structure, cells_column(cells, column)[row], &clock, &arena);
        buffer_append_varint(part, column);
        buffer_append_varint(part, clock);
        structure_encode(&structure, part);
        arena_reset(&arena);
    }
    return arena.failed ? error_no_memory(err) : buffer_check(part, err);
}

static int append_survey(struct sink *sink, struct text part, struct error *err)
{
    struct state *state = sink->state;
    SCOPED_ARENA arena = {0};
    for (const char *from = part.data; from < part.data + part.size; arena_reset(&arena)) {
        uint64_t column = varint_take(&from), ticks = varint_take(&from);
        const struct structure *later = structure_decode(&from, &arena);
        if (!later)
            return error_no_memory(err);
        structure_merge(&state->structures[column], later, state->clock, &state->arena);
        state->clock += ticks;
    }
    return state->arena.failed ? error_no_memory(err) : 0;
}

static const struct sink_type *survey(const struct sink *sink)
{
    static const struct sink_type type = {
        .begin = begin_survey, .encode = encode_survey, .append = append_survey};
    for (uint32_t column = 0; !sink->settings && column < sink->width; column++)
        if (avro_needs_structure(&sink->summaries[column]))
            return &type;
    return NULL;
}

static struct field plan_field(const struct avro_types *types, uint32_t place, uint32_t column)
{
    const struct avro_node *node = avro_inner(types, types->nodes, place);
    struct field field = {avro_member_at(types, types->nodes, place), column, node, NO_BRANCH,
                          NO_BRANCH};
    for (uint32_t branch = 0; node->kind == AVRO_UNION && node->count == 2 && branch < 2;
         branch++) {
        if (avro_inner(types, node, branch)->kind == AVRO_NULL) {
            field.null_branch = (int)branch;
            field.plain_branch = !branch;
            field.plain = avro_inner(types, node, !branch);
        }
    }
    avro_type_t kind = field.plain->kind;
    if (kind == AVRO_UNION || kind == AVRO_RECORD || kind == AVRO_ARRAY || kind == AVRO_MAP)
        field.plain = NULL;
    return field;
}

static int plan_fields(const struct sink *sink, struct state *state, struct error *err)
{
    const struct avro_node *record = state->types.nodes;
    if (record->kind != AVRO_RECORD)
        return error_set(err, EINVAL, "the Avro schema must be a record, with a field a column");
    uint32_t *columns = ARENA_NEW(&state->arena, uint32_t, record->count);
    state->fields = ARENA_NEW(&state->arena, struct field, record->count);
    if (!columns || !state->fields)
        return error_no_memory(err);
    if (sink->settings && avro_match_columns(sink, &state->types, columns, err) < 0)
        return error_status(err);
    for (uint32_t place = 0; place < record->count; place++)
        state->fields[place] =
            plan_field(&state->types, place, sink->settings ? columns[place] : place);
    return 0;
}

static struct text given_schema(const char *text)
{
    return utf8_trim(text_of(strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3));
}

static int begin(struct sink *sink, struct error *err)
{
    SCOPED_BUFFER inferred = {0};
    SCOPED_BUFFER header = {0};
    struct state *state = make_state(sink, err);
    if (!state || (!sink->settings &&
                   avro_infer_schema(sink, state->structures, &state->arena, &inferred, err) < 0))
        return error_status(err);
    struct text schema = sink->settings ? given_schema(sink->settings) : buffer_text(&inferred);
    if (avro_types_compile(schema, NAMES_LEGAL, &state->table, err) < 0)
        return error_status(err);
    state->types = avro_types_view(state->table.data);
    if (plan_fields(sink, state, err) < 0)
        return error_status(err);
    XXH128_hash_t sync = XXH3_128bits(schema.data, schema.size);
    memcpy(state->sync, &sync, sizeof state->sync);
    avro_header_append(&header, schema, state->sync);
    return output_write_buffer(sink->output, &header, err);
}

/* False leaves the value to the general encoder, with nothing written. */
ALWAYS_INLINE bool put_plainly(struct avro_encoder *encoder, const struct field *field,
                               struct value value)
{
    struct buffer *out = &encoder->out;
    char *to =
        buffer_reserve(out, 1 + VARINT_MAX_BYTES + (value_has_bytes(value) ? value.size : 0));
    if (UNLIKELY(!to))
        return false;
    if (value.type == VALUE_MISSING) {
        *to = (char)(2 * field->null_branch);
        out->size += field->null_branch != NO_BRANCH;
        return field->null_branch != NO_BRANCH;
    }
    const struct avro_node *node = field->plain;
    if (!node)
        return false;
    *to = (char)(2 * field->plain_branch);
    to += field->plain_branch != NO_BRANCH;
    if (node->kind == AVRO_STRING && !node->logical && value_has_bytes(value)) {
        buffer_commit(out, copy_with_slack(wire_put_long(to, value.size), value.data, value.size));
        return true;
    }
    if (node->kind == AVRO_INT64) {
        value = value_narrow(value, &encoder->arena);
        if (!node->logical && value.type == VALUE_DECIMAL && !value.scale) {
            buffer_commit(out, wire_put_long(to, value.units));
            return true;
        }
        if (node->logical == LOGICAL_TIMESTAMP && node->scale == 6 && value.type == VALUE_TIME &&
            value.nanos % 1000 == 0) {
            buffer_commit(out, wire_put_long(to, value.seconds * 1000000 + value.nanos / 1000));
            return true;
        }
    }
    size_t start = out->size;
    buffer_commit(out, to);
    if (avro_put_scalar(&encoder->types, node, value, ROUNDED, out, &encoder->arena))
        return true;
    out->size = start;
    return false;
}

static int encode_rows(const struct sink *sink, const struct cells *cells,
                       struct avro_encoder *encoder, struct buffer *part, struct error *err)
{
    const struct state *state = sink->state;
    const struct field *end = state->fields + state->types.nodes->count;
    for (uint32_t row = 0, held = 0; row < cells->rows; row++) {
        for (const struct field *field = state->fields; field < end; field++) {
            if (field->column == NO_COLUMN) {
                if (!avro_encode_absent(encoder, field->member))
                    return error_no_memory(err);
                continue;
            }
            struct value value = cells_column(cells, field->column)[row];
            if (!put_plainly(encoder, field, value) &&
                !avro_encode_field(encoder, field->member, value))
                return avro_encoder_explain(encoder, sink->names[field->column], err);
        }
        held++;
        if (encoder->out.size < BLOCK_BYTES && row + 1 < cells->rows)
            continue;
        if (encoder->out.failed || encoder->arena.failed)
            return error_no_memory(err);
        avro_block_append(part, held, buffer_text(&encoder->out), state->sync);
        encoder->out.size = held = 0;
        arena_reset(&encoder->arena);
    }
    return buffer_check(part, err);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    struct avro_encoder encoder = {.types = ((const struct state *)sink->state)->types};
    int status = buffer_reserve(&encoder.out, 2 * BLOCK_BYTES)
                     ? encode_rows(sink, cells, &encoder, part, err)
                     : error_no_memory(err);
    buffer_free(&encoder.out);
    arena_free(&encoder.arena);
    return status;
}

static void release(struct sink *sink)
{
    struct state *state = sink->state;
    if (!state)
        return;
    arena_free(&state->arena);
    buffer_free(&state->table);
    free(state);
}

const struct sink_type avro_sink = {.extension = "avro",
                                    .needs_summaries = true,
                                    .begin = begin,
                                    .encode = encode,
                                    .release = release,
                                    .survey = survey};
