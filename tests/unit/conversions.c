/* Between decimals, doubles, days and text, against libc and against exact arithmetic. */
#include "engine/base/bigint.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef ROUNDS
#define ROUNDS 40000
#endif

static double printed_with(double real, int digits, char text[40])
{
    snprintf(text, 40, "%.*e", digits - 1, real);
    return strtod(text, NULL);
}

static void check_shortest(double real)
{
    char ours[VALUE_FORMAT_BYTES], theirs[40];
    *double_format(ours, real) = '\0';
    assert_true(strtod(ours, NULL) == real);
    struct short_double shortest = double_shorten(real);
    int count = snprintf(ours, sizeof ours, "%llu", (unsigned long long)shortest.digits);
    assert_true(count == 1 || printed_with(real, count - 1, theirs) != real);
    /* At a power of two, the nearest decimal may lie in the narrow gap below and not read back. */
    if (printed_with(real, count, theirs) != real) {
        assert_true(frexp(real, &(int){0}) == 0.5);
        return;
    }
    assert_int_equal(ours[0], theirs[0]);
    assert_memory_equal(ours + 1, theirs + 2, (size_t)count - 1);
}

static void doubles_print_with_the_fewest_and_nearest_digits(void **state)
{
    uint64_t seed = 1;
    for (int twos = -1074; twos <= 1023; twos++) {
        check_shortest(ldexp(1, twos));
        check_shortest(nextafter(ldexp(1, twos), INFINITY));
        check_shortest(nextafter(ldexp(1, MAX(twos, -1073)), 0));
    }
    for (int round = 0; round < ROUNDS; round++) {
        char text[40];
        double mantissa = (double)(1 + random_below(&seed, (uint64_t)1 << (1 + round % 53)));
        int twos =
            round % 2 ? (int)random_below(&seed, 2044) - 1074 : (int)random_below(&seed, 100) - 70;
        check_shortest(ldexp(mantissa, twos));
        check_shortest(printed_with(ldexp(mantissa, twos), 1 + round % 16, text));
    }
}

static void check_reading(const char *text)
{
    SCOPED_ARENA arena = {0};
    struct value number;
    struct exact exact;
    double expected = strtod(text, NULL);
    bool overflows = isinf(expected) && strchr(text, 'e');
    for (unsigned dialect = 0; dialect <= DIALECT_POINT; dialect++) {
        enum reading reading = number_read(text_of(text), dialect, &arena, &number);
        if (!dialect && reading == READ_OPEN_MARK)
            continue;
        assert_int_equal(reading, overflows ? READ_OTHER : READ_OK);
        if (!overflows && number_to_double(number) != expected)
            fail_msg("%s reads as %.17g", text, number_to_double(number));
        if (!overflows && exact_of(number, &exact))
            assert_true(exact_to_double(exact) == expected);
    }
}

static char *random_digits(char *to, size_t count, uint64_t *seed)
{
    for (size_t zeros = random_below(seed, 4) ? 0 : random_below(seed, count); count; count--)
        *to++ = (char)('0' + (zeros && zeros-- ? 0 : random_below(seed, 10)));
    *to = '\0';
    return to;
}

static void text_reads_as_the_nearest_double(void **state)
{
    uint64_t seed = 2;
    char text[1300];
    for (int round = 0; round < 3 * ROUNDS; round++) {
        char *to = stpcpy(text, round % 7 ? "" : "-");
        to = random_digits(to, 1 + random_below(&seed, round % 2 ? 3 : 24), &seed);
        if (round % 5)
            to = random_digits(stpcpy(to, "."), 1 + random_below(&seed, 24), &seed);
        if (round % 3)
            snprintf(to, 16, "e%d", (int)random_below(&seed, 700) - 360);
        check_reading(text);
    }
    /* Halfway between two doubles, and near it. */
    for (int round = 0; round < ROUNDS / 10; round++) {
        long double odd =
            (long double)(random_below(&seed, (uint64_t)1 << 53) | (uint64_t)1 << 53 | 1);
        int twos =
            round % 2 ? (int)random_below(&seed, 2090) - 1125 : (int)random_below(&seed, 16) - 5;
        snprintf(text, sizeof text, "%.*Le", round % 3 ? 16 + round % 7 : 1000, ldexpl(odd, twos));
        check_reading(text);
        strchr(text, 'e')[-1] = '1';
        check_reading(text);
    }
    check_reading("1e99999999999999999999999");
    check_reading("1e-99999999999999999999999");
    check_reading("1.7976931348623158e308");
    check_reading("2.4703282292062328e-324");
}

