#include "engine/jobs/spec/header.h"

#include "engine/base/path.h"
#include "engine/base/utf8.h"
#include "engine/expr/constant.h"
#include "engine/query/lexer.h"

#include <strings.h>

#define PARAMETER_PREFIX "param."
enum { PREFIX_BYTES = sizeof PARAMETER_PREFIX - 1, MOST_NAME_BYTES = 100 };

const char *const HEADER_KEYS[HEADER_KEY_COUNT] = {"schedule", "zone", "on_failure", "on_success"};

static bool is_same_word(struct text text, const char *word)
{
    return text.size == strlen(word) && !strncasecmp(text.data, word, text.size);
}

static size_t find_key(struct text name)
{
    size_t key = 0;
    while (key < HEADER_KEY_COUNT && !is_same_word(name, HEADER_KEYS[key]))
        key++;
    return key;
}

static bool declares(struct text name)
{
    return name.size >= PREFIX_BYTES && !strncasecmp(name.data, PARAMETER_PREFIX, PREFIX_BYTES);
}

bool header_has_key(struct text name)
{
    return declares(name) || find_key(name) < HEADER_KEY_COUNT;
}

/* It has to fit in the name of a shell's variable, and must not pass for a regex's {3}. */
static size_t name_size(const char *text)
{
    size_t size = 0;
    while (is_letter(text[size]) || text[size] == '_' || (size && is_digit(text[size])))
        size++;
    return size;
}

static int declare(struct job_header *header, struct declaration declaration, struct error *err)
{
    size_t size = name_size(declaration.name);
    if (!size || size > MOST_NAME_BYTES || declaration.name[size] ||
        !strcmp(declaration.name, "name"))
        return error_set(err, EINVAL,
                         "\"%s\" cannot name a parameter; use up to 100 letters, digits and _, "
                         "with no digit first, and not \"name\", which is for each",
                         excerpt_of(text_of(declaration.name)).text);
    for (uint32_t i = 0; i < header->declaration_count; i++)
        if (!strcasecmp(header->declarations[i].name, declaration.name))
            return error_set(err, EINVAL, "line %u already sets param.%s",
                             header->declarations[i].line, declaration.name);
    if (header->declaration_count == LIMIT_PARAMETERS)
        return error_set(err, EINVAL, "the job passes the limit of 100 parameters");
    header->declarations[header->declaration_count++] = declaration;
    return 0;
}

int header_add(struct job_header *header, struct text name, struct text value, unsigned line,
               struct arena *arena, struct error *err)
{
    const char *own_name = arena_copy(arena, name), *own_value = arena_copy(arena, value);
    if (!own_name || !own_value)
        return error_no_memory(err);
    if (declares(name))
        return declare(header, (struct declaration){own_name + PREFIX_BYTES, own_value, line}, err);
    size_t key = find_key(name);
    if (header->values[key])
        return error_set(err, EINVAL, "line %u already sets %s", header->lines[key],
                         HEADER_KEYS[key]);
    if (!value.size)
        return error_set(err, EINVAL, "%s has no value", HEADER_KEYS[key]);
    header->values[key] = own_value;
    header->lines[key] = line;
    return 0;
}

struct parameter_binder {
    struct job_header *header;
    struct bindings bindings;
    struct buffer parameters, to_keep;
    struct arena *arena;
    struct error *err;
};

static int bind_parameter(struct parameter_binder *self, const struct declaration *declaration)
{
    const char *name = declaration->name, *text = declaration->default_text;
    struct path default_key = path_of("(%s", name);
    const char *given = parameters_find(self->bindings.given, text_of(name)),
               *kept = parameters_find(self->bindings.kept, text_of(name)),
               *kept_default = parameters_find(self->bindings.kept, text_of(default_key.text));
    kept = kept_default && strcmp(kept_default, text) != 0 ? NULL : kept;
    const char *value = given ?: kept;
    if (!value && *text == '(' && text[strlen(text) - 1] == ')' &&
        !(value = constant_compute(text, buffer_text(&self->parameters), self->header->zone,
                                   self->arena, self->err)))
        return error_status(self->err);
    value = value ?: text;
    if (strlen(value) > LIMIT_PARAMETER_BYTES || utf8_valid_prefix(text_of(value)) < strlen(value))
        return error_set(self->err, EINVAL, "the value of %s must be UTF-8, of at most 4 KiB",
                         name);
    self->header->departs_from_kept |= given && (!kept || strcmp(given, kept) != 0);
    parameters_add(&self->parameters, name, value);
    parameters_add(&self->to_keep, name, value);
    if (!given && (!kept || kept_default))
        parameters_add(&self->to_keep, default_key.text, text);
    return self->parameters.failed || self->to_keep.failed ? error_no_memory(self->err) : 0;
}

