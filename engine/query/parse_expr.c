#include "engine/query/parse_expr.h"

#include "engine/base/limits.h"
#include "engine/query/advice.h"
#include "engine/query/call_settings.h"
#include "engine/query/literal_set.h"
#include "engine/query/time_literals.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"

static struct expr *node(struct lexer *lexer, enum op op, const char *begin)
{
    while (is_space(*begin))
        begin++;
    struct expr *expr = expr_new(lexer->arena, op, text_between(begin, MAX(begin, lexer->at)));
    if (expr)
        expr->zone = lexer->zone;
    return expr;
}

static struct expr *unary(struct lexer *lexer, enum op op, const char *begin, struct expr *arg)
{
    struct expr *expr = arg ? node(lexer, op, begin) : NULL;
    if (expr)
        expr_list_add(&expr->args, arg, lexer->arena);
    return lexer->arena->failed ? NULL : expr;
}

static struct expr *binary(struct lexer *lexer, enum op op, const char *begin, struct expr *left,
                           struct expr *right)
{
    struct expr *expr = right ? unary(lexer, op, begin, left) : NULL;
    if (expr)
        expr_list_add(&expr->args, right, lexer->arena);
    return lexer->arena->failed ? NULL : expr;
}

static struct expr *literal(struct lexer *lexer, const char *begin, struct value value)
{
    struct expr *expr = node(lexer, OP_LITERAL, begin);
    if (expr)
        expr->value = value;
    return expr;
}

static struct value string_value(const char *string)
{
    return value_of_bytes(VALUE_STRING, text_of(string), DIALECT_POINT);
}

static struct expr *nested(struct lexer *lexer, struct expr *(*parse)(struct lexer *))
{
    if (lexer->depth == LIMIT_NESTING) {
        error_record(lexer->err, EINVAL, TOO_DEEP);
        return NULL;
    }
    lexer->depth++;
    struct expr *expr = parse(lexer);
    lexer->depth--;
    return expr;
}

static bool looks_like_date(const char *at)
{
    const char *digits = "0123456789";
    if (strspn(at, digits) != 4 || (at[4] != '-' && at[4] != '/'))
        return false;
    size_t month = strspn(at + 5, digits);
    return month && month <= 2 && at[5 + month] == at[4] && is_digit(at[6 + month]);
}

/* Takes the longest time that starts here, so that 2026-01-05-ts still subtracts. */
static struct expr *parse_time(struct lexer *lexer)
{
    const char *begin = lexer->at;
    for (size_t size = MIN(strlen(begin), 48); size >= 8; size--) {
        struct value time;
        struct text written = {begin, size};
        if (!is_space(begin[size - 1]) && !is_digit(begin[size]) && !is_letter(begin[size]) &&
            (time_read(written, 0, &time) == READ_OK ||
             time_read_period(written, &time, &(enum time_unit){0}))) {
            lexer->at += size;
            return time_literal_settle(lexer, literal(lexer, begin, time), written);
        }
    }
    lexer_expected(lexer, "a valid time, such as 2026-01-05 or 2026-01-05T10:00,");
    return NULL;
}

/* Digits with a leading zero are text, which arithmetic can still read. */
static struct value word_value(struct lexer *lexer, const char *word)
{
    struct value number;
    char last = word[strlen(word) - 1];
    if (!number_has_leading_zero(text_of(word)) && (is_digit(last) || last == '.') &&
        number_read(text_of(word), DIALECT_POINT, lexer->arena, &number) == READ_OK)
        return number;
    return string_value(word);
}

/* Takes the unit of a duration such as 90s or 1d, which is that many seconds. */
static bool take_duration(struct lexer *lexer, struct value *number)
{
    static const char units[] = "smhdw";
    static const int64_t lengths[] = {1, 60, 3600, SECONDS_PER_DAY, 7 * SECONDS_PER_DAY};
    struct lexer ahead = *lexer;
    struct text word = lexer_take_identifier(&ahead);
    const char *unit = word.size == 1 ? strchr(units, *word.data) : NULL;
    int64_t seconds;
    if (!unit || number->type != VALUE_DECIMAL ||
        __builtin_mul_overflow(number->units, lengths[unit - units], &seconds))
        return false;
    *number = number_shortest(value_decimal(seconds, number->scale));
    *lexer = ahead;
    return true;
}

