#include "engine/query/parse_step.h"

#include "engine/base/utf8.h"
#include "engine/query/advice.h"
#include "engine/query/call_settings.h"
#include "engine/query/parse_expr.h"

#include <stdlib.h>

static int failure(struct lexer *lexer)
{
    return lexer->err->code ? error_status(lexer->err) : error_no_memory(lexer->err);
}

#define ANY UINT32_MAX
#define JOINS (HAS_SIDE | HAS_JOIN_KEYS)

const struct step_type STEP_TYPES[STEP_KINDS] = {
    [STEP_WHERE] = {"where", GOES_BY_ROW, 1, 1, "cpu>50"},
    [STEP_COLS] = {"cols", MAY_HAVE_NAMES | GOES_BY_ROW, 1, ANY, "a,b"},
    [STEP_SET] = {"set", NEEDS_NAMES | GOES_BY_ROW, 1, ANY, "name=expression"},
    [STEP_OVER] = {"over", 0, 1, ANY, "KEY,..."},
    [STEP_DROP] = {"drop", GOES_BY_ROW, 1, ANY, "a,b"},
    [STEP_RENAME] = {"rename", NEEDS_NAMES | GOES_BY_ROW, 1, ANY, "new=old"},
    [STEP_BY] = {"by", MAY_HAVE_NAMES | MIXES_FILES, 1, ANY, "KEY,..."},
    [STEP_AGG] = {"agg", MAY_HAVE_NAMES | MIXES_FILES, 1, ANY, "sum(x),..."},
    [STEP_SORT] = {"sort", MIXES_FILES, 1, ANY, "a,-b"},
    [STEP_HEAD] = {"head", 0, 0, ANY, "N,by=KEY"},
    [STEP_TAIL] = {"tail", 0, 0, 0, "N"},
    [STEP_SAMPLE] = {"sample", 0, 0, 0, "N"},
    [STEP_DISTINCT] = {"distinct", 0, 0, ANY, "KEY,..."},
    [STEP_JOIN] = {"join", JOINS | GOES_BY_ROW, 1, ANY, "SIDE,KEY,..."},
    [STEP_LEFTJOIN] = {"leftjoin", JOINS | GOES_BY_ROW, 1, ANY, "SIDE,KEY,..."},
    [STEP_FULLJOIN] = {"fulljoin", JOINS | MIXES_FILES, 1, ANY, "SIDE,KEY,..."},
    [STEP_SEMIJOIN] = {"semijoin", JOINS | GOES_BY_ROW, 1, ANY, "SIDE,KEY,..."},
    [STEP_ANTIJOIN] = {"antijoin", JOINS | GOES_BY_ROW, 1, ANY, "SIDE,KEY,..."},
    [STEP_ASOFJOIN] = {"asofjoin", JOINS | GOES_BY_ROW, 1, ANY, "SIDE,KEY,...,TIME"},
    [STEP_CROSSJOIN] = {"crossjoin", HAS_SIDE | GOES_BY_ROW, 0, 0, "SIDE"},
    [STEP_UNION] = {"union", HAS_SIDE | MIXES_FILES, 0, 0, "SIDE"},
    [STEP_EXPLODE] = {"explode", GOES_BY_ROW, 1, 1, "a"},
    [STEP_PIVOT] = {"pivot", MIXES_FILES | USES_ALL_COLUMNS, 2, 2, "NAMES,VALUES"},
    [STEP_UNPIVOT] = {"unpivot", GOES_BY_ROW, 1, ANY, "a,b,..."},
    [STEP_FILL] = {"fill", MIXES_FILES, 2, ANY, "TIME,5m[,KEY,...]"},
};

static bool looks_at_other_rows(const struct expr *expr)
{
    bool found = op_has(expr->op, IS_AGGREGATE | IS_WINDOW);
    for (uint32_t i = 0; i < expr->args.count && !found; i++)
        found = looks_at_other_rows(expr->args.items[i]);
    return found;
}

bool step_goes_by_row(const struct step *step)
{
    bool goes_by_row = step_has(step, GOES_BY_ROW);
    for (const struct item *item = step->items; item && goes_by_row; item = item->next)
        goes_by_row = !looks_at_other_rows(item->expr);
    return goes_by_row;
}

static bool names_column(const struct expr *expr, const char *name)
{
    bool does = expr->op == OP_NAME && !strcasecmp(expr->name, name);
    for (uint32_t i = 0; i < expr->args.count && !does; i++)
        does = names_column(expr->args.items[i], name);
    return does;
}

bool step_names_column(const struct step *step, const char *name)
{
    const struct item *item = step->items;
    while (item && !names_column(item->expr, name))
        item = item->next;
    return item;
}

/* Takes "name=", or with `is_doubled` "name==". */
static const char *take_label(struct lexer *lexer, bool is_doubled)
{
    struct lexer ahead = *lexer;
    const char *name = lexer_take_name(&ahead);
    if (!name || !lexer_take(&ahead, is_doubled ? "==" : "=") || is_one_of(*ahead.at, "=~"))
        return NULL;
    *lexer = ahead;
    return name;
}

