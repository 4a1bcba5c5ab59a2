#include "engine/jobs/runner/conditions.h"

#include "engine/base/utf8.h"

#define SHOWN_ROWS "5"
enum { SHOWN_LINE_BYTES = 140, SHOWN_LINES = 6 };

int work_has_row(struct work *work, const char *path, struct error *err)
{
    SCOPED_BUFFER query = {0};
    buffer_printf(&query, "%s/head:1", path);
    return buffer_check(&query, err) ?: (int)work_count_rows(work, query.data, err);
}

struct question {
    struct work *work;
    const char *path;
    int has_row;
};

static int ask(void *argument, struct error *err)
{
    struct question *question = argument;
    return failure_only(question->has_row = work_has_row(question->work, question->path, err));
}

int condition_has_row(struct work *work, enum stage_key key, struct error *err)
{
    struct question question = {work, work->stage->values[key], false};
    if (work_retry_timed(work, STAGE_KEYS[key], ask, &question, err) == 0)
        return question.has_row;
    error_prefix(err, "%s: ", STAGE_KEYS[key]);
    return error_status(err);
}

/* An error has room for only so much, so long lines are cut. */
static int refuse_rows(struct work *work, struct error *err)
{
    const char *path = work->stage->values[KEY_FAIL_IF];
    SCOPED_BUFFER query = {0};
    SCOPED_BUFFER rows = {0};
    SCOPED_BUFFER shown = {0};
    buffer_printf(&query, "%s/head:" SHOWN_ROWS, path);
    if (buffer_check(&query, err) < 0 || work_query_csv(work, query.data, &rows, err) < 0)
        return error_status(err);
    struct text rest = buffer_text(&rows);
    for (int count = 0; rest.size && count < SHOWN_LINES; count++) {
        struct text line = text_take_line(&rest);
        size_t size = utf8_valid_prefix((struct text){line.data, MIN(line.size, SHOWN_LINE_BYTES)});
        buffer_printf(&shown, "\n%.*s%s", (int)size, line.data, size < line.size ? "..." : "");
    }
    return error_set(err, EINVAL, "fail_if = %s has rows. The first:%s",
                     excerpt_of(text_of(path)).text, shown.size && !shown.failed ? shown.data : "");
}

static int check(struct work *work, enum stage_key key, struct error *err)
{
    work_note(work, "checking %s", STAGE_KEYS[key]);
    int has_row = condition_has_row(work, key, err);
    if (has_row < 0 || has_row == (key == KEY_FAIL_UNLESS))
        return failure_only(has_row);
    return has_row ? refuse_rows(work, err)
                   : error_set(err, EINVAL, "fail_unless = %s has no row",
                               excerpt_of(text_of(work->stage->values[key])).text);
}

int conditions_check_rows(struct work *work, const char *own_rows, struct error *err)
{
    bool was_unsteady = work->is_unsteady;
    int status = 0;
    work->edits = (struct query_edits){.own_stage = work->stage->name, .own_rows = own_rows};
    for (enum stage_key key = KEY_FAIL_IF; key <= KEY_FAIL_UNLESS && status == 0; key++)
        status = work->stage->values[key] ? check(work, key, err) : 0;
    work->edits = (struct query_edits){0};
    work->is_unsteady = was_unsteady;
    return status;
}
