/*
 * The direct decoder's loop over records. It gives up a record at anything unusual, which is then
 * read a value at a time, to say what is wrong with it.
 */
#include "formats/files/avro/rows.h"

#include "engine/base/lane.h"
#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "formats/files/avro/scalar.h"

enum step_kind { STEP_STRING, STEP_INTEGER, STEP_DOUBLE, STEP_OTHER };
enum { MOST_HELD_BYTES = 256 << 10 };

/* How to read one field. */
struct avro_step {
    enum step_kind kind;
    bool is_wanted, is_nullable;
    char null_byte;               /* the branch for null, as it is written */
    const struct avro_node *node; /* the type apart from null, unless this is STEP_OTHER */
    const struct avro_node *whole;
    enum value_type type;
    struct vector *vector; /* NULL if the field is not wanted, or its values go to `cells` */
    struct value *cells;   /* for a wanted STEP_OTHER */
};

static struct avro_step plan_step(const struct avro_types *types, const struct avro_node *whole)
{
    int null_branch;
    struct avro_step step = {.node = avro_without_null(types, whole, &null_branch), .whole = whole};
    step.is_nullable = null_branch != NO_BRANCH;
    step.null_byte = (char)(2 * null_branch);
    enum logical logical = step.node->logical;
    avro_type_t kind = step.node->kind;
    if ((kind == AVRO_INT32 || kind == AVRO_INT64) && logical != LOGICAL_CLOCK) {
        step.kind = STEP_INTEGER;
        step.type = !logical ? VALUE_DECIMAL : logical == LOGICAL_DATE ? VALUE_DATE : VALUE_TIME;
    } else if (kind == AVRO_STRING || kind == AVRO_DOUBLE) {
        step.kind = kind == AVRO_STRING ? STEP_STRING : STEP_DOUBLE;
        step.type = kind == AVRO_STRING ? VALUE_STRING : VALUE_DOUBLE;
    } else {
        step = (struct avro_step){.kind = STEP_OTHER, .whole = whole};
    }
    return step;
}

/* The take functions return the end of the value, which may lie in the slack, or NULL. */
ALWAYS_INLINE const char *take_long(const char *at, int64_t *out)
{
    uint64_t word = load_u64(at), ends = ~word & 0x8080808080808080;
    if (UNLIKELY(!ends)) {
        struct wire wire = {at, at + VARINT_MAX_BYTES, NULL};
        *out = wire_take_long(&wire);
        return wire.fault ? NULL : wire.at;
    }
    word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f;
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    word = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
    *out = (int64_t)(word >> 1) ^ -(int64_t)(word & 1);
    return at + __builtin_ctzll(ends) / 8 + 1;
}

ALWAYS_INLINE const char *take_string(const char *at, const char *end, struct vector *vector,
                                      size_t row)
{
    int64_t size = (uint8_t)*at >> 1;
    if (LIKELY(!(*at & 0x81)))
        at++;
    else if (!(at = take_long(at, &size)) || size < 0)
        return NULL;
    if (UNLIKELY(size > end - at))
        return NULL;
    uint64_t high = short_lane_bits(short_lane_load(at) < 0) |
                    short_lane_bits(short_lane_load(at + 16) < 0) << 16 | (uint64_t)1 << 32;
    if (UNLIKELY(__builtin_ctzll(high) < size) &&
        utf8_valid_prefix((struct text){at, (size_t)size}) != (size_t)size)
        return NULL;
    if (vector) {
        vector->texts[row] = at;
        vector->sizes[row] = (uint32_t)size;
    }
    return at + size;
}

static bool set_time(const struct avro_step *step, int64_t number, size_t row)
{
    struct value time = avro_logical_of_long(step->node, number, step->vector->arena);
    vector_set(step->vector, (uint32_t)row, time);
    return time.type != VALUE_FAILED;
}

ALWAYS_INLINE const char *take_integer(const char *at, const struct avro_step *step, size_t row)
{
    int64_t number;
    at = take_long(at, &number);
    if (step->node->kind == AVRO_INT32 && UNLIKELY(number != (int32_t)number))
        return NULL;
    if (step->vector && step->type != VALUE_DECIMAL)
        return set_time(step, number, row) ? at : NULL;
    if (step->vector)
        step->vector->units[row] = number;
    return at;
}

static const char *take_other(struct avro_decoder *decoder, const char *at,
                              const struct avro_step *step, size_t row)
{
    decoder->wire.at = at;
    struct value value = avro_decode_value(decoder, step->whole, step->cells != NULL);
    if (step->cells)
        step->cells[row] = value;
    return decoder->wire.fault || decoder->flaw ? NULL : decoder->wire.at;
}