/* NULL, with no error set, unless an expression is all of the item. */
static struct expr *try_whole_expr(struct lexer *lexer)
{
    struct error ignored = {0}, *err = lexer->err;
    lexer->err = &ignored;
    struct expr *expr = parse_expr(lexer);
    lexer->err = err;
    if (ignored.code == ENOMEM)
        error_no_memory(err);
    return expr && (lexer_at_end(lexer) || *lexer->at == ',') ? expr : NULL;
}

/* Which of its meanings a==b has is settled when the columns are known. */
static void read_doubled_label(struct lexer *lexer, struct item *item)
{
    struct lexer labelled = *lexer, plain = *lexer;
    struct item named = {.name = take_label(&labelled, true)};
    if (named.name && !try_whole_expr(&plain)) {
        item->name = named.name;
        *lexer = labelled;
    } else if (named.name && (named.expr = try_whole_expr(&labelled))) {
        struct item *kept = ARENA_NEW(lexer->arena, struct item, 1);
        item->as_named = kept ? memcpy(kept, &named, sizeof named) : NULL;
    }
}

static int parse_item(struct lexer *lexer, const struct step *step, struct item *item)
{
    if (step_has(step, HAS_JOIN_KEYS | NEEDS_NAMES))
        item->name = take_label(lexer, false) ?: take_label(lexer, true);
    if (step_has(step, MAY_HAVE_NAMES) && !(item->name = take_label(lexer, false)))
        read_doubled_label(lexer, item);
    if (step_has(step, NEEDS_NAMES) && !item->name)
        return lexer_expected(lexer, STEP_TYPES[step->kind].usage);
    item->descending = step->kind == STEP_SORT && lexer_take(lexer, "-");
    if (step->kind == STEP_SORT && !item->descending)
        lexer_take(lexer, "+");
    item->expr = parse_expr(lexer);
    if (!item->expr || lexer->err->code || lexer->arena->failed)
        return failure(lexer);
    if (!step_has(step, HAS_JOIN_KEYS))
        return 0;
    if (op_has(item->expr->op, IS_COMPARISON))
        return error_set(lexer->err, EINVAL, "a join key is a column, or left=right");
    item->other = item->expr;
    if (item->name) {
        item->expr = expr_new(lexer->arena, OP_NAME, text_of(item->name));
        if (!item->expr)
            return failure(lexer);
        item->expr->name = item->name;
    }
    return 0;
}

static int parse_items(struct lexer *lexer, struct step *step)
{
    const struct step_type *type = &STEP_TYPES[step->kind];
    struct item **link = &step->items;
    uint32_t count = 0;
    do {
        *link = ARENA_NEW(lexer->arena, struct item, 1);
        if (!*link || parse_item(lexer, step, *link) < 0)
            return failure(lexer);
        link = &(*link)->next;
    } while (++count < type->max_items && lexer_take(lexer, ","));
    return count >= type->min_items || !lexer_at_end(lexer)
               ? 0
               : error_set(lexer->err, EINVAL, "write %s:%s", type->keyword, type->usage);
}

static int parse_limit(struct lexer *lexer, struct step *step)
{
    lexer_skip_space(lexer);
    const char *rest = lexer->at, *given = parameters_take(lexer->parameters, &rest);
    char *end;
    errno = 0;
    step->limit = strtoull(given ?: rest, &end, 10);
    if (!is_digit(*(given ?: rest)) || errno || (given && *end))
        return lexer_expected(lexer, "a number of rows");
    lexer->at = given ? rest : end;
    if (step->kind != STEP_HEAD || !lexer_take(lexer, ","))
        return 0;
    if (!lexer_take(lexer, "by") || !lexer_take_equals(lexer))
        return lexer_expected(lexer, "by=column");
    return parse_items(lexer, step);
}

/* Leaves the time and the keys as its items. */
static int parse_fill(struct lexer *lexer, struct step *step)
{
    if (parse_items(lexer, step) < 0)
        return failure(lexer);
    const struct item *interval = step->items->next;
    if (!interval || !expr_is_interval(interval->expr))
        return error_set(lexer->err, EINVAL, "write fill:%s, with a duration of whole seconds",
                         STEP_TYPES[STEP_FILL].usage);
    step->interval = interval->expr->value.units;
    step->items->next = interval->next;
    return 0;
}

static int parse_zone(struct step_parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *name = lexer_fill(lexer, utf8_trim(text_of(lexer->at)), FILL_TEXT);
    return name ? zone_load(name, lexer->arena, &parser->query->zone, lexer->err) : failure(lexer);
}