static int check_given(struct text given, struct text declared, struct error *err)
{
    for (struct parameter each; parameters_next(&given, &each);) {
        if (!parameters_find(declared, text_of(each.name)))
            return error_set(err, EINVAL,
                             "no parameter \"%s\"; a line param.%s = DEFAULT before the first "
                             "stage declares it",
                             each.name, each.name);
        if (parameters_find(given, text_of(each.name)))
            return error_set(err, EINVAL, "%s is given twice", each.name);
    }
    return 0;
}

static struct text copy_of(const struct buffer *list, struct arena *arena)
{
    const char *copy = arena_copy(arena, buffer_text(list));
    return (struct text){copy, copy ? list->size : 0};
}

int header_interpret(struct job_header *header, struct bindings bindings, struct arena *arena,
                     unsigned *line, struct error *err)
{
    const char *const *values = header->values;
    *line = header->lines[KEY_ZONE];
    if (values[KEY_ZONE] && zone_load(values[KEY_ZONE], arena, &header->zone, err) < 0)
        return error_status(err);
    *line = header->lines[KEY_SCHEDULE];
    if (values[KEY_SCHEDULE] && timetable_read(values[KEY_SCHEDULE], &header->timetable, err) < 0)
        return error_status(err);
    struct parameter_binder binder = {header, bindings, .arena = arena, .err = err};
    for (uint32_t i = 0; i < header->declaration_count && !err->code; i++) {
        *line = header->declarations[i].line;
        bind_parameter(&binder, &header->declarations[i]);
    }
    if (!err->code) {
        *line = 0;
        header->parameters = copy_of(&binder.parameters, arena);
        header->to_keep = copy_of(&binder.to_keep, arena);
    }
    buffer_free(&binder.parameters);
    buffer_free(&binder.to_keep);
    return err->code       ? error_status(err)
           : arena->failed ? error_no_memory(err)
                           : check_given(bindings.given, header->parameters, err);
}

static bool starts_assignment(const char *text)
{
    return name_size(text) && text[name_size(text)] == '=';
}

/* A value is in quotes, as in a query, or else runs up to the next NAME=. */
static const char *take_value(struct lexer *lexer)
{
    const char *begin = lexer->at;
    if (is_one_of(*begin, "'\""))
        return lexer_take_quoted(lexer);
    while (*lexer->at && !(is_space(*lexer->at) && starts_assignment(lexer->at + 1)))
        lexer->at++;
    return arena_copy(lexer->arena, utf8_trim(text_between(begin, lexer->at)));
}

int assignments_read(const char *words, struct buffer *list, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct lexer lexer = {.at = words, .arena = &arena, .err = err};
    while (!lexer_at_end(&lexer)) {
        if (!starts_assignment(lexer.at))
            return lexer_expected(&lexer, "NAME=value");
        const char *name = arena_copy(&arena, (struct text){lexer.at, name_size(lexer.at)});
        lexer.at += name_size(lexer.at) + 1;
        const char *value = take_value(&lexer);
        if (!name || !value)
            return error_no_memory(err);
        parameters_add(list, name, value);
    }
    return buffer_check(list, err);
}

bool kept_parameters_next(struct text *kept, struct parameter *out)
{
    while (parameters_next(kept, out))
        if (*out->name != '(')
            return true;
    return false;
}

static void assignment_print(struct parameter parameter, struct buffer *out)
{
    const char *quote = strpbrk(parameter.value, " \t\r\n\v\f'\"") ? "'" : "";
    buffer_printf(out, "%s=%s", parameter.name, quote);
    for (const char *at = parameter.value; *at; at++)
        buffer_fill(out, *at, *at == '\'' ? 2 : 1);
    buffer_printf(out, "%s", quote);
}

void assignments_print(struct text kept, struct buffer *out)
{
    size_t begin = out->size;
    for (struct parameter each; kept_parameters_next(&kept, &each);) {
        buffer_fill(out, ' ', out->size > begin);
        assignment_print(each, out);
    }
}
