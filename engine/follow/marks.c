#include "engine/follow/marks.h"

struct ends_read {
    ssize_t head, tail;
};

static int read_ends(struct marks *marks, struct stream *file, struct ends_read *got,
                     struct error *err)
{
    size_t size = marks_size(marks);
    if ((got->head = file->read_at(file, marks->head, size, marks->begin, err)) < 0 ||
        (got->tail = file->read_at(file, marks->tail, size, marks->end - size, err)) < 0)
        return error_status(err);
    return 0;
}

int marks_take(struct marks *out, struct stream *file, uint64_t begin, uint64_t end,
               struct error *err)
{
    struct ends_read got;
    out->begin = MIN(begin, end);
    out->end = end;
    return read_ends(out, file, &got, err) ?: (size_t)MIN(got.head, got.tail) == marks_size(out);
}

int marks_compare(const struct marks *marks, struct stream *file, struct error *err)
{
    struct marks now = {.begin = marks->begin, .end = marks->end};
    struct ends_read got;
    if (read_ends(&now, file, &got, err) < 0)
        return error_status(err);
    size_t size = marks_size(marks);
    bool is_long_enough = (size_t)got.tail == size;
    bool has_head = (got.head || !size) && !memcmp(now.head, marks->head, (size_t)got.head);
    bool has_tail = is_long_enough && !memcmp(now.tail, marks->tail, size);
    return has_head && has_tail          ? LIKENESS_WHOLE
           : has_head && !is_long_enough ? LIKENESS_SHORTER
           : has_head || has_tail        ? LIKENESS_PART
                                         : LIKENESS_NONE;
}