/* The parenthesis that closes the one at `at`, or NULL. */
static const char *find_closer(const char *at)
{
    char quote = 0;
    for (int depth = 0; *at; at++) {
        if (!quote && *at == '$' && at[1] == '{')
            quote = '}';
        else if (quote || *at == '"' || *at == '\'')
            quote = (char)(!quote ? *at : *at == quote ? 0 : quote);
        else if (!(depth += (*at == '(') - (*at == ')')))
            return at;
    }
    return NULL;
}

static int parse_join(struct step_parser *parser, struct step *step)
{
    struct lexer *lexer = &parser->lexer;
    lexer_skip_space(lexer);
    bool is_query = *lexer->at == '(';
    const char *end = is_query ? find_closer(lexer->at) : strchrnul(lexer->at, ',');
    if (!end || end == lexer->at + is_query)
        return lexer_expected(lexer, "a source, or a query in parentheses");
    parser->side = arena_copy(lexer->arena, utf8_trim(text_between(lexer->at + is_query, end)));
    lexer->at = end + is_query;
    if (!parser->side)
        return failure(lexer);
    if (!step_has(step, HAS_JOIN_KEYS))
        return 0;
    return lexer_take(lexer, ",") ? parse_items(lexer, step)
                                  : lexer_expected(lexer, "a comma and the key to join on");
}

static int parse_files(struct step_parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    bool ends_step = true;
    do {
        const char *end = strchrnul(lexer->at, ',');
        if (end == lexer->at)
            return lexer_expected(lexer, "a pattern such as *.csv");
        struct file_pattern *pattern = ARENA_NEW(lexer->arena, struct file_pattern, 1);
        const char *glob = lexer_fill(lexer, text_between(lexer->at, end), FILL_PATTERN);
        if (!pattern || !glob)
            return failure(lexer);
        *pattern = (struct file_pattern){parser->query->patterns, glob, ends_step};
        parser->query->patterns = pattern;
        ends_step = false;
        lexer->at = end;
    } while (lexer_take(lexer, ","));
    return 0;
}

static int parse_body(struct step_parser *parser, struct step *step)
{
    struct lexer *lexer = &parser->lexer;
    if (step->kind == STEP_HEAD || step->kind == STEP_TAIL || step->kind == STEP_SAMPLE)
        return parse_limit(lexer, step);
    if (step->kind == STEP_FILL)
        return parse_fill(lexer, step);
    if (step_has(step, HAS_SIDE))
        return parse_join(parser, step);
    if (step->kind == STEP_DISTINCT && lexer_at_end(lexer))
        return 0;
    return parse_items(lexer, step);
}

static int refuse_keyword(struct text keyword, struct error *err)
{
    SCOPED_BUFFER all = {0};
    for (size_t kind = 0; kind < STEP_KINDS; kind++)
        buffer_printf(&all, "%s, ", STEP_TYPES[kind].keyword);
    return all.failed ? error_no_memory(err)
                      : error_set(err, EINVAL,
                                  "no step \"%s:\"; there are %szone, files, read, fixed and match",
                                  excerpt_of(keyword).text, all.data);
}

static int parse_row_step(struct step_parser *parser, struct text keyword, struct step *step)
{
    struct lexer *lexer = &parser->lexer;
    size_t kind = 0;
    while (keyword.size && kind < STEP_KINDS && !text_is(keyword, STEP_TYPES[kind].keyword))
        kind++;
    if (kind == STEP_KINDS)
        return refuse_keyword(keyword, lexer->err);
    step->kind = (enum step_kind)kind;
    if (parse_body(parser, step) < 0)
        return error_status(lexer->err);
    if (lexer_at_end(lexer))
        return 0;
    return error_set(
        lexer->err, EINVAL, "unexpected \"%s\"; %s", excerpt_of(text_of(lexer->at)).text,
        advice_on_words(lexer->at) ?: "text with spaces goes in quotes, and such a column in ${}");
}

int parse_step(struct step_parser *parser, struct step **out)
{
    struct lexer *lexer = &parser->lexer;
    const char *text = lexer->at;
    struct text keyword = lexer_take_identifier(lexer);
    if (!keyword.size || *lexer->at++ != ':') {
        lexer->at = text;
        keyword.size = 0;
    }
    if (text_is(keyword, "zone"))
        return parse_zone(parser);
    int (*parse_setting)(struct step_parser *) = text_is(keyword, "files")   ? parse_files
                                                 : text_is(keyword, "read")  ? parse_read_options
                                                 : text_is(keyword, "fixed") ? parse_fixed
                                                 : text_is(keyword, "match") ? parse_match
                                                                             : NULL;
    if (parse_setting) {
        if (parser->query->steps)
            return error_set(lexer->err, EINVAL, "it must come before the steps that use rows");
        return parse_setting(parser);
    }
    struct step *step = ARENA_NEW(lexer->arena, struct step, 1);
    if (!step)
        return failure(lexer);
    step->text = text;
    step->zone = lexer->zone;
    if (parse_row_step(parser, keyword, step) < 0)
        return error_status(lexer->err);
    *out = step;
    return 0;
}
