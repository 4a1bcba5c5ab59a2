#include "formats/files/json/envelope.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/nested.h"
#include "formats/files/json/fast_scan.h"
#include "formats/files/json/record.h"
#include "formats/files/json/validate.h"

#include <inttypes.h>

/* Further results of the functions below. */
enum { ARRAY_ENTERED = ENVELOPE_FAULT + 1, SURVEY_OVER };
enum { END_OF_INPUT = 256, SURVEY_BYTES = 8 << 20 };

struct excerpt envelope_path_name(struct text path)
{
    char name[sizeof(struct excerpt)];
    size_t size = MIN(path.size - (path.size && !path.data[path.size - 1]), sizeof name);
    for (size_t at = 0; at < size; at++)
        name[at] = (char)(path.data[at] ? path.data[at] : '.');
    return excerpt_of((struct text){name, size});
}

/* Passes white space. Returns the next byte, END_OF_INPUT or an error. */
static int peek(struct envelope *envelope)
{
    struct window *window = envelope->window;
    for (;;) {
        struct text text = window_text(window);
        size_t at = 0;
        while (at < text.size && json_is_space(text.data[at]))
            at++;
        window_advance(window, at);
        if (at < text.size)
            return (uint8_t)text.data[at];
        if (window->at_end)
            return END_OF_INPUT;
        if (window_fill(window, envelope->block_bytes, envelope->err) < 0)
            return error_status(envelope->err);
    }
}

/* Files joined end to end keep their byte order marks. */
static int peek_at_top(struct envelope *envelope)
{
    int next;
    while ((next = peek(envelope)) == 0xef) {
        if (window_fill(envelope->window, 3, envelope->err) < 0)
            return error_status(envelope->err);
        if (!utf8_mark_size(json_window_text(envelope->window)))
            break;
        window_advance(envelope->window, 3);
    }
    return next;
}

/* `next` is from peek(), and may be its error. */
static int expected_with_advice(struct envelope *envelope, int next, const char *what,
                                const char *advice)
{
    struct window *window = envelope->window;
    if (next < 0 || window_fill(window, 32, envelope->err) < 0)
        return error_status(envelope->err);
    struct text text = json_window_text(window);
    size_t line = strcspn(text.data, "\r\n");
    text.size = MIN(text.size, MAX(1, MIN(line, 24)));
    if (next == END_OF_INPUT)
        error_record(&envelope->fault, EINVAL,
                     "the file ends at byte %" PRIu64 ", where %s is needed", window->offset, what);
    else
        error_record(&envelope->fault, EINVAL,
                     "invalid JSON at byte %" PRIu64 ": `%s` stands where %s is needed%s",
                     window->offset + 1, excerpt_of(text).text, what, advice);
    return ENVELOPE_FAULT;
}

static int expected(struct envelope *envelope, int next, const char *what)
{
    return expected_with_advice(envelope, next, what, "");
}

static int refuse(struct envelope *envelope, const char *reason)
{
    error_record(&envelope->fault, EINVAL, "%s", reason);
    return ENVELOPE_FAULT;
}

/* Moves past a string, a number or a word. `out` lasts until the window is next filled. */
static int take_scalar(struct envelope *envelope, int next, const char *what, struct text *out)
{
    struct window *window = envelope->window;
    for (;;) {
        struct text text = json_window_text(window);
        const char *limit = text.data + text.size;
        const char *bound = next == '"' ? json_string_end(text.data, limit)
                                        : text.data + strcspn(text.data, ",]} \t\r\n");
        if (bound < limit || window->at_end) {
            const char *end = fast_scan_portable.skip_value(text.data, 0);
            struct text token = text_between(text.data, bound);
            if (!end && bound < limit && utf8_valid_prefix(token) < token.size)
                return refuse(envelope, NOT_UTF8);
            if (!end)
                return expected(envelope, bound < limit ? next : END_OF_INPUT, what);
            *out = text_between(text.data, end);
            window_advance(window, out->size);
            return 0;
        }
        if (text.size > LIMIT_RECORD_BYTES)
            return refuse(envelope, "a value passes the limit of 64 MiB");
        if (window_grow(window, envelope->err) < 0)
            return error_status(envelope->err);
    }
}

