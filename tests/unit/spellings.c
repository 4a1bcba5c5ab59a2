/* Which texts are numbers, times and clock readings, and which only come near. */
#include "engine/values/dialect.h"
#include "engine/values/narrow.h"
#include "engine/values/time_format.h"
#include "engine/values/timestamp.h"
#include "tests/unit/unit.h"

static struct arena arena;

static struct text with_slack(const char *string)
{
    return (struct text){arena_copy(&arena, text_of(string)), strlen(string)};
}

/* NULL expects that the text was not read. */
static void check(const char *text, bool is_read, const struct value *value, const char *expected)
{
    struct value_room room;
    const char *printed = is_read ? arena_copy(&arena, value_text(*value, &room)) : "nothing";
    if (strcmp(printed, expected ? expected : "nothing") != 0)
        fail_msg("%s reads as %s", text, printed);
}

static void check_measure(const char *text, unsigned dialect, const char *expected)
{
    struct value value;
    check(text, measure_read(with_slack(text), dialect, &arena, &value) == READ_OK, &value,
          expected);
}

static enum reading reading_of(const char *text, unsigned dialect)
{
    return measure_read(with_slack(text), dialect, &arena, &(struct value){0});
}

static void amounts_are_numbers(void **state)
{
    static const char *const cases[][2] = {{"$1,200.50", "1200.50"},
                                           {"-$5", "-5"},
                                           {"$-5", "-5"},
                                           {"($45.25)", "-45.25"},
                                           {"$ (45.25)", "-45.25"},
                                           {"(45)", "-45"},
                                           {"45.25-", "-45.25"},
                                           {"1,200-", "-1200"},
                                           {"85%", "85"},
                                           {"-12.5 %", "-12.5"},
                                           {"(5.0%)", "-5.0"},
                                           {"£.50", "0.50"},
                                           {"₹1,00,000", "100000"},
                                           {"5\u202f€", "5"},
                                           {"\u22127", "-7"},
                                           {"inf", "Infinity"},
                                           {"-Infinity", "-Infinity"},
                                           {"+INF", "Infinity"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_measure(cases[i][0], DIALECT_POINT, cases[i][1]);
    check_measure("1.012,50 €", DIALECT_COMMA, "1012.50");
    check_measure("12,50-\u00a0€", 0, "-12.50");
    assert_int_equal(reading_of("$1,200", 0), READ_OPEN_MARK);
    assert_int_equal(reading_of("12,50 €", DIALECT_POINT), READ_WRONG_MARK);
    assert_int_equal(reading_of("12", DIALECT_PLAIN), READ_OTHER);
    assert_int_equal(number_currency(text_of(" ($5) ")), '$');
    assert_int_equal(number_currency(text_of("12,50 €")), 0x20ac);
    assert_int_equal(number_currency(text_of("-£5")), 0xa3);
    assert_int_equal(number_currency(text_of("5%")) | number_currency(text_of("-5.1")), 0);
}

static void times_and_clocks_are_read(void **state)
{
    static const char *const cases[][2] = {
        {"31/Jan/2026:23:30:00 -0500", "2026-02-01T04:30:00Z"},
        {"Sun Jan 04 10:00:00 2026", "2026-01-04T10:00:00Z"},
        {"Sun Jan  4 10:00:00.25 UTC 2026", "2026-01-04T10:00:00.25Z"},
        {"Sun Jan 4 10:00:00 2026 +0100", "2026-01-04T09:00:00Z"},
        {"Sun Jan 04 10:00:00 -0100 2026", "2026-01-04T11:00:00Z"},
        {"Wed, 07 Jan 2026 10:00:00 GMT", "2026-01-07T10:00:00Z"},
        {"Wed, 7 Jan 2026 10:00 -0500 (EST)", "2026-01-07T15:00:00Z"},
        {"Wed, 07 Jan 2026 10:00:00 EST", "2026-01-07T15:00:00Z"},
        {"07 Jul 2026 10:00:00 PDT", "2026-07-07T17:00:00Z"},
        {"Monday, January 5, 2026", "2026-01-05"},
        {"2026-01", "2026-01-01"},
        {"9:58", "0:09:58"},
        {"1:23.45", "0:01:23.45"},
        {"4:16 PM", "16:16:00"},
        {"12:05am", "0:05:00"},
        {"26:03:10", "26:03:10"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_measure(cases[i][0], 0, cases[i][1]);
    struct value clock;
    assert_true(clock_read(text_of("9:58"), &clock) && clock.dialect == CLOCK_MAY_BE_HOURS);
    assert_true(clock_read(text_of("9:58 AM"), &clock) && !clock.dialect);
}

static void near_misses_stay_text(void **state)
{
    static const char *const texts[] = {"2026-13",
                                        "2026-00",
                                        "2026-1",
                                        "4711-02",
                                        "1-",
                                        "12345-",
                                        "(555) 123",
                                        "(555) 123-4567",
                                        "(030)",
                                        "(-5)",
                                        "-5.5-",
                                        "(5",
                                        "()",
                                        "$",
                                        "$ ",
                                        "%",
                                        "%5",
                                        "5%%",
                                        "$5%",
                                        "$5€",
                                        "$1e3",
                                        "--5",
                                        "$inf",
                                        "(inf)",
                                        "Info",
                                        "Infinity War",
                                        "v-1218a6",
                                        "1-URGENT",
                                        "3e8f",
                                        "10.0.0.1",
                                        "192.168.100.200",
                                        "25-989-741-2988",
                                        "16:9",
                                        "1:60",
                                        "1:02:60",
                                        "13:00 PM",
                                        "9:58.",
                                        "2019:05",
                                        "00:11:22:33",
                                        "Sunday",
                                        "Sun Jan",
                                        "Mayor 5 2026",
                                        "Feb 30 10:00:00",
                                        "Sun Jan 04 10:00:00 CST 2026",
                                        "2026-01-05 10:00 EST",
                                        "07 Jan 2026 10:00 IST",
                                        "2026-01-05:10:00",
                                        "Jan 4 10:00:00 +0100 2026 +0100",
                                        "true"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (unsigned dialect = 0; dialect <= DIALECT_POINT; dialect++)
            if (reading_of(texts[i], dialect) != READ_OTHER)
                fail_msg("%s is not just text", texts[i]);
    static const char *const markers[] = {"",     " ",     "na", "N/A", "#N/A",
                                          "NULL", " NaN ", "-",  "\\N"};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        assert_int_equal(reading_of(markers[i], 0), READ_MARKER);
    static const char *const words[] = {"id0001", "Anna", "/index", "élan", "http://a", "a@b.c"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_false(text_may_be_measure(with_slack(words[i])));
}

static void shortcuts_refuse_nothing_that_can_be_read(void **state)
{
    static const char *const parts[] = {
        "1",  "05",   "12",    "123",  "2026",   "2026-01", "-",    "+",   ".",
        ",",  ":",    "/",     " ",    "\u00a0", "(",       ")",    "$",   "€",
        "£",  "%",    "e",     "'",    "\u2212", "Jan",     "Sat ", "inf", "NA",
        "PM", "TRUE", "false", ".100", "/01/",   "9:58"};
    uint64_t seed = 1;
    unsigned read = 0;
    for (int round = 0; round < 400000; round++) {
        char bytes[64 + SLACK_BYTES] = {0}, *end = bytes;
        for (uint64_t count = 1 + random_below(&seed, 6); count; count--)
            end = stpcpy(end, parts[random_below(&seed, COUNT_OF(parts))]);
        struct text text = text_between(bytes, end);
        *end = 'n';
        unsigned dialect = (unsigned)round % 3;
        struct value value, expected;
        struct value_room rooms[2];
        enum reading reading = text_read(text, dialect, &arena, &expected);
        if (reading == READ_OTHER && clock_read(text, &expected))
            reading = READ_OK;
        assert_int_equal(measure_read(text, dialect, &arena, &value), reading);
        if (reading == READ_OK)
            assert_true(text_equal(value_text(value, &rooms[0]), value_text(expected, &rooms[1])));
        if (text_read_truth(text, &(bool){0}))
            assert_true(text_may_be_measure(text));
        read += reading == READ_OK;
    }
    assert_true(read > 20000);
}

static void narrowing_loses_nothing(void **state)
{
    static const char *const cases[][2] = {{"$5"},
                                           {"5 €"},
                                           {"85%"},
                                           {"(5.5%)"},
                                           {"2026-01"},
                                           {"9:58"},
                                           {"(1)"},
                                           {"000123456789"},
                                           {"(45.25)", "-45.25"},
                                           {"45.25-", "-45.25"},
                                           {"-inf"},
                                           {"false", "false"},
                                           {"123456789012", "123456789012"},
                                           {"Sun Jan 04 10:00:00 2026", "2026-01-04T10:00:00Z"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value value = value_narrow(
            value_of_bytes(VALUE_TEXT, with_slack(cases[i][0]), DIALECT_POINT), &arena);
        check(cases[i][0], value.type != VALUE_TEXT, &value, cases[i][1]);
    }
}

static unsigned dialect_of(const char *first, const char *second)
{
    struct dialect_votes votes = {0};
    struct value values[] = {value_of_bytes(VALUE_TEXT, with_slack(first), 0),
                             value_of_bytes(VALUE_TEXT, with_slack(second), 0)};
    uint8_t dialect;
    dialect_vote(&votes, values, COUNT_OF(values), &arena);
    dialect_settle(&votes, 1, 0, 0, &dialect);
    return dialect;
}

static void every_spelling_votes(void **state)
{
    assert_int_equal(dialect_of("12,50 €", "NA"), DIALECT_MEASURES | DIALECT_COMMA);
    assert_int_equal(dialect_of("(45.25)", "inf"), DIALECT_MEASURES | DIALECT_POINT);
    assert_int_equal(dialect_of("2026-01", "Jan 30 23:59:01"), DIALECT_MEASURES);
    assert_int_equal(dialect_of("9:58", "85%"), DIALECT_MEASURES);
    assert_int_equal(dialect_of("", "NA"), DIALECT_MEASURES);
    assert_int_equal(dialect_of("Info", "NA"), DIALECT_WORDS);
}

static void a_year_may_be_given(void **state)
{
    struct value time;
    struct text leap_day = text_of("Feb 29 08:00:00"), padded = text_of("Feb  1 00:00:02");
    assert_int_equal(time_read(padded, 0, &time), READ_NO_YEAR);
    assert_non_null(strstr(reading_advice(READ_NO_YEAR), "read:year="));
    assert_int_equal(time_yearless_month(leap_day), 2);
    assert_int_equal(time_yearless_month(text_of("Feb 1 2026")), 0);
    check("same year", time_read_yearless(padded, 2025, 2, &time, &(bool){0}), &time,
          "2025-02-01T00:00:02Z");
    check("next year", time_read_yearless(leap_day, 2023, 12, &time, &(bool){0}), &time,
          "2024-02-29T08:00:00Z");
    assert_false(time_read_yearless(leap_day, 2023, 0, &time, &(bool){0}));
    check("format",
          time_read_formatted(text_of("29.02."), "%d.%m.", 2024, &arena, &time) == READ_OK, &time,
          "2024-02-29T00:00:00Z");
    assert_int_equal(time_read_formatted(text_of("366"), "%j", 2023, &arena, &time), READ_OTHER);
    assert_non_null(strstr(time_format_check("%b %d %%Y", false), "year="));
    assert_null(time_format_check("%b %d", true));
    assert_non_null(strstr(time_format_check("%F %H:%M %p", false), "%I"));
    assert_null(time_format_check("%D %I:%M %p", false));
}

static void periods_and_counts_are_times(void **state)
{
    static const struct {
        const char *text, *start;
        enum time_unit unit;
    } periods[] = {{"2026", "2026-01-01", UNIT_YEAR},
                   {"2026-02", "2026-02-01", UNIT_MONTH},
                   {"2026-02-05", "2026-02-05", UNIT_DAY},
                   {"2026-02-05T10", "2026-02-05T10:00:00Z", UNIT_HOUR},
                   {.text = "202"},
                   {.text = "20260"},
                   {.text = "2026-13"},
                   {.text = "2026-02-30"},
                   {.text = "2026-02-05T24"},
                   {.text = "2026-02-05T10:00"}};
    struct value time, number;
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        enum time_unit unit;
        check(periods[i].text, time_read_period(text_of(periods[i].text), &time, &unit), &time,
              periods[i].start);
        assert_true(!periods[i].start || unit == periods[i].unit);
    }
    check("20260105", time_read_needed(text_of("20260105"), 0, &time) == READ_OK, &time,
          "2026-01-05");
    assert_int_equal(time_read_needed(text_of("20261305"), 0, &time), READ_OTHER);
    assert_int_equal(time_read(text_of("20260105"), 0, &time), READ_OTHER);

    static const char *const counts[][3] = {
        {"-1.5", "s", "1969-12-31T23:59:58.5Z"},
        {"1.5e3", "ms", "1970-01-01T00:00:01.5Z"},
        {"1767607200123456", "us", "2026-01-05T10:00:00.123456Z"},
        {"17676072001234567891", "ns", "2530-02-18T04:00:01.234567891Z"},
        {"1767607200123", "s"},
        {"inf", "ns"},
        {"46027.4166666667", "excel", "2026-01-05T10:00:00Z"},
        {"59", "excel", "1900-02-28T00:00:00Z"},
        {"60", "excel"},
        {"61", "excel", "1900-03-01T00:00:00Z"}};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        assert_true(time_format_is_unit(counts[i][1]) && !time_format_check(counts[i][1], false));
        assert_int_equal(number_read(text_of(counts[i][0]), DIALECT_POINT, &arena, &number),
                         READ_OK);
        check(counts[i][0], time_from_number(number, counts[i][1], &time), &time, counts[i][2]);
    }
    assert_false(time_format_is_unit("%s"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(amounts_are_numbers),
                                       cmocka_unit_test(times_and_clocks_are_read),
                                       cmocka_unit_test(near_misses_stay_text),
                                       cmocka_unit_test(shortcuts_refuse_nothing_that_can_be_read),
                                       cmocka_unit_test(narrowing_loses_nothing),
                                       cmocka_unit_test(every_spelling_votes),
                                       cmocka_unit_test(a_year_may_be_given),
                                       cmocka_unit_test(periods_and_counts_are_times)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
