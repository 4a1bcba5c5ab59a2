#include "engine/exec/aggregate/sum.h"

#include "engine/base/bigint.h"
#include "engine/base/limits.h"
#include "engine/expr/arithmetic.h"
#include "engine/values/number.h"

#include <math.h>
#include <stdlib.h>

enum { SUM_DOUBLE = 1, SUM_PLUS_INFINITY = 2, SUM_MINUS_INFINITY = 4, SUM_EXCESS = 8 };

/* numerator / (2^twos * 10^tens) */
struct fraction {
    unsigned twos, tens;
    struct bigint numerator;
};

static void fraction_set(struct fraction *out, int128 units, int exponent, unsigned scale)
{
    bigint_set(&out->numerator, units);
    bigint_shift_left(&out->numerator, (unsigned)MAX(exponent, 0));
    out->twos = (unsigned)MAX(-exponent, 0);
    out->tens = scale;
}

static void fraction_widen(struct fraction *fraction, const struct fraction *like)
{
    bigint_shift_left(&fraction->numerator, MAX(like->twos, fraction->twos) - fraction->twos);
    bigint_scale_by_ten(&fraction->numerator, MAX(like->tens, fraction->tens) - fraction->tens);
    fraction->twos = MAX(like->twos, fraction->twos);
    fraction->tens = MAX(like->tens, fraction->tens);
}

/* Changes the term's form, though not its value. */
static void fraction_add(struct fraction *sum, struct fraction *term)
{
    fraction_widen(sum, term);
    fraction_widen(term, sum);
    bigint_add(&sum->numerator, &term->numerator);
}

static void fraction_multiply(struct fraction *out, const struct fraction *a,
                              const struct fraction *b)
{
    bigint_multiply(&out->numerator, &a->numerator, &b->numerator);
    out->twos = a->twos + b->twos;
    out->tens = a->tens + b->tens;
}

static double fraction_divide(const struct fraction *fraction, int128 divisor)
{
    struct fraction denominator;
    fraction_set(&denominator, divisor, 0, 0);
    fraction_widen(&denominator, fraction);
    return bigint_ratio(&fraction->numerator, &denominator.numerator);
}

static void add_excess(struct sum *sum, struct fraction *term, struct arena *arena)
{
    if (sum->excess || (sum->excess = ARENA_NEW(arena, struct fraction, 1)))
        fraction_add(sum->excess, term);
}

static void add_decimal(struct sum *sum, struct exact term, struct arena *arena)
{
    struct exact total = {sum->decimal, sum->scale}, aligned = term;
    if ((total.scale == term.scale ||
         (total.scale < term.scale ? exact_rescale(&total, term.scale)
                                   : exact_rescale(&aligned, total.scale))) &&
        !__builtin_add_overflow(total.units, aligned.units, &total.units)) {
        term = total;
    } else {
        struct fraction earlier;
        fraction_set(&earlier, sum->decimal, 0, sum->scale);
        add_excess(sum, &earlier, arena);
    }
    sum->decimal = term.units;
    sum->scale = (uint16_t)term.scale;
}

static bool shift_up(int128 *units, int bits)
{
    int128 shifted = (int128)((uint128)*units << (bits & 127));
    bool fits = bits < 126 && shifted >> bits == *units;
    *units = fits ? shifted : *units;
    return fits;
}

static void add_binary(struct sum *sum, int128 units, int exponent, struct arena *arena)
{
    int128 total = sum->binary, aligned = units;
    int finest = MIN(exponent, sum->exponent);
    if (!units)
        return;
    if (total && shift_up(&total, sum->exponent - finest) &&
        shift_up(&aligned, exponent - finest) && !__builtin_add_overflow(total, aligned, &total)) {
        units = total;
        exponent = finest;
    } else if (sum->binary) {
        struct fraction earlier;
        fraction_set(&earlier, sum->binary, sum->exponent, 0);
        add_excess(sum, &earlier, arena);
    }
    sum->binary = units;
    sum->exponent = (int16_t)exponent;
}

void sum_add_any_double(struct sum *sum, double real, struct arena *arena)
{
    int exponent;
    sum->seen |= SUM_DOUBLE;
    if (isinf(real)) {
        sum->seen |= real > 0 ? SUM_PLUS_INFINITY : SUM_MINUS_INFINITY;
    } else {
        int64_t units = split_double(real, &exponent);
        add_binary(sum, units, exponent, arena);
    }
}

static void fraction_of(struct fraction *out, struct value number)
{
    struct exact exact;
    int exponent = 0;
    if (!exact_of(number, &exact))
        exact = (struct exact){isfinite(number.real) ? split_double(number.real, &exponent) : 0, 0};
    fraction_set(out, exact.units, exponent, exact.scale);
}

