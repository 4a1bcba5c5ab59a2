/* The vector readers against the scalar ones, and each kernel against its rule. */
#include "engine/expr/call.h"
#include "tests/unit/plans.h"

enum kind {
    SMALL,
    CENTS,
    DECIMALS,
    LONG,
    WIDE,
    DOUBLES,
    DATES,
    QUOTIENTS,
    TIMES,
    NANOS,
    WORDS,
    KINDS
};

static char *random_digits(uint64_t *seed, uint64_t most, struct arena *arena)
{
    size_t size = 1 + random_below(seed, most);
    char *digits = arena_zeroed(arena, size + 1);
    for (size_t i = 0; i < size; i++)
        digits[i] = (char)(random_below(seed, 4) ? '0' + random_below(seed, 10) : '9');
    return digits;
}

static char *random_text(uint64_t *seed, enum kind kind, struct arena *arena)
{
    static const char *const words[] = {"", "NA", "abc", "true", "1.", ".5", "-", " 7", "9:58"};
    static const char *const ends[] = {"",       "",    "Z",   "Z",      "+02:00",
                                       "-03:30", "+01", "-24", "+01:60", "+1"};
    const char *sign = random_below(seed, 3) ? "" : "-";
    int a = (int)random_below(seed, 13), b = (int)random_below(seed, 32);
    switch (kind) {
    case SMALL:
        return arena_printf(arena, "%s%d", sign, a);
    case CENTS:
        return arena_printf(arena, "%s%d.%02d", sign, a, b * 25 % 100);
    case DECIMALS:
    case WIDE:
        return arena_printf(arena, "%s%s.%s", sign,
                            random_digits(seed, kind == WIDE ? 22 : 7, arena),
                            random_digits(seed, kind == WIDE ? 18 : 7, arena));
    case LONG:
        return arena_printf(arena, "%s%s", sign, random_digits(seed, 19, arena));
    case DOUBLES:
        return arena_printf(arena, "%s%d.5e%d", sign, a, b == 31 ? 300 : b - 10);
    case QUOTIENTS: /* doubles, often just beside a half of some place */
        return arena_printf(arena, "%s%.17e", sign, (a * 100 + b) / (b % 2 ? 200.0 : 7.0));
    case DATES:
        return arena_printf(arena, "%d-%02d-%02d", 1968 + 14 * (b % 5), a, b);
    case TIMES:
    case NANOS:
        return arena_printf(arena, "%d-%02d-%02d%c%02d:%02d:%02d%s%s%s", 1968 + 14 * (a % 5), a, b,
                            *sign ? ' ' : 'T', b % 25, a * 5, b * 2, kind == NANOS ? "." : "",
                            kind == NANOS ? random_digits(seed, 9, arena) : "",
                            ends[random_below(seed, COUNT_OF(ends))]);
    default:
        return arena_printf(arena, "%s", words[random_below(seed, COUNT_OF(words))]);
    }
}

/* Mostly of one kind, and either text or already read. */
static const struct vector *random_vector(uint64_t *seed, uint32_t count, bool is_read,
                                          struct arena *arena)
{
    struct value cells[BATCH_ROWS];
    enum kind kind = (enum kind)random_below(seed, KINDS);
    bool is_mixed = random_below(seed, 2);
    for (uint32_t row = 0; row < count; row++) {
        uint64_t oddity = is_mixed ? random_below(seed, 20) : 3;
        char *text = random_text(seed, oddity ? kind : (enum kind)random_below(seed, KINDS), arena);
        if (oddity == 1 && *text)
            text[random_below(seed, strlen(text))] = "-.,:/ 0e"[random_below(seed, 8)];
        struct value read;
        cells[row] = oddity == 2 ? value_missing()
                                 : value_of_bytes(VALUE_TEXT, text_of(text), DIALECT_POINT);
        if (is_read && oddity != 2 &&
            text_read(text_of(text), DIALECT_POINT, arena, &read) == READ_OK)
            cells[row] = read;
    }
    return vector_of_cells(cells, count, arena);
}

static const char *show(struct value value, struct arena *arena)
{
    struct value_room room;
    struct text text = value_text(value, &room);
    /* How many bits hold an exact number cannot be seen. */
    return arena_printf(arena, "type %d \"%.*s\"",
                        value.type == VALUE_WIDE ? VALUE_DECIMAL : value.type, (int)text.size,
                        text.data);
}

