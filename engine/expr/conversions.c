/* Reading a value as what its use needs. */
#include "engine/base/limits.h"
#include "engine/expr/call.h"
#include "engine/expr/convert.h"
#include "engine/expr/decimals.h"
#include "engine/vectors/deferred.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

struct value eval_fail(struct eval *eval, const char *format, ...)
{
    char message[640];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return value_copy(value_of_bytes(VALUE_FAILED, text_of(message), 0), eval->arena);
}

/* As far as the head of the value's file shows. JSON in a field counts there as words. */
static bool fails_in_most_rows(struct value value, enum reading reading, const char *needed)
{
    if (reading > READ_OTHER)
        return reading != READ_WRONG_MARK && reading != READ_WRONG_ORDER;
    return value_is_text(value) && value.dialect & DIALECT_WORDS &&
           (!strcmp(needed, "a number") || !strcmp(needed, "a time"));
}

struct value eval_misread(struct eval *eval, const struct expr *expr, struct value value,
                          enum reading reading, const char *needed)
{
    struct value_room room;
    char subject[256];
    bool is_column = (expr->op == OP_AS_SCALAR ? expr->args.items[0] : expr)->op == OP_SLOT;
    snprintf(subject, sizeof subject, is_column ? "column \"%s\" holds \"%s\"" : "%s gives \"%s\"",
             excerpt_of(expr->source).text, excerpt_of(value_text(value, &room)).text);
    struct value number = value;
    bool needs_time = !strcmp(needed, "a time");
    bool is_count =
        needs_time && (value_is_number(value) ||
                       (value_is_text(value) && number_read(value_bytes(value), value.dialect,
                                                            eval->arena, &number) == READ_OK));
    struct value failure =
        reading > READ_OTHER
            ? eval_fail(eval, "%s, %s", subject, reading_advice(reading))
            : eval_fail(eval, "%s where %s is needed%s", subject, needed,
                        is_count ? "; time(x,\"s\") reads seconds since 1970, time(x,\"excel\") a "
                                   "spreadsheet's day number, and time(x,format) other spellings"
                        : needs_time ? "; time(x,format) reads other spellings"
                                     : "");
    if (failure.type == VALUE_FAILED && fails_in_most_rows(value, reading, needed))
        failure.dialect = FAILURE_IS_USUAL;
    return failure;
}

struct value eval_read_long_number(struct eval *eval, const struct expr *expr, struct value value)
{
    struct value number = value;
    enum reading reading = READ_OTHER;
    if (value_is_text(value))
        reading = number_read(value_bytes(value), value.dialect, eval->arena, &number);
    else if (value_is_number(value) || !value_is_usable(value))
        reading = value.type == VALUE_DOUBLE && isnan(value.real) ? READ_MARKER : READ_OK;
    if (reading != READ_OK)
        return reading == READ_MARKER ? value_missing()
                                      : eval_misread(eval, expr, value, reading, "a number");
    if (value_is_text(value))
        census_note_currency(&eval->frame->evaluator->census, expr, value_bytes(value));
    return number;
}

struct value eval_limit_digits(struct eval *eval, const struct expr *expr, struct value number)
{
    struct exact exact;
    if (number.type != VALUE_WIDE || exact_of(number, &exact))
        return number;
    if (exact_of(number_shortest(number), &exact))
        return exact_value(exact, eval->arena);
    return eval_fail(eval, TOO_MANY_DIGITS " in %s; x*1e0 gives the nearest double",
                     excerpt_of(expr->source).text);
}

struct value eval_read_number(struct eval *eval, const struct expr *expr, struct value value)
{
    return eval_limit_digits(eval, expr, eval_read_long_number(eval, expr, value));
}

enum reading eval_read_measure(struct eval *eval, const struct expr *expr, struct value text,
                               struct value *out)
{
    enum reading reading = measure_read(value_bytes(text), text.dialect, eval->arena, out);
    if (reading == READ_OK && value_is_number(*out))
        census_note_currency(&eval->frame->evaluator->census, expr, value_bytes(text));
    return reading;
}

struct value eval_need_time(struct eval *eval, const struct expr *expr, struct value value)
{
    if (value_is_time(value) || !value_is_usable(value))
        return value;
    struct value time;
    struct value_room room;
    enum reading reading = value_is_text(value) || value_is_integer(value)
                               ? time_read_needed(value_text(value, &room), value.dialect, &time)
                               : READ_OTHER;
    return reading == READ_OK       ? time
           : reading == READ_MARKER ? value_missing()
                                    : eval_misread(eval, expr, value, reading, "a time");
}