/* An infinity shows in the sums of the factors. */
void sum_add_double_product(struct sum *sum, double a, double b, struct arena *arena)
{
    if (!isfinite(a) || !isfinite(b))
        return;
    int first, second;
    int128 units = (int128)split_double(a, &first) * split_double(b, &second);
    sum->seen |= SUM_DOUBLE;
    add_binary(sum, units, first + second, arena);
}

void sum_add_product(struct sum *sum, struct value a, struct value b, struct arena *arena)
{
    if (a.type == VALUE_DOUBLE && b.type == VALUE_DOUBLE) {
        sum_add_double_product(sum, a.real, b.real, arena);
        return;
    }
    struct fraction x, y, product;
    fraction_of(&x, a);
    fraction_of(&y, b);
    fraction_multiply(&product, &x, &y);
    add_excess(sum, &product, arena);
}

void sum_add_wide(struct sum *sum, uint128 low, int128 high, uint32_t scale, uint32_t places,
                  struct arena *arena)
{
    if (high == (int128)low >> 127 && scale - places <= LIMIT_DIGITS) {
        add_decimal(sum, (struct exact){(int128)low / power_of_ten(scale - places), places}, arena);
        return;
    }
    struct fraction term, part;
    fraction_set(&term, high + (int128)(low >> 127), 128, scale);
    fraction_set(&part, (int128)low, 0, scale);
    fraction_add(&term, &part);
    for (; term.tens > places; term.tens--)
        bigint_divide(&term.numerator, 10);
    add_excess(sum, &term, arena);
}

static char *put_int128(char *to, int128 number)
{
    uint128 folded = (uint128)number << 1 ^ (uint128)(number >> 127);
    return varint_put(varint_put(to, (uint64_t)folded), (uint64_t)(folded >> 64));
}

static inline int128 take_int128(const char **from)
{
    uint128 folded = varint_take(from);
    folded |= (uint128)varint_take(from) << 64;
    return (int128)(folded >> 1 ^ -(folded & 1));
}

static size_t fraction_bytes(unsigned limbs)
{
    return offsetof(struct fraction, numerator.limbs) + limbs * sizeof(uint64_t);
}

void sum_encode(const struct sum *sum, struct buffer *out)
{
    char *to = buffer_reserve(out, 2 + 7 * (size_t)VARINT_MAX_BYTES);
    if (!to)
        return;
    *to++ = (char)(sum->seen | (sum->excess ? SUM_EXCESS : 0));
    *to++ = (char)sum->scale;
    to = put_int128(to, sum->decimal);
    if (sum->seen & SUM_DOUBLE)
        to = put_int128(put_int128(to, sum->binary), sum->exponent);
    buffer_commit(out, to);
    if (sum->excess) {
        buffer_append_varint(out, sum->excess->numerator.size);
        buffer_append(out, sum->excess, fraction_bytes(sum->excess->numerator.size));
    }
}

void sum_merge_encoded(struct sum *sum, const char **from, struct arena *arena)
{
    uint8_t seen = (uint8_t) * (*from)++, scale = (uint8_t) * (*from)++;
    sum->seen |= seen & ~SUM_EXCESS;
    int128 term = take_int128(from), total;
    if (LIKELY(scale == sum->scale && !__builtin_add_overflow(sum->decimal, term, &total)))
        sum->decimal = total;
    else
        add_decimal(sum, (struct exact){term, scale}, arena);
    if (seen & SUM_DOUBLE) {
        int128 units = take_int128(from);
        add_binary(sum, units, (int)take_int128(from), arena);
    }
    if (seen & SUM_EXCESS) {
        struct fraction excess;
        size_t size = fraction_bytes((unsigned)varint_take(from));
        memcpy(&excess, *from, size);
        *from += size;
        add_excess(sum, &excess, arena);
    }
}

static void whole_sum(const struct sum *sum, struct fraction *out)
{
    struct fraction term;
    fraction_set(out, sum->decimal, 0, sum->scale);
    fraction_set(&term, sum->binary, sum->exponent, 0);
    fraction_add(out, &term);
    if (sum->excess) {
        term = *sum->excess;
        fraction_add(out, &term);
    }
}

static double divided(const struct sum *sum, uint64_t divisor)
{
    if (sum->seen & ~SUM_DOUBLE)
        return (sum->seen & SUM_PLUS_INFINITY ? INFINITY : 0) -
               (sum->seen & SUM_MINUS_INFINITY ? INFINITY : 0);
    if (!sum->seen && !sum->excess && sum->scale <= DECIMAL_MAX_SCALE)
        return exact_ratio(sum->decimal, (int128)divisor * POWERS_OF_TEN[sum->scale]);
    /* Far from the ends of a double's range, a power of two changes no rounding. */
    if (!sum->decimal && !sum->excess && abs(sum->exponent) < 800)
        return ldexp(exact_ratio(sum->binary, divisor), sum->exponent);
    struct fraction whole;
    whole_sum(sum, &whole);
    return fraction_divide(&whole, divisor);
}