static struct expr *parse_number(struct lexer *lexer)
{
    const char *begin = lexer->at, *at = begin + strspn(begin, "0123456789");
    if (*at == '.' && is_digit(at[1]))
        at += 1 + strspn(at + 1, "0123456789");
    if ((*at | 0x20) == 'e') {
        const char *digits = at + 1 + (at[1] == '-' || at[1] == '+');
        at = is_digit(*digits) ? digits + strspn(digits, "0123456789") : at;
    }
    lexer->at = at;
    const char *word = arena_copy(lexer->arena, text_between(begin, at));
    struct value value = word ? word_value(lexer, word) : value_missing();
    bool is_duration = take_duration(lexer, &value);
    struct expr *expr = word ? literal(lexer, begin, value) : NULL;
    if (expr)
        expr->has_duration = is_duration;
    return is_duration || !expr ? expr : time_literal_settle(lexer, expr, text_of(word));
}

static struct expr *text_literal(struct lexer *lexer, const char *begin, const char *unfilled)
{
    const char *filled = unfilled ? lexer_fill(lexer, text_of(unfilled), FILL_TEXT) : NULL;
    struct expr *expr = filled ? literal(lexer, begin, string_value(filled)) : NULL;
    if (expr)
        expr->unfilled = unfilled;
    return expr;
}

/* Outside a comparison, a number whose characters would change, such as +49123, stays text. */
static bool read_parameter(struct lexer *lexer, const char *word, bool is_compared,
                           struct value *out)
{
    struct value_room room;
    *out = *word ? word_value(lexer, word) : value_missing();
    if (value_is_number(*out))
        return is_compared || text_is(value_text(*out, &room), word);
    if (!is_compared && !looks_like_date(word))
        return false;
    return (measure_read(text_of(word), DIALECT_POINT, lexer->arena, out) == READ_OK &&
            !value_is_number(*out)) ||
           time_read_period(text_of(word), out, &(enum time_unit){0});
}

/* `op` is the comparison whose whole right side it is, or else OP_LITERAL. */
static struct expr *parse_parameter(struct lexer *lexer, enum op op)
{
    const char *begin = lexer->at;
    if (!parameters_take(lexer->parameters, &lexer->at)) {
        lexer_expected(lexer, "a column, a value, or the {NAME} of a job's param.NAME");
        return NULL;
    }
    struct expr *expr =
        text_literal(lexer, begin, arena_copy(lexer->arena, text_between(begin, lexer->at)));
    if (!expr || op == OP_MATCH)
        return expr;
    struct text word = value_bytes(expr->value);
    struct value value;
    if (read_parameter(lexer, word.data, op != OP_LITERAL, &value))
        return time_literal_settle(lexer, literal(lexer, begin, value), word);
    struct lexer own = *lexer;
    own.at = word.data;
    struct expr *duration =
        is_digit(*own.at) && op != OP_EQUAL && op != OP_NOT_EQUAL ? parse_number(&own) : NULL;
    if (duration && duration->has_duration && !*own.at)
        return duration;
    if (op_has(op, IS_ORDERING))
        error_record(lexer->err, EINVAL,
                     "%s is \"%s\", which is no number or time; put it in quotes to compare text",
                     expr->unfilled, excerpt_of(word).text);
    if (text_read_truth(word, &(bool){0}))
        expr->name = word.data;
    return lexer->err->code ? NULL : expr;
}

/* A computed number has no leading zero, so in month(ts)=01 the digits cannot mean text. */
static void read_digits_beside(struct lexer *lexer, struct expr *digits, const struct expr *other)
{
    struct value number;
    if (!expr_is_quoted(digits) || !op_has(other->op, GIVES_NUMBER))
        return;
    struct text written = *digits->source.data == '{' ? value_bytes(digits->value) : digits->source;
    if (number_read(written, DIALECT_POINT, lexer->arena, &number) == READ_OK)
        digits->value = number;
}

static struct expr *compared(struct lexer *lexer, enum op op, const char *begin, struct expr *left,
                             struct expr *right)
{
    if (right) {
        read_digits_beside(lexer, left, right);
        read_digits_beside(lexer, right, left);
    }
    return binary(lexer, op, begin, left, right);
}

static struct expr *settle_choices(struct lexer *lexer, struct expr *call)
{
    struct expr_list args = call->args;
    for (uint32_t i = 1; i < args.count; i++)
        read_digits_beside(lexer, args.items[i], args.items[0]);
    call->choices = literal_set_new(args.items + 1, args.count - 1, lexer->arena);
    return lexer->arena->failed ? NULL : call;
}

