/* The steps that say how to read a file: read:, fixed: and match:. */
#include "engine/base/limits.h"
#include "engine/query/parse_step.h"

#include <stdlib.h>

enum { MOST_LINES = 1000000, MOST_UNITS = 16 };

/* The place of `value` among choices such as "no|yes", or -1. */
static int choose(const char *value, const char *choices)
{
    for (int place = 0;; place++) {
        const char *end = strchrnul(choices, '|');
        if (text_is(text_between(choices, end), value))
            return place;
        if (!*end)
            return -1;
        choices = end + 1;
    }
}

/* -1 for anything but a whole number up to `most`. */
static int number_of(const char *value, int most)
{
    char *end;
    long count = strtol(value, &end, 10);
    return is_digit(*value) && !*end && count <= most ? (int)count : -1;
}

static bool is_mark(const char *value)
{
    return value[0] > 0 && !value[1] && !strchr("\"\r\n", value[0]);
}

static char separator_of(const char *value)
{
    int named = choose(value, "comma|semicolon|tab|bar|pipe|space|spaces|\\t");
    return (char)(named >= 0 ? ",;\t||  \t"[named] : is_mark(value) ? value[0] : 0);
}

/* The apply functions return what the setting takes if `value` is not that, or else NULL. */
static const char *apply_line_choice(enum line_choice *choice, const char *value)
{
    return (*choice = choose(value, "keep|skip") + 1) ? NULL : "keep or skip";
}

static const char *apply_null(struct step_parser *parser, const char *value)
{
    struct null_word *word = ARENA_NEW(parser->lexer.arena, struct null_word, 1);
    if (word) {
        *word = (struct null_word){parser->query->read.nulls, text_of(value)};
        parser->query->read.nulls = word;
    }
    return *value ? NULL : "a word, such as NULL";
}

static const char *apply_to_syntax(struct read_options *read, enum setting setting,
                                   const char *value)
{
    int choice;
    switch (setting) {
    case SETTING_ENCODING:
        read->encoding = value;
        return *value && !strchr(value, '/') ? NULL : "a name such as latin1 or utf-16";
    case SETTING_SEP:
        read->is_aligned = !strcmp(value, "spaces");
        read->separator = separator_of(value);
        return read->separator ? NULL
                               : "comma, semicolon, tab, bar, space, spaces or one character";
    case SETTING_QUOTE:
        return (read->quoting = choose(value, "double|none") + 1) ? NULL : "double or none";
    case SETTING_ESCAPE:
        read->has_backslash_escapes = (choice = choose(value, "none|backslash")) == 1;
        return choice >= 0 ? NULL : "backslash or none";
    case SETTING_COMMENT:
        read->comment = (char)(!strcmp(value, "none") ? NO_COMMENTS : is_mark(value) ? *value : 0);
        return read->comment ? NULL : "one character, or none";
    case SETTING_DECIMAL:
        choice = choose(value, "point|dot|comma");
        read->dialect =
            (read->dialect & ~DIALECT_MARK) | (choice == 2 ? DIALECT_COMMA : DIALECT_POINT);
        return choice >= 0 ? NULL : "point or comma";
    case SETTING_DATES:
        choice = choose(value, "dmy|mdy");
        read->dialect = (read->dialect & ~DIALECT_ORDER) | (choice ? DIALECT_MDY : DIALECT_DMY);
        return choice >= 0 ? NULL : "dmy or mdy";
    case SETTING_YEAR:
        return (read->year = number_of(value, 9999)) >= 1000 ? NULL : "a year of four digits";
    case SETTING_RECORD:
        read->record = value;
        return *value ? NULL : "an element's name, or a path such as data.items";
    default:
        read->is_multiline = (choice = choose(value, "no|yes")) == 1;
        return choice >= 0 ? NULL : "yes or no";
    }
}

static const char *apply(struct step_parser *parser, enum setting setting, const char *value)
{
    struct read_options *read = &parser->query->read;
    int choice;
    switch (setting) {
    case SETTING_FORMAT:
        read->format = catalog_format(parser->catalog, text_of(value));
        return read->format ? NULL : "the name of a format, such as csv";
    case SETTING_HEADER:
        return (read->header = choose(value, "no|yes")) >= 0 ? NULL : "yes or no";
    case SETTING_SKIP:
        return (read->skip = number_of(value, MOST_LINES)) >= 0 ? NULL : "a number of lines";
    case SETTING_UNITS:
        return (read->units = number_of(value, MOST_UNITS)) >= 0 ? NULL
                                                                 : "a number of rows up to 16";
    case SETTING_FOOTER:
        return (read->footer = number_of(value, MOST_LINES)) >= 0 ? NULL : "a number of rows";
    case SETTING_TABLE:
        choice = number_of(value, MOST_LINES);
        read->table = choice > 0 ? choice : TABLES_AS_ONE;
        return choice > 0 || !strcmp(value, "all") ? NULL : "a number from 1, or all";
    case SETTING_TOTALS:
        return apply_line_choice(&read->totals, value);
    case SETTING_BLANK:
        return apply_line_choice(&read->blank, value);
    case SETTING_REPEATS:
        return apply_line_choice(&read->repeats, value);
    case SETTING_SHORT:
        read->pad_short = (choice = choose(value, "error|pad")) == 1;
        return choice >= 0 ? NULL : "pad or error";
    case SETTING_BAD:
        read->skip_bad = (choice = choose(value, "error|skip")) == 1;
        return choice >= 0 ? NULL : "skip or error";
    case SETTING_ZONE:
        zone_load(value, parser->lexer.arena, &read->zone, parser->lexer.err);
        return NULL;
    case SETTING_NULL:
        return apply_null(parser, value);
    default:
        return apply_to_syntax(read, setting, value);
    }
}

