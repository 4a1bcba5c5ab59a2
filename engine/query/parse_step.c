#include "engine/query/parse_step.h"

#include "engine/base/utf8.h"
#include "engine/query/parse_expr.h"

#include <stdlib.h>

static int failure(struct lexer *lexer)
{
    return lexer->err->code ? error_status(lexer->err) : error_no_memory(lexer->err);
}

/* Takes "name=", but not the start of "name==value". */
static const char *take_label(struct lexer *lexer)
{
    struct lexer ahead = *lexer;
    const char *name = lexer_take_name(&ahead);
    if (!name || !lexer_take(&ahead, "=") || *ahead.at == '=' || *ahead.at == '~')
        return NULL;
    *lexer = ahead;
    return name;
}

static int parse_item(struct lexer *lexer, enum step_kind kind, struct item *item)
{
    bool joins = kind == STEP_JOIN || kind == STEP_LEFTJOIN;
    if (joins || kind == STEP_COLS || kind == STEP_SET || kind == STEP_BY || kind == STEP_AGG)
        item->name = take_label(lexer);
    if (kind == STEP_SET && !item->name)
        return lexer_expected(lexer, "name=expression");
    item->descending = kind == STEP_SORT && lexer_take(lexer, "-");
    if (kind == STEP_SORT && !item->descending)
        lexer_take(lexer, "+");
    item->expr = parse_expr(lexer);
    if (!item->expr)
        return failure(lexer);
    if (!joins)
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
    struct item **link = &step->items;
    do {
        *link = ARENA_NEW(lexer->arena, struct item, 1);
        if (!*link || parse_item(lexer, step->kind, *link) < 0)
            return failure(lexer);
        link = &(*link)->next;
    } while (step->kind != STEP_WHERE && step->kind != STEP_EXPLODE && lexer_take(lexer, ","));
    return 0;
}

static int parse_head(struct lexer *lexer, struct step *step)
{
    lexer_skip_space(lexer);
    char *end;
    errno = 0;
    step->limit = strtoull(lexer->at, &end, 10);
    if (!is_digit(*lexer->at) || errno)
        return lexer_expected(lexer, "a number of rows");
    lexer->at = end;
    if (!lexer_take(lexer, ","))
        return 0;
    if (!lexer_take(lexer, "by") || !lexer_take(lexer, "="))
        return lexer_expected(lexer, "by=column");
    return parse_items(lexer, step);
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
        const char *glob = arena_copy(lexer->arena, text_between(lexer->at, end));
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
    if (step->kind == STEP_HEAD)
        return parse_head(lexer, step);
    if (step->kind == STEP_JOIN || step->kind == STEP_LEFTJOIN)
        return parse_join(parser, step);
    if (step->kind == STEP_DISTINCT && lexer_at_end(lexer))
        return 0;
    return parse_items(lexer, step);
}

static int parse_row_step(struct step_parser *parser, struct text keyword, struct step *step)
{
    static const char *const keywords[] = {
        [STEP_WHERE] = "where",
        [STEP_COLS] = "cols",
        [STEP_SET] = "set",
        [STEP_DROP] = "drop",
        [STEP_BY] = "by",
        [STEP_AGG] = "agg",
        [STEP_SORT] = "sort",
        [STEP_HEAD] = "head",
        [STEP_DISTINCT] = "distinct",
        [STEP_JOIN] = "join",
        [STEP_LEFTJOIN] = "leftjoin",
        [STEP_EXPLODE] = "explode",
    };
    struct lexer *lexer = &parser->lexer;
    size_t kind = 0;
    while (keyword.size && kind < COUNT_OF(keywords) && !text_is(keyword, keywords[kind]))
        kind++;
    if (kind == COUNT_OF(keywords))
        return error_set(lexer->err, EINVAL,
                         "no step \"%s:\"; there are where, cols, set, drop, by, agg, sort, head, "
                         "distinct, join, leftjoin, explode, files, read, fixed and match",
                         excerpt_of(keyword).text);
    step->kind = (enum step_kind)kind;
    if (parse_body(parser, step) < 0)
        return error_status(lexer->err);
    if (lexer_at_end(lexer))
        return 0;
    return error_set(lexer->err, EINVAL,
                     "unexpected \"%s\"; text with spaces goes in quotes, and such a column in ${}",
                     excerpt_of(text_of(lexer->at)).text);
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
    if (parse_row_step(parser, keyword, step) < 0)
        return error_status(lexer->err);
    *out = step;
    return 0;
}
