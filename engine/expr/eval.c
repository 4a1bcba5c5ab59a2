#include "engine/expr/eval.h"

#include "engine/values/timestamp.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

enum { NOT_COMPUTED = 0xffff };

static void fill(struct value *out, uint32_t count, struct value value)
{
    for (uint32_t i = 0; i < count; i++)
        out[i] = value;
}

struct value eval_fail(struct eval *eval, const char *format, ...)
{
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    eval->frame->task->may_hold_failures = true;
    return value_copy(value_of_bytes(VALUE_FAILED, text_of(message), 0), eval->arena);
}

struct value eval_misread(struct eval *eval, const struct expr *expr, struct value value,
                          enum reading reading, const char *needed)
{
    struct value_room room;
    char subject[256];
    snprintf(subject, sizeof subject,
             expr->op == OP_SLOT ? "column \"%s\" holds \"%s\"" : "%s gives \"%s\"",
             excerpt_of(expr->source).text, excerpt_of(value_text(value, &room)).text);
    if (reading > READ_OTHER)
        return eval_fail(eval, "%s, %s", subject, reading_advice(reading));
    return eval_fail(eval, "%s where %s is needed", subject, needed);
}

struct value eval_read_number(struct eval *eval, const struct expr *expr, struct value value)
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
    if (number.type != VALUE_WIDE || exact_of(number, &(struct exact){0}))
        return number;
    /* So long a fraction is a double written out in full. */
    const char *point = memchr(number.data, '.', number.size);
    return point && point - number.data <= 17
               ? value_double(number_to_double(number))
               : eval_fail(eval, TOO_MANY_DIGITS " in %s", excerpt_of(expr->source).text);
}