static struct expr *parse_call(struct lexer *lexer, const char *begin, const char *name)
{
    enum op op;
    if (!function_find(text_of(name), &op)) {
        error_record(lexer->err, EINVAL, "no function \"%s\"%s", name, advice_on_function(name));
        return NULL;
    }
    const struct function *function = &FUNCTIONS[op];
    struct expr_list args = {0};
    if (op == OP_COUNT)
        lexer_take(lexer, "*");
    while (!lexer_take(lexer, ")")) {
        if (args.count && !lexer_take(lexer, ",")) {
            lexer_expected(lexer, "a comma or )");
            return NULL;
        }
        expr_list_add(&args, nested(lexer, parse_expr), lexer->arena);
        if (lexer->err->code || lexer->arena->failed)
            return NULL;
    }
    if (args.count < function->min_args || args.count > function->max_args) {
        error_record(lexer->err, EINVAL, "wrong number of arguments; write %s(%s)", function->name,
                     function->usage);
        return NULL;
    }
    struct expr *call = node(lexer, op, begin);
    if (!call)
        return NULL;
    call->args = args;
    call->name = function->name;
    if (op == OP_NOW || op == OP_TODAY)
        return time_literal_of_clock(lexer, call);
    if (op_has(op, HAS_SETTING) && args.count >= 2)
        return call_settle_setting(lexer, call);
    return op == OP_IN ? settle_choices(lexer, call) : call;
}

static struct expr *parse_primary(struct lexer *lexer)
{
    lexer_skip_space(lexer);
    const char *begin = lexer->at;
    if (lexer_take(lexer, "(")) {
        struct expr *inner = nested(lexer, parse_expr);
        return inner && !lexer_take(lexer, ")") && lexer_expected(lexer, ")") ? NULL : inner;
    }
    if (*begin == '"' || *begin == '\'')
        return text_literal(lexer, begin, lexer_take_quoted(lexer));
    if (*begin == '{')
        return parse_parameter(lexer, OP_LITERAL);
    if (is_digit(*begin) || (*begin == '.' && is_digit(begin[1])))
        return looks_like_date(begin) ? parse_time(lexer) : parse_number(lexer);
    const char *name = lexer_take_name(lexer);
    if (!name) {
        lexer_expected(lexer, "a column or a value");
        return NULL;
    }
    if (*begin != '$' && lexer_take(lexer, "("))
        return parse_call(lexer, begin, name);
    struct expr *column = node(lexer, OP_NAME, begin);
    if (column)
        column->name = name;
    return column;
}

/* False if neither .key nor [index] comes next. */
static bool take_member(struct lexer *lexer, struct value *key)
{
    struct lexer ahead = *lexer;
    enum op comparison;
    if (*lexer->at == '.' && !lexer_take_comparison(&ahead, &comparison)) {
        lexer->at++;
        const char *name = *lexer->at == '$'
                               ? lexer_take_name(lexer)
                               : arena_copy(lexer->arena, lexer_take_identifier(lexer));
        if (name && *name)
            *key = string_value(name);
        return (name && *name) || lexer_expected(lexer, "a key") == 0;
    }
    if (*lexer->at != '[')
        return false;
    lexer->at++;
    const struct expr *index = nested(lexer, parse_primary);
    if (index && index->op == OP_LITERAL && lexer_take(lexer, "]") &&
        (index->value.type == VALUE_STRING ||
         (index->value.type == VALUE_DECIMAL && !index->value.scale))) {
        *key = index->value;
        return true;
    }
    lexer_expected(lexer, "an index such as [0] or [\"key\"]");
    return false;
}

static struct expr *parse_operand(struct lexer *lexer)
{
    const char *begin = lexer->at;
    if (lexer_take(lexer, "-")) {
        struct expr *operand = nested(lexer, parse_operand);
        if (operand && operand->op == OP_LITERAL && operand->value.type == VALUE_DECIMAL &&
            !operand->has_duration)
            return literal(lexer, begin,
                           value_decimal(-operand->value.units, operand->value.scale));
        return unary(lexer, OP_NEGATE, begin, operand);
    }
    struct expr *expr = parse_primary(lexer);
    struct value key;
    while (expr && take_member(lexer, &key)) {
        expr = unary(lexer, OP_MEMBER, begin, expr);
        if (expr)
            expr->value = key;
    }
    return lexer->err->code ? NULL : expr;
}

static struct expr *parse_product(struct lexer *lexer)
{
    const char *begin = lexer->at;
    struct expr *expr = parse_operand(lexer);
    while (expr) {
        enum op op = lexer_take(lexer, "*")                               ? OP_MULTIPLY
                     : lexer_take(lexer, "/") || lexer_take(lexer, "div") ? OP_DIVIDE
                     : lexer_take(lexer, "mod")                           ? OP_MODULO
                                                                          : OP_LITERAL;
        if (op == OP_LITERAL)
            break;
        expr = binary(lexer, op, begin, expr, parse_operand(lexer));
    }
    return expr;
}