struct value eval_need_nested(struct eval *eval, const struct expr *expr, struct value value,
                              struct nested_cursor *cursor)
{
    if (!value_is_usable(value))
        return value;
    enum nested_check check = nested_open(value, cursor);
    if (check == NESTED_VALID)
        return value;
    if (value_is_text(value) && text_is_marker(value_bytes(value)))
        return value_missing();
    return check == NESTED_TOO_DEEP
               ? eval_fail(eval, TOO_DEEP " in %s", excerpt_of(expr->source).text)
               : eval_misread(eval, expr, value, READ_OTHER, "a JSON array or object");
}

struct value eval_drop_marker(struct eval *eval, struct value value)
{
    struct evaluator *evaluator = eval->frame->evaluator;
    if (!value_is_text(value) || !(value.dialect & DIALECT_MEASURES) ||
        !text_is_marker(value_bytes(value)))
        return value;
    if (!evaluator->has_checked_markers)
        error_record(evaluator->err, RETRY_WITH_MARKERS, "a marker's column must be checked");
    return value_missing();
}

static void drop_marker_at(struct eval *eval, const struct vector **vector, struct vector **own,
                           uint32_t row, uint32_t count)
{
    if (eval_drop_marker(eval, vector_cell(*vector, row)).type != VALUE_MISSING ||
        (!*own && !(*own = vector_alias(*vector, count, eval->arena))))
        return;
    (*own)->bare_among = 0;
    vector_set_cell(*own, row, value_missing());
    *vector = *own;
}

const struct vector *eval_drop_markers(struct eval *eval, const struct vector *vector,
                                       uint32_t count)
{
    const struct vector *given = vector;
    struct vector *own = NULL;
    FOR_ODD_ROWS (row, given, count)
        drop_marker_at(eval, &vector, &own, row, count);
    if (!vector_is_text(given) || !(given->dialect & DIALECT_MEASURES) ||
        (given->deferred && !given->deferred->codes))
        return vector;
    vector_spell(given);
    for (uint32_t row = 0; row < count; row++)
        if (UNLIKELY(!given->sizes[row] || !is_digit(given->texts[row][given->sizes[row] - 1])) &&
            !vector_flag(given, row))
            drop_marker_at(eval, &vector, &own, row, count);
    return vector;
}

KERNEL bool any_is_nan(const double *reals, size_t count)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= isnan(reals[i]) != 0;
    return any;
}

static bool has_nan(const struct vector *vector, uint32_t count)
{
    return vector->type == VALUE_DOUBLE && any_is_nan(vector->reals, count);
}

static struct value as_scalar(struct eval *eval, const struct expr *expr, struct value value)
{
    return nested_element_text(value, eval->arena);
}

const struct vector *evaluate_as_scalar(struct eval *state, const struct expr *expr,
                                        struct selection rows)
{
    const struct vector *given = eval(state, expr->args.items[0], rows);
    return given->type != VALUE_NESTED && !given->cells
               ? given
               : convert(state, expr, given, rows.count, given->type != VALUE_NESTED, as_scalar);
}

static struct value as_term(struct eval *eval, const struct expr *expr, struct value value)
{
    bool truth = value.units;
    return value.type == VALUE_BOOL ||
                   (value_is_text(value) && text_read_truth(value_bytes(value), &truth))
               ? value_integer(truth)
               : eval_read_number(eval, expr, value);
}

/* With a value of its own, it takes truth values as 1 and 0. */
const struct vector *evaluate_as_number(struct eval *state, const struct expr *expr,
                                        struct selection rows)
{
    const struct expr *arg = expr->args.items[0];
    const struct vector *numbers =
        vector_read_numbers(eval(state, arg, rows), rows.count, state->arena);
    bool is_right = vector_is_number(numbers) && !has_nan(numbers, rows.count);
    return convert(state, arg, numbers, rows.count, is_right,
                   expr->value.type ? as_term : eval_read_number);
}

struct value eval_read_ordered(struct eval *eval, const struct expr *expr, struct value value)
{
    struct value read;
    if (!value_is_text(value))
        return value.type == VALUE_DOUBLE && isnan(value.real) ? value_missing() : value;
    enum reading reading = eval_read_measure(eval, expr, value, &read);
    if (reading == READ_OK)
        return read;
    if (reading <= READ_OTHER || value.dialect & DIALECT_WORDS)
        return eval_drop_marker(eval, value);
    return eval_misread(eval, expr, value, reading, "a number");
}

static bool is_plain_text(const struct vector *text, uint32_t count)
{
    if (text->dialect & DIALECT_PLAIN)
        return true;
    bool may_be_measure = text->dialect & DIALECT_MEASURES;
    for (uint32_t row = 0; row < count && !may_be_measure; row++)
        may_be_measure = text_may_be_measure(vector_text(text, row)) && !vector_flag(text, row);
    return !may_be_measure;
}

