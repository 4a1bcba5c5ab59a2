#include "formats/files/pieces.h"

static const uint8_t NO_FLAGS[BATCH_ROWS];

struct piece piece_new(uint32_t rows, struct arena *arena)
{
    struct piece piece = {arena_alloc(arena, rows * sizeof *piece.texts),
                          arena_alloc(arena, rows * sizeof *piece.sizes)};
    return piece.texts && piece.sizes ? piece : (struct piece){0};
}

struct piece piece_with_slots(uint32_t rows, char **slots, struct arena *arena)
{
    *slots = arena_alloc(arena, (size_t)rows * SLOT_BYTES);
    return *slots ? piece_new(rows, arena) : (struct piece){0};
}

struct piece piece_copy(struct piece piece, uint32_t rows, struct arena *arena)
{
    struct piece copy = piece.texts ? piece_new(rows, arena) : piece;
    if (copy.texts) {
        memcpy(copy.texts, piece.texts, rows * sizeof *copy.texts);
        memcpy(copy.sizes, piece.sizes, rows * sizeof *copy.sizes);
    }
    return copy;
}

KERNEL void fill_between(struct text text, const uint8_t *restrict before,
                         const uint8_t *restrict after, uint32_t optional, size_t rows,
                         const char **restrict texts, uint32_t *restrict sizes)
{
    for (size_t row = 0; row < rows; row++) {
        texts[row] = text.data + (before[row] != 0);
        sizes[row] = (uint32_t)text.size - (before[row] != 0) - (after[row] ? optional : 0);
    }
}

struct piece piece_between(struct text text, const uint8_t *before, const uint8_t *after,
                           uint32_t optional, uint32_t rows, struct arena *arena)
{
    struct piece piece = piece_new(rows, arena);
    if (piece.texts)
        fill_between(text, before ? before : NO_FLAGS, after ? after : NO_FLAGS, optional, rows,
                     piece.texts, piece.sizes);
    return piece;
}

struct piece piece_printed(const struct vector *vector, uint32_t rows, struct arena *arena)
{
    if (vector_has_bytes(vector) && !vector->cells)
        return (struct piece){vector->texts, vector->sizes};
    char *to = arena_alloc(arena, (size_t)rows * VALUE_FORMAT_BYTES);
    struct piece piece = to ? piece_new(rows, arena) : (struct piece){0};
    for (uint32_t row = 0; piece.texts && row < rows; row++) {
        struct value value = vector_cell(vector, row);
        const char *begin = to;
        to = value_has_bytes(value) ? to : value_format(to, value);
        piece_set(piece, row,
                  value_has_bytes(value) ? value_bytes(value) : text_between(begin, to));
    }
    /* The digits of a wide number are made in the vector's own arena. */
    arena->failed |= vector->type == VALUE_WIDE && vector->arena->failed;
    return piece;
}

KERNEL bool find_special(const char *const *texts, const uint32_t *sizes, size_t count,
                         const struct special_bytes *special)
{
    static const uint8_t within[2 * SLACK_BYTES] = {[0 ... SLACK_BYTES - 1] = UINT8_MAX};
    const uint8_t a = special->bytes[0], b = special->bytes[1], c = special->bytes[2],
                  d = special->bytes[3], e = special->bytes[4];
    /* In each place, the least difference from a special byte so far. */
    uint8_t nearest[SLACK_BYTES], least = UINT8_MAX;
    memset(nearest, UINT8_MAX, sizeof nearest);
    for (size_t row = 0; row < count; row++) {
        size_t at = 0;
        do {
            const uint8_t *bytes = (const uint8_t *)texts[row] + at;
            const uint8_t *mask = within + SLACK_BYTES - MIN(sizes[row] - at, SLACK_BYTES);
            for (size_t i = 0; i < SLACK_BYTES; i++) {
                uint8_t byte = bytes[i], not_control = byte & 0xe0;
                uint8_t from_a = byte ^ a, from_b = byte ^ b, from_c = byte ^ c;
                uint8_t from_d = byte ^ d, from_e = byte ^ e;
                uint8_t first = MIN(from_a, from_b), second = MIN(from_c, from_d);
                uint8_t third = MIN(from_e, not_control), own = MIN(first, second);
                own = MIN(own, third);
                own |= (uint8_t)~mask[i];
                nearest[i] = MIN(nearest[i], own);
            }
            __asm__("" : "+r"(at)); /* or the compiler merges two rounds, and vectorizes neither */
        } while (UNLIKELY((at += SLACK_BYTES) < sizes[row]));
    }
    for (size_t i = 0; i < SLACK_BYTES; i++)
        least = MIN(least, nearest[i]);
    return !least;
}

bool piece_has_special(struct piece piece, uint32_t first, uint32_t count,
                       const struct special_bytes *special)
{
    return piece.texts && find_special(piece.texts + first, piece.sizes + first, count, special);
}

KERNEL void add_sizes(const uint32_t *restrict own, size_t rows, uint64_t *restrict sizes)
{
    for (size_t row = 0; row < rows; row++)
        sizes[row] += own[row];
}

void pieces_add_sizes(const struct piece *pieces, size_t count, uint32_t rows, uint64_t *sizes)
{
    for (size_t i = 0; i < count; i++)
        add_sizes(pieces[i].sizes, rows, sizes);
}

KERNEL size_t total_size(const struct piece *pieces, size_t count, size_t rows)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t row = 0; row < rows; row++)
            total += pieces[i].sizes[row];
    return total;
}

KERNEL char *join(const struct piece *restrict pieces, size_t count, size_t rows, char *restrict to)
{
    for (size_t row = 0; row < rows; row++) {
        for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
            const char *from = piece->texts[row];
            size_t size = piece->sizes[row];
            if (LIKELY(size <= SLACK_BYTES))
                memcpy(to, from, SLACK_BYTES);
            else
                memcpy(to, from, size);
            to += size;
        }
    }
    return to;
}

int pieces_join(const struct piece *pieces, size_t count, uint32_t rows, const struct arena *arena,
                struct buffer *out, struct error *err)
{
    char *to = arena->failed ? NULL : buffer_reserve(out, total_size(pieces, count, rows));
    if (!to)
        return error_no_memory(err);
    buffer_commit(out, join(pieces, count, rows, to));
    return 0;
}