static int128 random_wide(uint64_t *seed)
{
    uint128 bits = (uint128)random_below(seed, UINT64_MAX) << 64 | random_below(seed, UINT64_MAX);
    int cleared = (int)random_below(seed, 2) * (int)random_below(seed, 127);
    return (int128)(bits >> cleared << cleared) >> random_below(seed, 127);
}

/* One bit at a time, to 63 bits and one for any remainder. */
static double ratio_by_subtraction(int128 dividend, int128 divisor)
{
    uint128 b = magnitude_of(divisor), quotient = magnitude_of(dividend) / b,
            rest = magnitude_of(dividend) % b;
    int twos = 0;
    for (; rest && quotient >> 62 == 0; twos--) {
        quotient = quotient * 2 + (rest >= b - rest);
        rest = rest >= b - rest ? rest - (b - rest) : rest * 2;
    }
    return ldexp((double)(quotient | (rest != 0)), twos) *
           ((dividend < 0) != (divisor < 0) ? -1 : 1);
}

static void ratios_are_correctly_rounded(void **state)
{
    uint64_t seed = 3;
    for (int round = 0; round < 3 * ROUNDS; round++) {
        int128 a = random_wide(&seed), b = random_wide(&seed);
        if (round % 3 == 0) {
            /* A quotient that is halfway between two doubles, or next to that. */
            b >>= 56;
            a = b * (int128)(random_below(&seed, (uint64_t)1 << 53) | (uint64_t)1 << 53 | 1) +
                (int)random_below(&seed, 3) - 1;
        }
        if (!b)
            continue;
        double expected = ratio_by_subtraction(a, b);
        assert_true(exact_ratio(a, b) == expected);
        struct bigint numerator, denominator;
        bigint_set(&numerator, a);
        bigint_set(&denominator, b);
        numerator.negative ^= denominator.negative;
        bigint_scale_by_ten(&numerator, (unsigned)round % 100);
        bigint_scale_by_ten(&denominator, (unsigned)round % 100);
        assert_true(bigint_ratio(&numerator, &denominator) == expected);
    }
}

static void decimals_print_as_they_were_written(void **state)
{
    uint64_t seed = 4;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_ARENA arena = {0};
        char text[48], *to = stpcpy(text, round % 2 ? "-" : "");
        size_t whole = random_below(&seed, 39), scale = random_below(&seed, 39 - whole);
        if (!whole && !scale)
            continue;
        *to++ = whole ? '7' : '0';
        to = random_digits(to, whole ? whole - 1 : 0, &seed);
        if (scale)
            random_digits(stpcpy(to, "."), scale, &seed)[-1] = '3';
        struct value number;
        struct exact exact;
        struct value_room room;
        assert_int_equal(number_read(text_of(text), DIALECT_POINT, &arena, &number), READ_OK);
        assert_true(exact_of(number, &exact));
        assert_true(text_is(value_text(exact_value(exact, &arena), &room), text));
    }
    const char *too_long = "100000000000000000000000000000000000000";
    assert_false(exact_of(value_of_bytes(VALUE_WIDE, text_of(too_long), 0), &(struct exact){0}));
}

static void every_day_has_the_date_that_libc_gives(void **state)
{
    for (int64_t day = -719528; day<2932897; day += day> 0 && day < DAYS_PER_ERA ? 1 : 37) {
        struct tm fields;
        gmtime_r(&(time_t){day * SECONDS_PER_DAY}, &fields);
        struct civil_date date = date_of_day(day);
        assert_true(date.year == fields.tm_year + 1900 && date.month == fields.tm_mon + 1 &&
                    date.day == fields.tm_mday);
        assert_int_equal(day_of_date(date), day);
        int64_t noon = day * SECONDS_PER_DAY + 43261;
        assert_int_equal(time_truncate(noon, UNIT_HOUR), noon - 61);
        assert_int_equal(time_truncate(noon, UNIT_WEEK),
                         (day - (fields.tm_wday + 6) % 7) * SECONDS_PER_DAY);
        assert_int_equal(time_truncate(noon, UNIT_YEAR), (day - fields.tm_yday) * SECONDS_PER_DAY);
        fields.tm_mday = 1;
        assert_int_equal(time_truncate(noon, UNIT_MONTH), timegm(&fields));
        fields.tm_mon -= fields.tm_mon % 3;
        assert_int_equal(time_truncate(noon, UNIT_QUARTER), timegm(&fields));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_print_with_the_fewest_and_nearest_digits),
        cmocka_unit_test(text_reads_as_the_nearest_double),
        cmocka_unit_test(ratios_are_correctly_rounded),
        cmocka_unit_test(decimals_print_as_they_were_written),
        cmocka_unit_test(every_day_has_the_date_that_libc_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
