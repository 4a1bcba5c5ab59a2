/* The lines of a job file. A value runs to the end of its line, so a command may hold ; and #. */
#include "engine/jobs/spec/spec.h"

#include "engine/base/percent.h"
#include "engine/base/utf8.h"
#include "engine/query/saved.h"

#define NOT_TEXT "the line is not UTF-8 text; save the file as UTF-8"

const char *const STAGE_KEYS[KEY_COUNT] = {
    [KEY_QUERY] = "query",
    [KEY_OUT] = "out",
    [KEY_EACH] = "each",
    [KEY_SCHEMA] = "schema",
    [KEY_MAP] = "map",
    [KEY_COMBINE] = "combine",
    [KEY_REDUCE] = "reduce",
    [KEY_REDUCERS] = "reducers",
    [KEY_INTO] = "into",
    [KEY_MODE] = "mode",
    [KEY_KEY] = "key",
    [KEY_FAMILY] = "family",
    [KEY_WHEN] = "when",
    [KEY_UNLESS] = "unless",
    [KEY_AFTER] = "after",
    [KEY_RETRIES] = "retries",
    [KEY_TIMEOUT] = "timeout",
    [KEY_ENGINE] = "engine",
    [KEY_MASTER] = "master",
    [KEY_PIPE] = "pipe",
    [KEY_PIPE_FORMAT] = "pipe_format",
    [KEY_PARTITION] = "partition",
    [KEY_NEW] = "new",
    [KEY_LOOKBACK] = "lookback",
    [KEY_FAIL_IF] = "fail_if",
    [KEY_FAIL_UNLESS] = "fail_unless",
};

const struct stage_spec *spec_find(const struct job_spec *spec, struct text name)
{
    for (uint32_t i = 0; i < spec->count; i++)
        if (text_is(name, spec->stages[i].name))
            return &spec->stages[i];
    return NULL;
}

int spec_blame(const struct job_spec *spec, const struct stage_spec *stage, enum stage_key key,
               struct error *err)
{
    error_prefix(err, "%s:%u: ", spec->file_name,
                 stage->lines[key] ? stage->lines[key] : stage->line);
    if (err->code == ENOENT)
        err->code = EINVAL;
    return error_status(err);
}

static int add_stage(struct job_spec *spec, struct text line, unsigned number, struct error *err)
{
    const char *close = memchr(line.data, ']', line.size);
    struct text rest = close ? utf8_trim(text_between(close + 1, line.data + line.size)) : line;
    if (rest.size && *rest.data != '#' && *rest.data != ';')
        return error_set(err, EINVAL, "expected [stage] alone on its line, not \"%s\"",
                         excerpt_of(line).text);
    struct text name = utf8_trim(text_between(line.data + 1, close));
    if (!name_is_stage(name) || memchr(name.data, ',', name.size) ||
        name.size > LIMIT_STAGE_NAME_BYTES)
        return error_set(err, EINVAL,
                         "\"%s\" cannot name a stage; use up to 100 letters, digits, _ and -, "
                         "starting with a letter or a digit",
                         excerpt_of(name).text);
    const struct stage_spec *earlier = spec_find(spec, name);
    if (earlier)
        return error_set(err, EINVAL, "line %u already has a stage \"%s\"", earlier->line,
                         earlier->name);
    if (spec->count == LIMIT_STAGES)
        return error_set(err, EINVAL, "the job passes the limit of 1,000 stages");
    const char *copy = arena_copy(&spec->arena, name);
    if (!copy)
        return error_no_memory(err);
    spec->stages[spec->count++] = (struct stage_spec){.name = copy, .line = number};
    return 0;
}

static int refuse_key(struct text name, const char *const *known, size_t count, const char *more,
                      struct error *err)
{
    SCOPED_NAMES keys = {0};
    SCOPED_BUFFER all = {0};
    for (size_t key = 0; key < count; key++) {
        if (names_add(&keys, text_of(known[key]), err) < 0)
            return error_status(err);
        buffer_printf(&all, "%s%s", key ? ", " : "", known[key]);
    }
    const char *likely = names_suggest(&keys, name);
    if (likely)
        return error_set(err, EINVAL, "unknown key \"%s\"; did you mean \"%s\"?",
                         excerpt_of(name).text, likely);
    return all.failed ? error_no_memory(err)
                      : error_set(err, EINVAL, "unknown key \"%s\"; there are %s%s",
                                  excerpt_of(name).text, all.data, more);
}

/* The lines of the file that are still to be read. */
struct lines {
    struct text rest;
    unsigned number; /* of the last one taken */
};

/* Makes a path of the indented lines below "query =", which are those of a saved query. */
static int take_query(struct lines *lines, struct buffer *path, struct error *err)
{
    for (struct lines ahead = *lines;; *lines = ahead) {
        struct text line = saved_take_line(&ahead.rest, &ahead.number);
        if (!line.size || !is_one_of(line.data[-1], " \t"))
            return buffer_check(path, err);
        if (utf8_valid_prefix(line) < line.size) {
            *lines = ahead;
            return error_set(err, EINVAL, NOT_TEXT);
        }
        bool is_source = !path->size;
        buffer_fill(path, '/', !is_source);
        percent_encode(path, line, is_source ? "" : "/%");
    }
}