static int find_setting(const char *key, struct error *err)
{
    SCOPED_BUFFER all = {0};
    for (int setting = 0; setting < SETTING_FIXED; setting++)
        if (!strcmp(key, SETTING_NAMES[setting]))
            return setting;
    for (int setting = 0; setting < SETTING_FIXED; setting++)
        buffer_printf(&all, "%s%s",
                      setting == SETTING_FIXED - 1 ? " and "
                      : setting                    ? ", "
                                                   : "",
                      SETTING_NAMES[setting]);
    return all.failed ? error_no_memory(err)
                      : error_set(err, EINVAL, "no setting \"%s\"; there are %s", key, all.data);
}

static const char *take_setting(struct lexer *lexer)
{
    const char *begin = lexer->at;
    if (*begin == '"' || *begin == '\'')
        return lexer_take_quoted(lexer);
    /* A comma may be the value itself, as in sep=, */
    lexer->at = strchrnul(begin + (*begin == ','), ',');
    return arena_copy(lexer->arena, text_between(begin, lexer->at));
}

static int read_as_text(struct step_parser *parser, enum setting cut)
{
    struct read_options *read = &parser->query->read;
    if (read->fixed || read->pattern)
        return error_set(parser->lexer.err, EINVAL, "a query has at most one fixed: or match:");
    read->given |= 1U << cut;
    if (!read->format)
        read->format = catalog_format(parser->catalog, text_of("text"));
    return 0;
}

/* 0 if there is none. */
static uint32_t take_position(struct lexer *lexer)
{
    char *end;
    lexer_skip_space(lexer);
    unsigned long position = strtoul(lexer->at, &end, 10);
    if (!is_digit(*lexer->at) || position > LIMIT_RECORD_BYTES)
        return 0;
    lexer->at = end;
    return (uint32_t)position;
}

int parse_fixed(struct step_parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct fixed_field **link = &parser->query->read.fixed;
    if (read_as_text(parser, SETTING_FIXED) < 0)
        return error_status(lexer->err);
    do {
        struct fixed_field *field = *link = ARENA_NEW(lexer->arena, struct fixed_field, 1);
        if (!field)
            return error_no_memory(lexer->err);
        field->name = lexer_take_name(lexer);
        field->first = field->name && lexer_take_equals(lexer) ? take_position(lexer) : 0;
        field->last = lexer_take(lexer, "-") ? take_position(lexer) : field->first;
        if (!field->first || field->last < field->first)
            return lexer_expected(lexer, "name=first-last, counting from 1,");
        link = &field->next;
    } while (lexer_take(lexer, ","));
    return lexer_at_end(lexer) ? 0 : lexer_expected(lexer, "a comma");
}

int parse_match(struct step_parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const struct regex **pattern = &parser->query->read.pattern;
    const char *filled = lexer_fill(lexer, text_of(lexer->at), FILL_PATTERN);
    if (!filled)
        return error_no_memory(lexer->err);
    if (read_as_text(parser, SETTING_MATCH) < 0 ||
        !(*pattern = lexer_compile_regex(lexer, text_of(filled))))
        return error_status(lexer->err);
    return regex_name_count(*pattern)
               ? 0
               : error_set(lexer->err, EINVAL,
                           "the pattern needs a named group, such as (?<ip>\\S+)");
}

int parse_read_options(struct step_parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    do {
        const char *key = lexer_take_name(lexer);
        if (!key || !lexer_take_equals(lexer))
            return lexer_expected(lexer, "setting=value");
        const char *value = take_setting(lexer);
        value = value ? lexer_fill(lexer, text_of(value), FILL_TEXT) : NULL;
        int setting = value ? find_setting(key, lexer->err) : error_no_memory(lexer->err);
        if (setting < 0)
            return setting;
        parser->query->read.given |= 1U << setting;
        const char *takes = apply(parser, (enum setting)setting, value);
        if (lexer->arena->failed || lexer->err->code)
            return error_no_memory(lexer->err);
        if (takes)
            return error_set(lexer->err, EINVAL, "%s= takes %s, not \"%s\"", key, takes, value);
    } while (lexer_take(lexer, ","));
    return lexer_at_end(lexer) ? 0 : lexer_expected(lexer, "a comma");
}
