/* The fast, on each instruction set, takes exactly the records that yajl finds sound. */
#include "engine/base/utf8.h"
#include "engine/values/nested.h"
#include "formats/files/json/fast_scan.h"
#include "formats/files/json/validate.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static const char *const COLUMNS[] = {"a", "b", "é", "a key that is longer than one vector"};
static const char *const KEYS[] = {"\"a\"", "\"b\"", "\"\\u00e9\"",
                                   "\"a key that is longer than one vector\"", "\"other\""};
static const char *const SCALARS[] = {"0",
                                      "-0",
                                      "7",
                                      "-12.5",
                                      "0.25",
                                      "100",
                                      "1e5",
                                      "-2.5E-3",
                                      "123456789012345678901234567890.1",
                                      "1234567890123456789012345678901234567890",
                                      "true",
                                      "false",
                                      "null",
                                      "\"\"",
                                      "\"}{\"",
                                      "\"\\\"\\\\\\u00e9\\n\"",
                                      "\"é\U0001f600 and then enough text to pass a vector é\""};
static const char DAMAGE[] = "{}[]\",:\\ \n.-+/0019eEtnu\x01\x7f\x80\xc3\xff";

static unsigned seed = 1;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

static void append_token(struct buffer *out, const char *token)
{
    buffer_append_text(out, text_of(token));
    buffer_fill(out, ' ', below(16) ? 0 : below(40));
}

static void append_container(struct buffer *out, bool is_object, int depth)
{
    append_token(out, is_object ? "{" : "[");
    for (size_t key = 0, count = 0; key < COUNT_OF(KEYS); key++) {
        if (below(4) < (depth ? 3U : 1U))
            continue;
        append_token(out, count++ ? "," : "");
        append_token(out, is_object ? KEYS[key] : "");
        append_token(out, is_object ? ":" : "");
        if (depth < 3 && !below(5))
            append_container(out, below(2), depth + 1);
        else
            append_token(out, SCALARS[below(COUNT_OF(SCALARS))]);
    }
    buffer_append_byte(out, is_object ? '}' : ']');
}

/* Changes, drops or adds a byte, or cuts the record short. It still starts with a brace. */
static void damage(struct buffer *record)
{
    assert_non_null(buffer_reserve(record, 2));
    size_t at = 1 + below(record->size - 1), kind = below(8);
    char *place = record->data + at;
    if (kind == 0) {
        record->size = at + 1;
    } else if (kind < 3 && record->size > 2) {
        memmove(place, place + 1, --record->size - at);
    } else {
        if (kind < 6)
            memmove(place + 1, place, record->size++ - at);
        *place = DAMAGE[below(sizeof DAMAGE)];
    }
}

/* False if a column comes twice, which the fast passes on. */
static bool find_values(struct fast_scanner *fast, struct text record, struct span *spans)
{
    struct nested_cursor cursor = {record.data + 1, record.data + record.size - 1, true, 0};
    for (struct text key, value; nested_next_written(&cursor, &key, &value);) {
        int32_t cell = fast_scanner_find(fast, key)->cell;
        if (cell != NO_CELL && spans[cell].size)
            return false;
        if (cell != NO_CELL)
            spans[cell] = (struct span){(uint32_t)(value.data - record.data), (uint32_t)value.size};
    }
    return true;
}

static bool check_record(const struct fast_scan_ops *fast_scan, struct fast_scanner *fast,
                         struct text text)
{
    struct validation validation;
    assert_int_equal(json_validate(text, &validation, &(struct error){0}), 0);
    struct text record = {text.data, validation.at};
    bool is_sound = validation.verdict == JSON_SOUND && utf8_valid_prefix(record) == record.size;
    assert_ptr_equal(fast_scan->skip_value(text.data, 0),
                     is_sound ? text.data + record.size : NULL);

    struct span spans[COUNT_OF(COLUMNS)] = {0};
    bool is_regular = is_sound && find_values(fast, record, spans);
    size_t taken = fast_scan->take_records(fast, text.data, 1);
    assert_int_equal(fast->count, is_regular);
    if (is_regular) {
        assert_true(fast->in_gap ? taken == record.size : text.data[taken] == '{');
        assert_memory_equal(fast->cells, spans, sizeof spans);
    }
    fast_scanner_clear(fast);
    return is_sound;
}

static void check_agreement(const struct fast_scan_ops *fast_scan)
{
    enum { RECORDS = 60000 };
    SCOPED_ARENA arena = {0};
    SCOPED_KEY_TABLE columns = {0};
    SCOPED_BUFFER record = {0};
    struct fast_scanner fast;
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        key_table_add(&columns, text_of(arena_copy(&arena, text_of(COLUMNS[i]))));
    assert_true(fast_scanner_init(&fast, &columns, NULL, &arena));
    int sound = 0;
    for (int round = 0; round < RECORDS; round++) {
        record.size = 0;
        append_container(&record, true, 0);
        for (size_t faults = below(3); faults; faults--)
            damage(&record);
        record.data[record.size] = '\0';
        sound += check_record(fast_scan, &fast, buffer_text(&record));
    }
    fast_scanner_free(&fast);
    assert_in_range(sound, RECORDS / 3, RECORDS * 2 / 3);
}

static void test_portable(void **state)
{
    check_agreement(&fast_scan_portable);
}

static void test_vector(void **state)
{
    if (fast_scan_choose() == &fast_scan_portable)
        skip();
    check_agreement(fast_scan_choose());
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_portable),
                                       cmocka_unit_test(test_vector)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
