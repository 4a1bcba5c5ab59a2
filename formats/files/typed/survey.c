#include "formats/files/typed/survey.h"

#include <stdlib.h>

void *survey_extend_state(struct sink *sink, size_t size, struct error *err)
{
    struct survey *state = calloc(1, size);
    if (!state) {
        error_no_memory(err);
        return NULL;
    }
    if (sink->state)
        *state = *(struct survey *)sink->state;
    free(sink->state);
    state->is_extended = size > sizeof *state;
    return sink->state = state;
}

void survey_free_state(struct sink *sink)
{
    if (sink->state)
        arena_free(&((struct survey *)sink->state)->arena);
    free(sink->state);
}

static int begin_survey(struct sink *sink, struct error *err)
{
    struct survey *state = survey_extend_state(sink, sizeof *state, err);
    if (!state || !(state->structures = ARENA_NEW(&state->arena, struct structure, sink->width)))
        return error_no_memory(err);
    return 0;
}

static int encode_survey(const struct sink *sink, const struct cells *cells, struct buffer *part,
                         struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (uint32_t column = 0; column < cells->columns && !arena.failed; column++) {
        if (!needs_structure(&sink->summaries[column]))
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
    struct survey *state = sink->state;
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

const struct sink_type *survey_structures(const struct sink *sink)
{
    static const struct sink_type type = {
        .begin = begin_survey, .encode = encode_survey, .append = append_survey};
    for (uint32_t column = 0; !sink->settings && column < sink->width; column++)
        if (needs_structure(&sink->summaries[column]))
            return &type;
    return NULL;
}