bool sum_total(const struct sum *sum, struct arena *arena, struct value *out)
{
    *out = value_missing();
    if (!sum->count)
        return true;
    if (sum->seen) {
        *out = value_double(divided(sum, 1));
        return isfinite(out->real) || sum->seen != SUM_DOUBLE;
    }
    if (!sum->excess && sum->decimal == (int64_t)sum->decimal && sum->scale <= DECIMAL_MAX_SCALE) {
        *out = value_decimal((int64_t)sum->decimal, sum->scale);
        return true;
    }
    struct exact total = {sum->decimal, sum->scale};
    if (sum->excess) {
        struct fraction whole;
        whole_sum(sum, &whole);
        total.scale = whole.tens;
        if (!bigint_to_int128(&whole.numerator, &total.units))
            return false;
    }
    if (!exact_fits(total))
        return false;
    *out = exact_value(total, arena);
    return true;
}

struct value sum_mean(const struct sum *sum)
{
    return sum->count ? value_double(divided(sum, sum->count)) : value_missing();
}

/* n * sum(xy) - sum(x) * sum(y), with nothing lost to cancellation. */
static void spread_of(const struct sum *x, const struct sum *y, const struct sum *products,
                      struct fraction *out)
{
    struct fraction first, second, both;
    whole_sum(x, &first);
    whole_sum(y, &second);
    fraction_multiply(&both, &first, &second);
    both.numerator.negative ^= both.numerator.size > 0;
    whole_sum(products, out);
    bigint_scale(&out->numerator, x->count);
    fraction_add(out, &both);
}

/* The square root of fraction / divisor, which may itself be out of a double's range. */
static long double root_of(struct fraction *fraction, int128 divisor)
{
    int excess_bits =
        (int)fraction->numerator.size * 64 - (int)fraction->twos - (int)fraction->tens * 3;
    int half = excess_bits / 2;
    bigint_shift_left(&fraction->numerator, (unsigned)MAX(-half, 0) * 2);
    fraction->twos += (unsigned)MAX(half, 0) * 2;
    return ldexpl(sqrt(fraction_divide(fraction, divisor)), half);
}

/* False unless 128 bits hold all that it takes. */
static bool small_variance(const struct sum *sum, const struct sum *squares, double *out)
{
    struct exact total = {sum->decimal, sum->scale}, spread = {squares->decimal, squares->scale};
    int128 divisor;
    if (sum->seen || squares->seen || sum->excess || squares->excess ||
        MAX(2 * total.scale, spread.scale) > DECIMAL_MAX_SCALE ||
        !exact_apply(OP_MULTIPLY, total, total, &total) ||
        !exact_multiply(spread.units, sum->count, &spread.units) ||
        !exact_apply(OP_SUBTRACT, spread, total, &spread) ||
        !exact_multiply((int128)sum->count * (sum->count - 1), POWERS_OF_TEN[spread.scale],
                        &divisor))
        return false;
    *out = exact_ratio(spread.units, divisor);
    return true;
}

struct value sum_variance(const struct sum *sum, const struct sum *squares, bool as_root)
{
    double variance;
    if (sum->count < 2 || sum->seen & ~SUM_DOUBLE)
        return sum->count < 2 ? value_missing() : value_double(NAN);
    if (small_variance(sum, squares, &variance))
        return value_double(as_root ? sqrt(variance) : variance);
    struct fraction spread;
    int128 divisor = (int128)sum->count * (sum->count - 1);
    spread_of(sum, sum, squares, &spread);
    return value_double(as_root ? (double)root_of(&spread, divisor)
                                : fraction_divide(&spread, divisor));
}

struct value sum_correlation(const struct sum *x, const struct sum *y, const struct sum *xx,
                             const struct sum *yy, const struct sum *xy)
{
    struct fraction own[2], shared, above, below;
    if ((x->seen | y->seen) & ~SUM_DOUBLE)
        return value_double(NAN);
    spread_of(x, x, xx, &own[0]);
    spread_of(y, y, yy, &own[1]);
    spread_of(x, y, xy, &shared);
    if (!own[0].numerator.size || !own[1].numerator.size)
        return value_missing();
    double sign = shared.numerator.negative ? -1 : 1;
    shared.numerator.negative = false;
    unsigned longest =
        MAX(MAX(own[0].numerator.size, own[1].numerator.size), shared.numerator.size);
    unsigned finest = MAX(MAX(own[0].twos, own[1].twos), shared.twos) / 64;
    if (longest + finest > BIGINT_LIMBS / 2 - 12) {
        long double root = root_of(&shared, 1);
        return value_double(
            sign * MIN((double)(root / root_of(&own[0], 1) * root / root_of(&own[1], 1)), 1));
    }
    fraction_multiply(&above, &shared, &shared);
    fraction_multiply(&below, &own[0], &own[1]);
    fraction_widen(&above, &below);
    fraction_widen(&below, &above);
    return value_double(sign * sqrt(bigint_ratio(&above.numerator, &below.numerator)));
}