ALWAYS_INLINE const char *take_record(const struct avro_rows *rows, const char *at, const char *end,
                                      size_t row)
{
    for (const struct avro_step *step = rows->steps, *last = step + rows->width; step < last;
         step++) {
        char branch = (char)(step->is_nullable ? *at++ ^ step->null_byte : 2);
        if (branch != 2) {
            if (UNLIKELY(branch))
                return NULL;
            if (step->vector)
                vector_set_irregular(step->vector, (uint32_t)row, value_missing());
        } else if (step->kind == STEP_STRING) {
            at = take_string(at, end, step->vector, row);
        } else if (step->kind == STEP_DOUBLE) {
            if (step->vector)
                memcpy(step->vector->reals + row, at, sizeof(double));
            at += sizeof(double);
        } else if (step->kind == STEP_INTEGER) {
            at = take_integer(at, step, row);
        } else {
            at = take_other(rows->decoder, at, step, row);
        }
        if (UNLIKELY(!at || at > end))
            return NULL;
    }
    return at;
}

static bool take_unusual(struct avro_rows *rows, const char *start, uint32_t row, uint32_t *column)
{
    struct avro_decoder *decoder = rows->decoder;
    decoder->wire = (struct wire){start, decoder->wire.end, NULL};
    decoder->flaw = NULL;
    *column = 0;
    for (const struct avro_step *step = rows->steps; step < rows->steps + rows->width; step++) {
        struct value value = avro_decode_value(decoder, step->whole, step->is_wanted);
        if (step->vector)
            vector_set(step->vector, row, value);
        else if (step->cells)
            step->cells[row] = value;
        *column += !decoder->flaw;
    }
    if (decoder->wire.at - start > LIMIT_RECORD_BYTES)
        wire_fail(&decoder->wire, TOO_LONG_RECORD);
    return !decoder->wire.fault && !decoder->flaw;
}

static bool make_vectors(struct avro_rows *rows, uint32_t room)
{
    struct arena *arena = rows->decoder->arena;
    for (uint32_t column = 0; column < rows->width; column++) {
        struct avro_step *step = &rows->steps[column];
        if (!step->is_wanted)
            continue;
        if (step->kind == STEP_OTHER)
            step->cells = arena_alloc(arena, room * sizeof *step->cells);
        else if ((step->vector = vector_new(step->type, room, arena)) && step->kind == STEP_STRING)
            step->vector->dialect = (uint16_t)rows->decoder->dialect;
    }
    return !arena->failed;
}

uint32_t avro_rows_take(struct avro_rows *rows, uint64_t most, uint32_t *column)
{
    struct avro_decoder *decoder = rows->decoder;
    uint32_t room = (uint32_t)MIN(most, rows->capacity), row = 0;
    if (!make_vectors(rows, room))
        return 0;
    size_t full = decoder->arena->used_bytes + MOST_HELD_BYTES;
    for (; row < room && decoder->arena->used_bytes < full; row++) {
        const char *start = decoder->wire.at;
        const char *end = take_record(rows, start, decoder->wire.end, row);
        if (LIKELY(end && end - start <= LIMIT_RECORD_BYTES))
            decoder->wire.at = end;
        else if (!take_unusual(rows, start, row, column))
            break;
    }
    return rows->batch.count = row;
}

static const struct vector *load_vector(struct batch *batch, uint32_t column,
                                        struct selection selection, struct arena *arena)
{
    const struct avro_step *step = &((struct avro_rows *)batch)->steps[column];
    const struct vector *all = step->vector  ? step->vector
                               : step->cells ? vector_of_cells(step->cells, batch->count, arena)
                                             : &VECTOR_MISSING;
    return selection.count == batch->count
               ? all
               : vector_gather(all, selection.rows, selection.count, arena);
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    return (struct origin){.offset = ((struct avro_rows *)batch)->offset};
}

int avro_rows_init(struct avro_rows *rows, const bool *wanted, struct error *err)
{
    static const struct batch_ops ops = {.load_vector = load_vector, .origin = origin};
    const struct avro_types *types = &rows->decoder->types;
    uint32_t width = rows->width = avro_column_count(types), wanted_count = 0;
    rows->batch.ops = &ops;
    rows->steps = ARENA_NEW(&rows->arena, struct avro_step, width);
    if (rows->arena.failed)
        return error_no_memory(err);
    for (uint32_t column = 0; column < width; column++) {
        bool is_field = types->nodes->kind == AVRO_RECORD;
        rows->steps[column] =
            plan_step(types, is_field ? avro_inner(types, types->nodes, column) : types->nodes);
        rows->steps[column].is_wanted = !wanted || wanted[column];
        wanted_count += rows->steps[column].is_wanted;
    }
    rows->capacity = batch_rows_for(wanted_count);
    return 0;
}

int avro_rows_emit(struct avro_rows *rows, struct scan *scan)
{
    struct arena *arena = rows->decoder->arena;
    int status = arena->failed       ? error_no_memory(scan->err)
                 : rows->batch.count ? scan->emit(scan, &rows->batch)
                                     : 0;
    rows->batch.count = 0;
    arena_reset(arena);
    return status;
}