static int add_value(struct job_spec *spec, struct text line, struct lines *lines,
                     struct error *err)
{
    SCOPED_BUFFER path = {0};
    unsigned number = lines->number;
    const char *equals = memchr(line.data, '=', line.size);
    if (!equals)
        return error_set(err, EINVAL, "expected [stage] or key = value, not \"%s\"",
                         excerpt_of(line).text);
    struct text name = utf8_trim(text_between(line.data, equals));
    struct text value = utf8_trim(text_between(equals + 1, line.data + line.size));
    size_t key = 0;
    while (key < KEY_COUNT && (strlen(STAGE_KEYS[key]) != name.size ||
                               strncasecmp(STAGE_KEYS[key], name.data, name.size) != 0))
        key++;
    if (header_has_key(name))
        return spec->count ? error_set(err, EINVAL, "%s belongs before the first [stage]",
                                       excerpt_of(name).text)
                           : header_add(&spec->header, name, value, number, &spec->arena, err);
    if (key == KEY_COUNT)
        return spec->count ? refuse_key(name, STAGE_KEYS, KEY_COUNT, "", err)
                           : refuse_key(name, HEADER_KEYS, HEADER_KEY_COUNT,
                                        " and param.NAME before the first [stage]", err);
    if (!spec->count)
        return error_set(err, EINVAL, "a key needs a [stage] above it");
    struct stage_spec *stage = &spec->stages[spec->count - 1];
    if (stage->values[key])
        return error_set(err, EINVAL, "line %u already sets %s", stage->lines[key],
                         STAGE_KEYS[key]);
    if (!value.size && key == KEY_QUERY && take_query(lines, &path, err) < 0)
        return error_status(err);
    value = path.size ? buffer_text(&path) : value;
    if (!value.size)
        return error_set(err, EINVAL, "%s has no value", STAGE_KEYS[key]);
    stage->lines[key] = number;
    return (stage->values[key] = arena_copy(&spec->arena, value)) ? 0 : error_no_memory(err);
}

static int read_line(struct job_spec *spec, struct text line, struct lines *lines,
                     struct error *err)
{
    if (utf8_valid_prefix(line) < line.size || memchr(line.data, '\0', line.size))
        return error_set(err, EINVAL, NOT_TEXT);
    line = utf8_trim(line);
    if (!line.size || *line.data == '#' || *line.data == ';')
        return 0;
    return *line.data == '[' ? add_stage(spec, line, lines->number, err)
                             : add_value(spec, line, lines, err);
}

static int read_lines(struct job_spec *spec, struct text text, struct error *err)
{
    struct lines lines = {text, 0};
    text_take(&lines.rest, utf8_mark_size(text));
    while (lines.rest.size) {
        lines.number++;
        if (read_line(spec, text_take_line(&lines.rest), &lines, err) < 0) {
            error_prefix(err, "%s:%u: ", spec->file_name, lines.number);
            return error_status(err);
        }
    }
    return 0;
}

/* It does so even after a fault further down, which `on_failure` is then told of. */
static int interpret_header(struct job_spec *spec, struct bindings bindings, struct error *err)
{
    struct error failure = {0};
    unsigned line;
    if (header_interpret(&spec->header, bindings, &spec->arena, &line, &failure) < 0) {
        if (line)
            error_prefix(&failure, "%s:%u: ", spec->file_name, line);
        error_copy(err, &failure);
    }
    return err->code ? error_status(err) : 0;
}

int spec_parse(const struct catalog *catalog, const char *file_name, struct text text,
               struct bindings bindings, struct job_spec *spec, struct error *err)
{
    if (text.size > LIMIT_JOB_BYTES)
        return error_set(err, EINVAL, "%s passes the limit of 1 MiB", file_name);
    size_t most_stages = 1;
    for (size_t at = 0; at < text.size && most_stages < LIMIT_STAGES; at++)
        most_stages += text.data[at] == '[';
    spec->file_name = arena_copy(&spec->arena, text_of(file_name));
    spec->text = arena_copy(&spec->arena, text);
    spec->stages = ARENA_NEW(&spec->arena, struct stage_spec, most_stages);
    if (spec->arena.failed)
        return error_no_memory(err);
    read_lines(spec, text, err);
    if (interpret_header(spec, bindings, err) < 0)
        return error_status(err);
    if (!spec->count)
        return error_set(err, EINVAL, "%s has no stage; one is a [name] and a line query = PATH",
                         spec->file_name);
    for (uint32_t i = 0; i < spec->count; i++)
        if (spec_interpret(catalog, spec, &spec->stages[i], err) < 0)
            return error_status(err);
    return 0;
}

void spec_free(struct job_spec *spec)
{
    arena_free(&spec->arena);
}

const char *pattern_fill(const char *pattern, const char *name, struct arena *arena)
{
    SCOPED_BUFFER filled = {0};
    for (const char *hole; (hole = strstr(pattern, NAME_HOLE)); pattern = hole + strlen(NAME_HOLE))
        buffer_printf(&filled, "%.*s%s", (int)(hole - pattern), pattern, name);
    buffer_printf(&filled, "%s", pattern);
    return filled.failed ? NULL : arena_copy(arena, buffer_text(&filled));
}

bool pattern_may_give(const char *pattern, const char *text)
{
    const char *first = strstr(pattern, NAME_HOLE), *suffix = pattern;
    if (!first)
        return !strcmp(pattern, text);
    for (const char *hole; (hole = strstr(suffix, NAME_HOLE));)
        suffix = hole + strlen(NAME_HOLE);
    size_t prefix_size = (size_t)(first - pattern), size = strlen(text);
    return size > prefix_size + strlen(suffix) && !strncmp(pattern, text, prefix_size) &&
           !strcmp(text + size - strlen(suffix), suffix);
}

bool paths_overlap(const char *a, const char *b)
{
    size_t size = MIN(strlen(a), strlen(b));
    return !strncmp(a, b, size) && (!a[size] || a[size] == '/') && (!b[size] || b[size] == '/');
}