static void readers_agree(void **state)
{
    uint64_t seed = 1, regular_rows[2] = {0};
    for (int round = 0; round < 1000; round++) {
        SCOPED_ARENA arena = {0};
        uint32_t count = 1 + (uint32_t)random_below(&seed, round % 20 ? 70 : BATCH_ROWS);
        const struct vector *text = random_vector(&seed, count, false, &arena);
        const struct vector *read =
            (round % 2 ? vector_read_times : vector_read_numbers)(text, count, &arena);
        for (uint32_t row = 0; row < count; row++) {
            struct value expected = vector_cell(text, row);
            if (read != text && !vector_flag(read, row)) {
                assert_int_equal(text_read(value_bytes(expected), DIALECT_POINT, &arena, &expected),
                                 READ_OK);
                regular_rows[round % 2]++;
            }
            assert_string_equal(show(vector_cell(read, row), &arena), show(expected, &arena));
        }
    }
    assert_true(regular_rows[0] > 1000 && regular_rows[1] > 1000);
}

/* Returns whether the kernel took the vectors. */
static bool check_call(const struct plan *plan, const struct expr *expr, uint64_t *seed)
{
    SCOPED_ARENA arena = {0};
    struct evaluator evaluator = {
        .plan = plan, .err = &(struct error){0}, .has_checked_markers = true};
    struct eval eval = {&(struct frame){.evaluator = &evaluator}, &arena};
    uint32_t count = 1 + (uint32_t)random_below(seed, 40);
    const struct vector *vectors[CALL_MAX_ARGS] = {&VECTOR_MISSING};
    struct value given[CALL_MAX_ARGS][40] = {0};
    struct value *args[CALL_MAX_ARGS] = {given[0], given[1], given[2]};
    for (uint32_t i = 0; i < MIN(expr->args.count, CALL_MAX_ARGS); i++) {
        const struct expr *arg = expr->args.items[i];
        vectors[i] = arg->op == OP_LITERAL
                         ? vector_constant(arg->value, count, &arena)
                         : random_vector(seed, count, random_below(seed, 2), &arena);
        vector_to_cells(vectors[i], count, args[i]);
    }
    struct call call = {&eval, expr, count, vectors, args};
    const struct vector *result = call_apply(&eval, expr, vectors, count);
    bool is_taken = IMPLEMENTATIONS[expr->op].kernel(&call);
    IMPLEMENTATIONS[expr->op].rule(&call);
    for (uint32_t row = 0; row < count; row++) {
        const char *ours = show(vector_cell(result, row), &arena);
        if (strcmp(ours, show(args[0][row], &arena)) != 0)
            fail_msg("%.*s of %s and %s: the kernel gives %s, the rule %s", (int)expr->source.size,
                     expr->source.data, show(vector_cell(vectors[0], row), &arena),
                     expr->args.count > 1 ? show(vector_cell(vectors[1], row), &arena) : "nothing",
                     ours, show(args[0][row], &arena));
    }
    buffer_free(&evaluator.census);
    return is_taken;
}

static void check_columns(const char *path, bool *is_tested)
{
    struct bound bound;
    uint64_t seed = 2;
    bound_open(&bound, path);
    for (uint32_t column = 0; column < bound.plan.columns.count; column++) {
        const struct expr *expr = bound.plan.columns.items[column];
        expr = expr->op == OP_SLOT ? plan_slot(&bound.plan, expr->slot)->definition : expr;
        for (int round = 0; round < (expr->args.count > 1 ? 500 : 150); round++)
            is_tested[expr->op] |= check_call(&bound.plan, expr, &seed);
    }
    bound_close(&bound);
}

#define OF_TIMES                                                                                   \
    "cols:x<y,x+1d,x-90m,x+y,x+3000000d,x-y,x==1996,x<=1996-02,x>1982-01-01,x<1996-02-02T02:10:"   \
    "04,time(x),date(x),"                                                                          \
    "year(x),month(x),day(x),weekday(x),hour(x),minute(x),epoch(x),trunc(x,'minute'),"             \
    "trunc(x,'hour'),trunc(x,'day'),trunc(x,'week'),trunc(x,'quarter'),trunc(x,7m),trunc(x,3d)"

static void kernels_agree_with_their_rules(void **state)
{
    bool is_tested[OP_KINDS] = {0};
    check_columns("tiny/cols:x+y,x*y,x div y,x mod y,x+1,1.50-x,x*0.1,x div 3,x mod 7,"
                  "x*1e3,-x,abs(x),floor(x),ceil(x),round(x),round(x,1),round(x,2),round(x,9),"
                  "least(x,y),greatest(x,2.5),len(x),contains(x,'9.9'),starts(x,'-'),ends(x,''),"
                  "sqrt(x),exp(x),ln(x),log10(x),pow(x,y),"
                  "num(x),x==$y,x!=$y,x<=y,x>y,x>=y,x>5,2.25>=x,x!=1e1,x=='abc',x<'5'",
                  is_tested);
    check_columns("tiny/" OF_TIMES, is_tested);
    check_columns("tiny/zone:America.St_Johns/" OF_TIMES, is_tested);
    for (int op = 0; op < OP_KINDS; op++)
        assert_int_equal(is_tested[op], IMPLEMENTATIONS[op].kernel != NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_agree),
        cmocka_unit_test(kernels_agree_with_their_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