struct value eval_need_time(struct eval *eval, const struct expr *expr, struct value value)
{
    if (value_is_time(value) || !value_is_usable(value))
        return value;
    struct value time;
    enum reading reading =
        value_is_text(value) ? time_read(value_bytes(value), value.dialect, &time) : READ_OTHER;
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

struct value call_integer(const struct call *call, const struct value *args, uint32_t place)
{
    const struct expr *arg = call_arg(call, place);
    struct value number = number_shortest(eval_need_number(call->eval, arg, args[place]));
    if (number.type == VALUE_DOUBLE && fabs(number.real) < 1e15 &&
        number.real == floor(number.real))
        return value_integer((int64_t)number.real);
    if (!value_is_usable(number) || (number.type == VALUE_DECIMAL && !number.scale))
        return number;
    return eval_misread(call->eval, arg, args[place], READ_OTHER, "a whole number");
}

static struct value *new_vector(struct eval *eval, uint32_t count)
{
    return arena_alloc(&eval->frame->task->scratch, count * sizeof(struct value));
}

/* A slot's values so far, by row; NULL if memory runs out. */
static struct value *computed_slot(struct frame *frame, uint32_t slot)
{
    uint32_t slots = plan_slot_count(frame->task->pipeline->plan) - frame->first_slot;
    if (!frame->computed && !(frame->computed = ARENA_NEW(&frame->arena, struct value *, slots)))
        return NULL;
    struct value **values = &frame->computed[slot - frame->first_slot];
    if (!*values && (*values = arena_alloc(&frame->arena, frame->batch->count * sizeof **values)))
        fill(*values, frame->batch->count, (struct value){.type = NOT_COMPUTED});
    return *values;
}

static void eval_shared_slot(struct frame *frame, uint32_t slot, struct selection rows,
                             struct value *out)
{
    struct value *known = computed_slot(frame, slot);
    uint16_t *needed = arena_alloc(&frame->task->scratch, rows.count * sizeof *needed);
    if (!known || !needed) {
        fill(out, rows.count, value_missing());
        return;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++)
        if (known[rows.rows[i]].type == NOT_COMPUTED)
            needed[count++] = rows.rows[i];
    eval(&(struct eval){frame, &frame->arena}, plan_slot(frame->task->pipeline->plan, slot)->expr,
         (struct selection){needed, count}, out);
    for (uint32_t i = 0; i < count; i++)
        known[needed[i]] = out[i];
    for (uint32_t i = 0; i < rows.count; i++)
        out[i] = known[rows.rows[i]];
}

void eval_slot(struct eval *state, uint32_t slot, struct selection rows, struct value *out)
{
    struct frame *frame = state->frame;
    if (slot < frame->first_slot) {
        frame->batch->ops->load(frame->batch, frame->columns ? frame->columns[slot] : slot, rows,
                                out, state->arena);
        return;
    }
    const struct slot *definition = plan_slot(frame->task->pipeline->plan, slot);
    struct arena mark = frame->task->scratch;
    if (definition->uses > 1)
        eval_shared_slot(frame, slot, rows, out);
    else
        eval(state, definition->expr, rows, out);
    arena_rewind(&frame->task->scratch, &mark);
}

bool eval_numbers(struct eval *state, const struct expr *expr, struct selection rows,
                  struct value *out)
{
    eval(state, expr, rows, out);
    return numbers_read_short(out, rows.count);
}

static struct value need_truth(struct eval *eval, const struct expr *expr, struct value value)
{
    if (value.type == VALUE_BOOL || !value_is_usable(value))
        return value;
    if (value_is_text(value) && value.size == 4 && !strncasecmp(value.data, "true", 4))
        return value_bool(true);
    if (value_is_text(value) && value.size == 5 && !strncasecmp(value.data, "false", 5))
        return value_bool(false);
    return eval_misread(eval, expr, value, READ_OTHER, "true or false");
}

void eval_condition(struct eval *state, const struct expr *expr, struct selection rows,
                    struct value *out)
{
    eval(state, expr, rows, out);
    if (expr->op < OP_EQUAL || expr->op > OP_NOT)
        for (uint32_t i = 0; i < rows.count; i++)
            out[i] = need_truth(state, expr, out[i]);
}

/* Whether a later argument of &&, || or coalesce() can no longer change this result. */
static bool is_decided(enum op op, struct value value)
{
    if (op == OP_COALESCE)
        return value.type != VALUE_MISSING;
    return value.type == VALUE_BOOL && value.units == (op == OP_OR);
}

/* Each argument is evaluated only for the rows that the ones before it left undecided. */
static bool eval_in_turn(struct eval *state, const struct expr *expr, struct selection rows,
                         struct value *out)
{
    struct value *next = new_vector(state, rows.count);
    uint16_t *places = arena_alloc(&state->frame->task->scratch, sizeof *places * 2 * rows.count);
    if (!next || !places)
        return false;
    uint16_t *open_rows = places + rows.count;
    void (*eval_arg)(struct eval *, const struct expr *, struct selection, struct value *) =
        expr->op == OP_COALESCE ? eval : eval_condition;
    eval_arg(state, expr->args.items[0], rows, out);
    for (uint32_t arg = 1; arg < expr->args.count; arg++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < rows.count; i++) {
            places[count] = (uint16_t)i;
            open_rows[count] = rows.rows[i];
            count += !is_decided(expr->op, out[i]);
        }
        eval_arg(state, expr->args.items[arg], (struct selection){open_rows, count}, next);
        for (uint32_t i = 0; i < count; i++) {
            struct value *result = &out[places[i]];
            if (is_decided(expr->op, next[i]) || result->type == VALUE_BOOL ||
                (result->type == VALUE_MISSING && next[i].type == VALUE_FAILED))
                *result = next[i];
        }
    }
    return true;
}

