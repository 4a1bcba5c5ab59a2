/* Top lines that start with a mark: comments, a header, or rows of hashtags. */
#include "formats/files/csv/comments.h"

struct marked_lines {
    uint64_t first;     /* where they start */
    uint64_t last_name; /* where the last one's first name would start */
    uint64_t count;
    bool has_prose; /* some mark is followed by a space, or by another */
};

/* "#" and "# of items" are names as they stand. */
static size_t mark_size(struct text line, char mark)
{
    size_t size = 0;
    while (size < line.size && (line.data[size] == mark || line.data[size] == ' '))
        size++;
    bool is_name = size == line.size || is_one_of(line.data[size], ",;|\t") ||
                   (line.size > 5 && !memcmp(line.data, "# of ", 5));
    return is_name ? 0 : size;
}

/* Leaves the window at the first line that is neither marked nor blank, if any is marked. */
static int pass_marked_lines(struct window *window, char mark, struct marked_lines *out,
                             struct error *err)
{
    const struct syntax lines = {.comment = mark, .separator = ','};
    *out = (struct marked_lines){.first = window->offset};
    for (struct record line;; window_advance(window, line.size)) {
        if (window_fill(window, 1, err) < 0)
            return error_status(err);
        struct text text = window_text(window);
        if (!text.size || (*text.data != mark && *text.data != '\n' && *text.data != '\r'))
            break;
        if (record_next(window, &lines, LIMIT_RECORD_BYTES, &line, err) < 0)
            return error_status(err);
        if (line.fault)
            return error_set(err, EINVAL, TOO_LONG_RECORD);
        if (!line.is_comment)
            continue;
        out->count++;
        out->last_name = window->offset + mark_size(line.text, mark);
        out->has_prose |=
            line.text.size < 2 || line.text.data[1] == ' ' || line.text.data[1] == mark;
    }
    if (!out->count)
        window_seek(window, out->first);
    return 0;
}

/* Whether the sample's first `count` rows, and the next, have one number of fields. */
static bool first_rows_fit(const struct sample *sample, uint64_t count)
{
    for (uint32_t row = 1; row <= count && row < sample->count; row++)
        if (sample->rows[row].fields != sample->rows[0].fields)
            return false;
    return true;
}

static int take_at(struct head head, uint64_t offset, struct window *window, struct csv_sample *out,
                   struct arena *arena, struct error *err)
{
    window_seek(window, offset);
    head.window = *window;
    int status = head_take_sample(&head, out, arena, err);
    *window = head.window;
    return status;
}

int comments_take_sample(struct head *head, struct csv_sample *out, struct arena *arena,
                         struct error *err)
{
    struct sample *sample = &out->base;
    char given = head->options->comment;
    struct marked_lines lines = {0};
    if (given != NO_COMMENTS &&
        pass_marked_lines(&head->window, (char)(given ?: '#'), &lines, err) < 0)
        return error_status(err);
    head->comment = (char)(given == NO_COMMENTS ? 0 : given ? given : lines.count ? '#' : 0);
    if (head_take_sample(head, out, arena, err) < 0 || !lines.count)
        return err->code ? error_status(err) : 0;
    uint64_t unmarked = head->window.offset;
    struct row_votes first =
        sample->count ? sample_vote(sample, sample->header) : (struct row_votes){0};
    struct head trial = *head;
    trial.finds_titles = false;
    if (!given && !lines.has_prose && !first.names) {
        trial.comment = 0;
        if (take_at(trial, lines.first, &head->window, out, arena, err) < 0)
            return error_status(err);
        if (first_rows_fit(sample, lines.count)) {
            head->comment = 0;
            return 0;
        }
        trial.comment = head->comment;
    }
    if (first.data && !first.names && head->options->header != 0) {
        if (take_at(trial, lines.last_name, &head->window, out, arena, err) < 0)
            return error_status(err);
        if (first_rows_fit(sample, 1) && !sample_vote(sample, 0).data)
            return 0;
    }
    return take_at(*head, unmarked, &head->window, out, arena, err);
}
