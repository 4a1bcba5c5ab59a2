#include "engine/query/time_literals.h"

/* `start` is on local clocks. */
static void set_period(struct expr *literal, int64_t start, enum time_unit unit)
{
    static const int64_t longest[] = {[UNIT_HOUR] = 3600,
                                      [UNIT_DAY] = SECONDS_PER_DAY,
                                      [UNIT_MONTH] = 31 * SECONDS_PER_DAY,
                                      [UNIT_YEAR] = 366 * SECONDS_PER_DAY};
    literal->is_period = true;
    literal->period_begin = start;
    literal->period_end = time_truncate(start + longest[unit], unit);
}

struct expr *time_literal_settle(struct lexer *lexer, struct expr *literal, struct text written)
{
    if (!literal)
        return NULL;
    struct value start = literal->value;
    enum time_unit unit = UNIT_DAY;
    if (time_read_period(written, &start, &unit) || start.type == VALUE_DATE) {
        set_period(literal, start.seconds, unit);
        literal->value = unit == UNIT_YEAR ? literal->value : start;
    }
    if (literal->value.type == VALUE_TIME &&
        (literal->is_period || time_read_local(written, 0, &start)))
        literal->value = zone_read_local(lexer->zone, literal->value, lexer->arena);
    if (literal->value.type == VALUE_FAILED)
        error_record(lexer->err, EINVAL, "%s", literal->value.data);
    return lexer->err->code || lexer->arena->failed ? NULL : literal;
}

static struct expr *become_literal(struct expr *expr, struct value time)
{
    *expr = (struct expr){.op = OP_LITERAL,
                          .source = expr->source,
                          .value = time,
                          .is_of_clock = true,
                          .zone = expr->zone};
    if (time.type == VALUE_DATE)
        set_period(expr, time.seconds, UNIT_DAY);
    return expr;
}

struct expr *time_literal_of_clock(struct lexer *lexer, struct expr *call)
{
    struct query_clock *clock = lexer->clock;
    clock->nanos = clock->nanos ?: clock_nanos(CLOCK_REALTIME) / 1000 * 1000;
    struct value now =
        value_time(clock->nanos / NANOS_PER_SECOND, (uint32_t)(clock->nanos % NANOS_PER_SECOND));
    *(call->op == OP_NOW ? &clock->gave_now : &clock->gave_today) = true;
    if (call->op == OP_NOW)
        return become_literal(call, now);
    now.seconds += zone_period_at(lexer->zone, now.seconds).offset;
    return become_literal(call, value_date(time_day(now)));
}

struct expr *time_literal_fold(struct expr *sum)
{
    if (!sum || !sum->args.items[0]->is_of_clock)
        return sum;
    const struct expr *shift = sum->args.items[1];
    struct value time = sum->args.items[0]->value, by = shift->value;
    if (shift->op != OP_LITERAL || !shift->has_duration || by.scale ||
        (time.type == VALUE_DATE && by.units % SECONDS_PER_DAY))
        return sum;
    int128 seconds = (int128)time.seconds + (sum->op == OP_ADD ? by.units : -by.units);
    time.seconds = (int64_t)seconds;
    return time_in_range(seconds) ? become_literal(sum, time) : sum;
}