static struct expr *parse_sum(struct lexer *lexer)
{
    const char *begin = lexer->at;
    struct expr *expr = parse_product(lexer);
    for (bool adds; expr && ((adds = lexer_take(lexer, "+")) || lexer_take(lexer, "-"));)
        expr = time_literal_fold(
            binary(lexer, adds ? OP_ADD : OP_SUBTRACT, begin, expr, parse_product(lexer)));
    return expr;
}

/* A comparison's right side, where a lone bare word may be a value. */
static struct expr *parse_compared(struct lexer *lexer, enum op op)
{
    lexer_skip_space(lexer);
    struct lexer ahead = *lexer;
    if (parameters_take(lexer->parameters, &ahead.at))
        return lexer_at_boundary(&ahead) ? parse_parameter(lexer, op) : parse_sum(lexer);
    struct text bare = lexer_take_bare_word(&ahead);
    if (!bare.size || !lexer_at_boundary(&ahead))
        return parse_sum(lexer);
    const char *word = arena_copy(lexer->arena, bare);
    if (!word)
        return NULL;
    struct value value = op == OP_MATCH ? string_value(word) : word_value(lexer, word), read;
    enum reading reading =
        op == OP_MATCH ? READ_OTHER : measure_read(bare, DIALECT_POINT, lexer->arena, &read);
    if (reading == READ_OK && value_is_number(read) && !is_digit(bare.data[bare.size - 1]) &&
        !value_is_number(value))
        reading = READ_OTHER; /* such as inf, which may be a column */
    if (op != OP_MATCH && reading != READ_OK && time_read_period(bare, &read, &(enum time_unit){0}))
        reading = READ_OK;
    bool orders = op_has(op, IS_ORDERING);
    if (orders && reading > READ_OTHER) {
        lexer_expected(lexer, "a number such as 1234.5 or a time such as 2026-01-05");
        return NULL;
    }
    if (orders && reading != READ_OK)
        return parse_sum(lexer);
    *lexer = ahead;
    struct expr *expr =
        literal(lexer, bare.data, reading == READ_OK && !value_is_number(read) ? read : value);
    if (expr && reading != READ_OK)
        expr->name = word;
    return expr && reading == READ_OK ? time_literal_settle(lexer, expr, bare) : expr;
}

static struct expr *parse_comparison(struct lexer *lexer)
{
    const char *begin = lexer->at;
    struct expr *left = parse_sum(lexer);
    enum op op;
    if (!left)
        return NULL;
    bool negated = lexer_take(lexer, "!~");
    if (negated || lexer_take(lexer, "=~") || lexer_take(lexer, "~")) {
        struct expr *match = binary(lexer, OP_MATCH, begin, left, parse_compared(lexer, OP_MATCH));
        match = match ? call_settle_setting(lexer, match) : NULL;
        return negated ? unary(lexer, OP_NOT, begin, match) : match;
    }
    if (!lexer_take_comparison(lexer, &op))
        return left;
    return compared(lexer, op, begin, left, parse_compared(lexer, op));
}

static struct expr *parse_negation(struct lexer *lexer)
{
    const char *begin = lexer->at;
    if (lexer_take(lexer, "!") || lexer_take(lexer, "not"))
        return unary(lexer, OP_NOT, begin, nested(lexer, parse_negation));
    return parse_comparison(lexer);
}

static struct expr *parse_chain(struct lexer *lexer, enum op op, const char *sign, const char *word,
                                struct expr *(*parse_link)(struct lexer *))
{
    const char *begin = lexer->at;
    struct expr_list links = {0};
    do {
        expr_list_add(&links, parse_link(lexer), lexer->arena);
        if (lexer->err->code || lexer->arena->failed)
            return NULL;
    } while (lexer_take(lexer, sign) || lexer_take(lexer, word));
    if (links.count == 1)
        return links.items[0];
    struct expr *chain = node(lexer, op, begin);
    if (chain)
        chain->args = links;
    return chain;
}

static struct expr *parse_conjunction(struct lexer *lexer)
{
    return parse_chain(lexer, OP_AND, "&&", "and", parse_negation);
}

struct expr *parse_expr(struct lexer *lexer)
{
    return parse_chain(lexer, OP_OR, "||", "or", parse_conjunction);
}