/* After a member: returns 1 past a comma, 0 past the closer, or else -1 with `*status` set. */
static int take_comma(struct envelope *envelope, char closer, int *status)
{
    int next = peek(envelope);
    if (next != ',' && next != closer) {
        *status = expected(envelope, next, closer == ']' ? "a comma or ]" : "a comma or }");
        return -1;
    }
    window_advance(envelope->window, 1);
    return next == ',';
}

static int pass_members(struct envelope *envelope, char closer, uint32_t depth, bool on_path);

static bool survey_is_over(const struct envelope *envelope)
{
    uint64_t passed = envelope->window->offset - envelope->survey_start;
    return envelope->is_survey &&
           passed > (envelope->candidates.count == 1 ? SURVEY_BYTES : LIMIT_RECORD_BYTES);
}

static bool is_at_wanted(const struct envelope *envelope)
{
    const struct buffer *path = &envelope->path;
    if (envelope->is_survey || path->size != envelope->wanted.size + 1)
        return false;
    for (size_t at = 0; at < envelope->wanted.size; at++)
        if (path->data[at] != envelope->wanted.data[at] &&
            (path->data[at] || envelope->wanted.data[at] != '.'))
            return false;
    return true;
}

static int note_candidate(struct envelope *envelope, uint32_t depth)
{
    struct candidates *candidates = &envelope->candidates;
    if (envelope->syntax.is_inferred && depth <= envelope->syntax.depth) {
        error_record(&envelope->fault, EINVAL,
                     "both \"%s\" and \"%s\" are arrays of objects; read:record= picks one",
                     envelope_path_name(envelope->wanted).text,
                     envelope_path_name(buffer_text(&envelope->path)).text);
        return ENVELOPE_FAULT;
    }
    if (!candidates->count || depth < candidates->depth) {
        candidates->count = 0;
        candidates->depth = depth;
        candidates->first.size = 0;
        buffer_append_text(&candidates->first, buffer_text(&envelope->path));
    }
    candidates->count += depth == candidates->depth;
    return buffer_check(&candidates->first, envelope->err);
}

/* The value lies inside `depth` others. With `on_path` they are all objects, and `path` is right.
 */
static int pass_value(struct envelope *envelope, uint32_t depth, bool on_path)
{
    struct window *window = envelope->window;
    int next = peek(envelope), status = 0;
    if (next < 0 || next == END_OF_INPUT)
        return expected(envelope, next, "a value");
    bool is_wanted = on_path && is_at_wanted(envelope);
    envelope->met_null |= is_wanted && next == 'n';
    envelope->met_empty_array |= on_path && next == 'n';
    if (next != '{' && next != '[')
        return take_scalar(envelope, next, "a value", &(struct text){0});
    const char *begin = json_window_text(window).data;
    const char *end = on_path ? NULL : fast_scan_choose()->skip_value(begin, depth);
    if (!end && depth == LIMIT_NESTING)
        return refuse(envelope, TOO_DEEP);
    window_advance(window, end ? (size_t)(end - begin) : 1);
    if (end)
        return 0;
    if (is_wanted && next == '[') {
        envelope->syntax.depth = depth;
        return ARRAY_ENTERED;
    }
    char closer = (char)(next + 2);
    int first = peek(envelope);
    if (first == closer) {
        envelope->met_empty_array |= on_path && next == '[';
        window_advance(window, 1);
        return 0;
    }
    if (on_path && next == '[' && first == '{')
        status = note_candidate(envelope, depth);
    return status ? status : pass_members(envelope, closer, depth + 1, on_path && next == '{');
}

static int pass_key(struct envelope *envelope, bool on_path)
{
    struct text quoted = {0};
    int next = peek(envelope);
    int status = next == '"' ? take_scalar(envelope, next, "a key", &quoted)
                             : expected(envelope, next, "a key");
    if (status)
        return status;
    if (on_path) {
        arena_reset(&envelope->scratch);
        buffer_append_text(&envelope->path, nested_unescape(quoted, &envelope->scratch));
        buffer_append_byte(&envelope->path, '\0');
        if (envelope->scratch.failed || envelope->path.failed)
            return error_no_memory(envelope->err);
    }
    if ((next = peek(envelope)) != ':')
        return expected(envelope, next, "a colon");
    window_advance(envelope->window, 1);
    return 0;
}

/* From the start of a member to just past the closer. */
static int pass_members(struct envelope *envelope, char closer, uint32_t depth, bool on_path)
{
    size_t path_size = envelope->path.size;
    int status = 0;
    do {
        if (survey_is_over(envelope))
            return SURVEY_OVER;
        if ((closer == '}' && (status = pass_key(envelope, on_path))) ||
            (status = pass_value(envelope, depth, on_path)))
            return status;
        envelope->path.size = path_size;
    } while (take_comma(envelope, closer, &status) > 0);
    return status;
}