static void count_kinds(struct eval *eval, const struct expr *expr, const struct vector *ordered,
                        uint32_t count)
{
    struct census *census = census_find(&eval->frame->evaluator->census, CENSUS_ORDER, expr);
    if (!census)
        return;
    uint32_t regular = count, first = 0;
    for (uint32_t row = 0; ordered->flags && row < count; row++)
        regular -= ordered->flags[row] != 0;
    while (regular && vector_flag(ordered, first))
        first++;
    /* The first regular row stands for all, and is counted in its turn. */
    for (uint32_t row = 0; row < (ordered->cells ? count : first + !!regular); row++) {
        if (row != first && vector_flag(ordered, row) != ROW_ODD)
            continue;
        struct value value = vector_cell(ordered, row);
        if (value_is_number(value) || value_is_time(value) || value.type == VALUE_CLOCK)
            census->fitting++;
        else if (value_is_usable(value))
            census_count_other(census, value);
    }
    bool is_other = vector_has_bytes(ordered) || ordered->type == VALUE_BOOL;
    *(is_other ? &census->others : &census->fitting) += regular - !!regular;
}

const struct vector *evaluate_as_ordered(struct eval *state, const struct expr *expr,
                                         struct selection rows)
{
    const struct vector *given = eval(state, expr->args.items[0], rows);
    if (expr->op == OP_AS_GROUP)
        return eval_drop_markers(state, given, rows.count);
    const struct vector *read = vector_read_measures(given, rows.count, state->arena);
    const struct vector *ordered =
        convert(state, expr->args.items[0], read, rows.count,
                vector_is_text(read) ? is_plain_text(read, rows.count) : !has_nan(read, rows.count),
                eval_read_ordered);
    if (expr->value.type == VALUE_MISSING)
        count_kinds(state, expr->args.items[0], ordered, rows.count);
    struct vector *kept =
        expr->op == OP_AS_EXTREME ? arena_alloc(state->arena, sizeof *kept) : NULL;
    if (!kept)
        return ordered;
    *kept = *vector_spell(ordered);
    kept->deferred = NULL;
    kept->as_numbers = kept->as_times = NULL;
    kept->arena = state->arena;
    kept->written = given;
    return kept;
}

/* `expr` has the dialects of all the files whose text the key may meet. */
static struct value as_key(const struct call *call, const struct value *args)
{
    struct value read, text = args[0];
    unsigned all = (unsigned)call->expr->value.units;
    if (!value_is_text(text))
        return text;
    enum reading reading = measure_read(value_bytes(text), text.dialect, call->eval->arena, &read);
    if ((reading == READ_OPEN_MARK && all & DIALECT_MARK) ||
        (reading == READ_OPEN_ORDER && all & DIALECT_ORDER))
        return eval_misread(call->eval, call_arg(call, 0), text, reading, "a key");
    bool differ = (all & DIALECT_MARK) == DIALECT_MARK || (all & DIALECT_ORDER) == DIALECT_ORDER;
    if (reading != READ_OK || !differ || read.type == VALUE_CLOCK || read.type == VALUE_DOUBLE ||
        (value_is_number(read) &&
         (number_has_leading_zero(value_bytes(text)) || number_currency(value_bytes(text)))))
        return text;
    return value_is_time(read) ? read : value_as_text(read, call->eval->arena);
}

RULE(rule_as_key, as_key)

static struct value member(const struct call *call, const struct value *args)
{
    struct value wanted = call->expr->value;
    struct nested_cursor cursor = {0};
    if (value_is_lone_element(args[0]) && !value_is_text(wanted))
        return wanted.units == 0 ? args[0] : value_missing();
    if (value_is_lone_element(args[0]) && value_is_text(args[0]) &&
        !(nested_open(args[0], &cursor) == NESTED_VALID && cursor.is_object))
        return text_is(value_bytes(wanted), ELEMENT_TEXT) ? args[0] : value_missing();
    struct value whole = eval_need_nested(call->eval, call_arg(call, 0), args[0], &cursor);
    if (!value_is_usable(whole))
        return whole;
    if (cursor.is_object != value_is_text(wanted))
        return eval_misread(call->eval, call_arg(call, 0), whole, READ_OTHER,
                            cursor.is_object ? "an array" : "an object");
    return nested_find(cursor, wanted, call->eval->arena);
}

void rule_member(const struct call *call)
{
    struct value *values = call->args[0], wanted = call->expr->value;
    for (uint32_t row = 0; row < call->rows; row++) {
        if (values[row].type == VALUE_NESTED && value_is_text(wanted))
            row += nested_find_in_objects(values + row, call->rows - row, value_bytes(wanted),
                                          call->eval->arena);
        if (row < call->rows && value_is_usable(values[row]))
            values[row] = member(call, &values[row]);
    }
}
