/* The fast ways to read, print and order values, against the plain ones. */
#include "engine/base/utf8.h"
#include "engine/values/number.h"
#include "engine/values/order.h"
#include "engine/values/timestamp.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistr.h>

static struct value random_text(const char *alphabet, unsigned dialect, struct arena *arena,
                                uint64_t *seed)
{
    char bytes[12];
    size_t size = 1 + random_below(seed, 10);
    for (size_t at = 0; at < size; at++)
        bytes[at] = alphabet[random_below(seed, strlen(alphabet))];
    return value_copy(value_of_bytes(VALUE_TEXT, (struct text){bytes, size}, dialect), arena);
}

static void short_numbers_read_as_any_number_does(void **state)
{
    uint64_t seed = 1;
    unsigned taken = 0;
    for (int round = 0; round < 20000; round++) {
        SCOPED_ARENA arena = {0};
        struct value texts[19], read[19], expected;
        unsigned dialect = (unsigned)random_below(&seed, 3);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            texts[i] = random_text(round % 2 ? "01234567890123456789.,-e " : "0123456789.", dialect,
                                   &arena, &seed);
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            if (!number_read_short(texts[i], &read[i]))
                continue;
            assert_int_equal(number_read(value_bytes(texts[i]), dialect, &arena, &expected),
                             READ_OK);
            assert_int_equal(read[i].units, expected.units);
            assert_int_equal(read[i].tag, expected.tag);
            taken++;
        }
    }
    assert_true(taken > 50000);
}

static double random_double(uint64_t *seed)
{
    return ldexp((double)random_below(seed, (uint64_t)1 << 53) - 0x1p52,
                 (int)random_below(seed, 2000) - 1100);
}

static void doubles_print_with_an_exponent_only_when_far_from_one(void **state)
{
    static const char *const texts[] = {
        "0.1",  "-1500", "0.0000012345678901234567", "1.5e-7", "100000000000000000000",
        "1e21", "5e-324"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char text[VALUE_FORMAT_BYTES];
        *double_format(text, strtod(texts[i], NULL)) = '\0';
        assert_string_equal(text, texts[i]);
    }
}

static void times_print_and_read_as_libc_has_them(void **state)
{
    uint64_t seed = 3;
    for (int round = 0; round < 50000; round++) {
        char ours[VALUE_FORMAT_BYTES + SLACK_BYTES] = {0}, theirs[40];
        time_t seconds = (time_t)random_below(&seed, 280000000000) - 30000000000;
        struct value read;
        strftime(theirs, sizeof theirs, "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
        time_format(ours, value_time(seconds, 0));
        assert_string_equal(ours, theirs);
        assert_int_equal(time_read(text_of(ours), 0, &read), READ_OK);
        assert_int_equal(read.seconds, seconds);
    }
}

static struct value random_value(struct arena *arena, uint64_t *seed)
{
    int64_t small = (int64_t)random_below(seed, 2001) - 1000;
    switch (random_below(seed, 8)) {
    case 0:
        return value_decimal(small, (uint32_t)random_below(seed, 4));
    case 1:
        return value_decimal(small * 9007199254740993, (uint32_t)random_below(seed, 19));
    case 2:
        return value_double((double)small / 8);
    case 3:
        return value_double(random_double(seed));
    case 4:
        return value_time(small, (uint32_t)random_below(seed, 2));
    case 5:
        return value_clock(small);
    case 6:
        return random_text("aaaaaaaaaaaaaaaaaaab\x01\x02\xff", 0, arena, seed);
    default:
        return random_text("ab\x01", 0, arena, seed);
    }
}

static void keys_order_as_values_do(void **state)
{
    uint64_t seed = 4;
    for (int round = 0; round < 100000; round++) {
        SCOPED_ARENA arena = {0};
        SCOPED_BUFFER left = {0}, right = {0};
        struct value a = random_value(&arena, &seed), b = random_value(&arena, &seed);
        order_key_append(&left, a, round % 2);
        order_key_append(&right, b, round % 2);
        assert_int_equal(COMPARE(text_compare(buffer_text(&left), buffer_text(&right)), 0),
                         COMPARE(round % 2 ? order_compare(b, a) : order_compare(a, b), 0));
    }
}

static void utf8_is_checked_as_the_library_does(void **state)
{
    static const char *const parts[] = {"a",
                                        "plain ascii text",
                                        "é",
                                        "\xe0\xa0\x80",
                                        "\xed\x9f\xbf",
                                        "\xf0\x90\x80\x80",
                                        "\xf4\x8f\xbf\xbf"};
    uint64_t seed = 5;
    for (int round = 0; round < 300000; round++) {
        char text[160], *end = text;
        while (end < text + 100)
            end = stpcpy(end, parts[random_below(&seed, COUNT_OF(parts))]);
        text[random_below(&seed, sizeof text)] = (char)(0x70 + random_below(&seed, 0x90));
        const char *bad = (const char *)u8_check((const uint8_t *)text, (size_t)(end - text));
        assert_int_equal(utf8_valid_prefix(text_between(text, end)), (bad ? bad : end) - text);
    }
}

static void decimals_print_as_libc_has_them(void **state)
{
    uint64_t seed = 6;
    for (int round = 0; round < 100000; round++) {
        char ours[VALUE_FORMAT_BYTES + 1], theirs[40];
        uint64_t bound = (uint64_t)POWERS_OF_TEN[random_below(&seed, 19)];
        long long units = (long long)random_below(&seed, 2 * bound) - (long long)bound;
        *decimal_format(ours, units, round % 2 ? 2 : 0) = '\0';
        snprintf(theirs, sizeof theirs, round % 2 ? "%s%lld.%02lld" : "%s%lld",
                 units < 0 ? "-" : "", llabs(units) / (round % 2 ? 100 : 1), llabs(units) % 100);
        assert_string_equal(ours, theirs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_numbers_read_as_any_number_does),
        cmocka_unit_test(doubles_print_with_an_exponent_only_when_far_from_one),
        cmocka_unit_test(times_print_and_read_as_libc_has_them),
        cmocka_unit_test(keys_order_as_values_do),
        cmocka_unit_test(utf8_is_checked_as_the_library_does),
        cmocka_unit_test(decimals_print_as_libc_has_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