static int lacks_array(struct envelope *envelope)
{
    const struct candidates *candidates = &envelope->candidates;
    error_record(
        &envelope->fault, EINVAL, "read:record= finds no array at \"%s\"%s%s%s",
        envelope_path_name(envelope->wanted).text, candidates->count ? "; there is one at \"" : "",
        envelope_path_name(buffer_text(&candidates->first)).text, candidates->count ? "\"" : "");
    return ENVELOPE_FAULT;
}

/* Goes through the documents that follow until it enters an array of records. */
static int enter_document(struct envelope *envelope, bool is_first)
{
    for (;; is_first = false) {
        int next = peek_at_top(envelope);
        if (next < 0 || next == END_OF_INPUT)
            return MIN(next, 0);
        if (!envelope->wanted.data && next == '[') {
            window_advance(envelope->window, 1);
            return ARRAY_ENTERED;
        }
        if (envelope->wanted.data && next == '[')
            return refuse(envelope, "read:record= picks an array inside an object, but this is an "
                                    "array itself");
        if (!envelope->wanted.data || next != '{')
            return is_first ? expected(envelope, next, "an object")
                            : expected_with_advice(envelope, next, "the end of the file",
                                                   "; remove what follows the JSON");
        if (envelope->syntax.is_inferred && !is_first)
            return refuse(envelope, "a second object follows a large one that holds an array; "
                                    "read:record= reads the array of each, and read:format=jsonl "
                                    "the objects themselves");
        envelope->met_null = false;
        envelope->path.size = 0;
        int status = pass_value(envelope, 0, true);
        if (status || !envelope->met_null)
            return status ? status : lacks_array(envelope);
    }
}

/* From just past the array's end: closes the objects around it, and goes on to the next array. */
static int leave_array(struct envelope *envelope)
{
    struct buffer *path = &envelope->path;
    int status = 0;
    for (uint32_t depth = envelope->syntax.depth; depth && status == 0; depth--) {
        const char *before = memrchr(path->data, '\0', path->size - 1);
        path->size = before ? (size_t)(before + 1 - path->data) : 0;
        if (take_comma(envelope, '}', &status) > 0)
            status = pass_members(envelope, '}', depth, true);
    }
    return status ? status : enter_document(envelope, false);
}

static int pass_empty_arrays(struct envelope *envelope, int status)
{
    while (status == ARRAY_ENTERED) {
        int next = peek(envelope);
        if (next != ']')
            return next < 0 || next == END_OF_INPUT ? expected(envelope, next, "a record or ]") : 0;
        window_advance(envelope->window, 1);
        status = leave_array(envelope);
    }
    return status;
}

int envelope_find_first(struct envelope *envelope)
{
    if (!envelope->syntax.in_array)
        return envelope_find_next(envelope);
    return pass_empty_arrays(envelope, enter_document(envelope, true));
}

int envelope_find_next(struct envelope *envelope)
{
    int status = 0;
    if (!envelope->syntax.in_array) {
        int next = peek_at_top(envelope);
        return MIN(next, 0);
    }
    int commas = take_comma(envelope, ']', &status);
    if (commas <= 0)
        return commas ? status : pass_empty_arrays(envelope, leave_array(envelope));
    int next = peek(envelope);
    return next < 0 || next == END_OF_INPUT || next == ']'
               ? expected_with_advice(envelope, next, "a record after the comma",
                                      "; " TRAILING_COMMA)
               : 0;
}

int envelope_survey(struct envelope *envelope)
{
    envelope->is_survey = true;
    envelope->survey_start = envelope->window->offset;
    int status = pass_value(envelope, 0, true);
    /* A damaged object counts as alone, so that no setting can pass over the whole file. */
    int next = status == 0 ? peek(envelope) : END_OF_INPUT;
    if (status < 0 || next < 0)
        return MIN(status, next);
    bool is_alone = next != '{' && next != 0xef;
    envelope->met_empty_array &= is_alone;
    return envelope->candidates.count == 1 && is_alone;
}

void envelope_free(struct envelope *envelope)
{
    buffer_free(&envelope->path);
    buffer_free(&envelope->candidates.first);
    arena_free(&envelope->scratch);
}
