#include "formats/files/parquet/fetch.h"

/* Bytes between two chunks that are worth reading to save a request. */
enum { MOST_GAP_BYTES = 32 << 10 };

struct span {
    uint64_t begin, end;
    uint32_t first, last; /* of the chunks */
};

bool input_needs_fetching(struct input *input)
{
    return input_stream(input)->expect || input_file_is_decoded(input_file(input));
}

static void find_spans(const struct column_chunk *chunks, const bool *is_wanted, uint32_t count,
                       struct buffer *out)
{
    struct span *last = NULL;
    for (uint32_t i = 0; i < count && !out->failed; i++) {
        struct span own = {chunks[i].offset, chunks[i].offset + chunks[i].size, i, i};
        if (!is_wanted[i])
            continue;
        if (last && own.begin - last->end <= MOST_GAP_BYTES) {
            *last = (struct span){last->begin, own.end, last->first, i};
        } else {
            buffer_append(out, &own, sizeof own);
            last = BUFFER_ITEMS(out, struct span) + BUFFER_COUNT(out, struct span) - 1;
        }
    }
}

int chunks_fetch(struct input *input, const struct column_chunk *chunks, const bool *is_wanted,
                 uint32_t count, struct buffer *room, const char **out, struct error *err)
{
    SCOPED_BUFFER list = {0};
    find_spans(chunks, is_wanted, count, &list);
    const struct span *spans = BUFFER_ITEMS(&list, struct span);
    size_t span_count = BUFFER_COUNT(&list, struct span), total = 0;
    for (size_t i = 0; i < span_count; i++) {
        input_expect(input, spans[i].begin, spans[i].end);
        total += spans[i].end - spans[i].begin;
    }
    if (total > 4 * (size_t)INT32_MAX)
        return error_set(
            err, EINVAL,
            "its columns pass the limit of 8 GiB for a file that is not local and plain");
    room->size = 0;
    char *to = buffer_reserve(room, total);
    if (!to || list.failed)
        return error_no_memory(err);
    for (const struct span *span = spans; span < spans + span_count;
         to += span->end - span->begin, span++) {
        ssize_t got = input_read(input, to, span->end - span->begin, span->begin, err);
        if (got != (ssize_t)(span->end - span->begin))
            return got < 0 ? (int)got : error_set(err, EINVAL, "the file is cut short");
        for (uint32_t i = span->first; i <= span->last; i++)
            out[i] = is_wanted[i] ? to + (chunks[i].offset - span->begin) : NULL;
    }
    return 0;
}