static bool eval_if(struct eval *state, const struct expr *expr, struct selection rows,
                    struct value *out)
{
    struct value *yes = new_vector(state, rows.count), *no = new_vector(state, rows.count);
    if (!yes || !no)
        return false;
    eval_condition(state, expr->args.items[0], rows, out);
    eval(state, expr->args.items[1], rows, yes);
    eval(state, expr->args.items[2], rows, no);
    for (uint32_t i = 0; i < rows.count; i++)
        if (out[i].type != VALUE_FAILED)
            out[i] = out[i].type == VALUE_BOOL && out[i].units ? yes[i] : no[i];
    return true;
}

static struct value member(const struct call *call, const struct value *args)
{
    struct value wanted = call->expr->value;
    struct nested_cursor cursor = {0};
    if (value_is_lone_element(args[0]) && !value_is_text(wanted))
        return wanted.units == 0 ? args[0] : value_missing();
    if (value_is_lone_element(args[0]) && value_is_text(args[0]) &&
        !(nested_open(args[0], &cursor) == NESTED_VALID && cursor.is_object))
        return text_is(value_bytes(wanted), "_text") ? args[0] : value_missing();
    struct value whole = eval_need_nested(call->eval, call_arg(call, 0), args[0], &cursor);
    if (!value_is_usable(whole))
        return whole;
    if (cursor.is_object != value_is_text(wanted))
        return eval_misread(call->eval, call_arg(call, 0), whole, READ_OTHER,
                            cursor.is_object ? "an array" : "an object");
    return nested_find(cursor, wanted, call->eval->arena);
}

static bool eval_call(struct eval *state, const struct expr *expr, struct selection rows,
                      struct value *out)
{
    struct call call = {state, expr, NULL, rows.count};
    call.args = ARENA_NEW(&state->frame->task->scratch, struct value *, expr->args.count);
    for (uint32_t i = 0; i < expr->args.count; i++) {
        if (!call.args || !(call.args[i] = i ? new_vector(state, rows.count) : out))
            return false;
        eval(state, expr->args.items[i], rows, call.args[i]);
    }
    if (expr->op == OP_MEMBER)
        call_map(&call, member);
    else if (expr->op < OP_MATCH)
        call_number_function(&call);
    else if (expr->op < OP_TIME)
        call_text_function(&call);
    else
        call_time_function(&call);
    return true;
}

/* False if memory ran out. */
static bool dispatch(struct eval *state, const struct expr *expr, struct selection rows,
                     struct value *out)
{
    switch (expr->op) {
    case OP_LITERAL:
    case OP_CONSTANT:
        fill(out, rows.count, expr->value);
        return true;
    case OP_SLOT:
        eval_slot(state, expr->slot, rows, out);
        return true;
    case OP_AND:
    case OP_OR:
    case OP_COALESCE:
        return eval_in_turn(state, expr, rows, out);
    case OP_AS_NUMBER:
    case OP_AS_ORDERED:
    case OP_AS_EXTREME:
        if (!eval_numbers(state, expr->args.items[0], rows, out))
            call_number_function(&(struct call){state, expr, &out, rows.count});
        return true;
    case OP_IF:
        return eval_if(state, expr, rows, out);
    case OP_NOT:
        eval_condition(state, expr->args.items[0], rows, out);
        for (uint32_t i = 0; i < rows.count; i++)
            out[i].units ^= out[i].type == VALUE_BOOL;
        return true;
    case OP_MISSING:
        eval(state, expr->args.items[0], rows, out);
        for (uint32_t i = 0; i < rows.count; i++)
            if (out[i].type != VALUE_FAILED)
                out[i] = value_bool(out[i].type == VALUE_MISSING);
        return true;
    default:
        if (!op_is_comparison(expr->op))
            return eval_call(state, expr, rows, out);
        eval_comparison(state, expr, rows, out);
        return true;
    }
}

void eval(struct eval *state, const struct expr *expr, struct selection rows, struct value *out)
{
    struct arena *scratch = &state->frame->task->scratch, mark = *scratch;
    if (rows.count && !dispatch(state, expr, rows, out))
        fill(out, rows.count, value_missing());
    arena_rewind(scratch, &mark);
}
