/* The formats' fast loops, each against a plain way to the same answer. */
#include "engine/base/utf8.h"
#include "engine/io/format.h"
#include "engine/values/nested.h"
#include "engine/vectors/narrow.h"
#include "engine/vectors/summary.h"
#include "formats/codecs/compress.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <unicase.h>
#include <unistr.h>

#define PICK(seed, array) ((array)[random_below(seed, COUNT_OF(array))])

static struct text padded(const char *string, struct arena *arena)
{
    return (struct text){arena_copy(arena, text_of(string)), strlen(string)};
}

static void assert_same_text(struct text a, struct text b)
{
    if (!text_equal(a, b))
        fail_msg("\"%.*s\" is not \"%.*s\"", (int)a.size, a.data, (int)b.size, b.data);
}

static void check_case(struct text text, enum letter_case to, struct arena *arena)
{
    uint8_t room[256];
    size_t size = sizeof room;
    (to == CASE_UPPER ? u8_toupper : u8_tolower)((const uint8_t *)text.data, text.size, NULL, NULL,
                                                 room, &size);
    assert_same_text(utf8_change_case(text, to, arena), (struct text){(char *)room, size});
}

static void case_and_length_agree_with_the_library(void **state)
{
    SCOPED_ARENA arena = {0};
    for (ucs4_t character = 0; character < 0x20000; character++, arena_reset(&arena)) {
        char bytes[40] = "@AZ[`az{Mixed Case, Long";
        size_t before = character % 23;
        int size = u8_uctomb((uint8_t *)bytes + before, character, 4);
        if (size < 0)
            continue;
        struct text text = {bytes, before + (size_t)size + character / 23 % 3};
        check_case(text, CASE_LOWER, &arena);
        check_case(text, CASE_UPPER, &arena);
        assert_int_equal(utf8_is_ascii(text), character < 0x80);
        assert_int_equal(utf8_length(text), text.size + 1 - (size_t)size);
        assert_ptr_equal(utf8_skip(text, before).data, bytes + before);
        assert_ptr_equal(utf8_skip(text, before + 1).data, bytes + before + size);
    }
}

static void ascii_patterns_match_as_unicode_ones_do(void **state)
{
    static const char *const patterns[] = {"\\s",
                                           "\\S",
                                           "\\w\\b",
                                           "\\W",
                                           "\\d",
                                           "\\h",
                                           "\\v",
                                           "\\R",
                                           "\\X",
                                           ".$",
                                           "(?i)k",
                                           "(?i)[^s]",
                                           "\\p{Lu}",
                                           "(?i)\\p{Lu}",
                                           "(?i)[[:upper:]]",
                                           "[[:punct:]]",
                                           "(?i)\\x{212a}",
                                           "(?i)\u017f",
                                           "(?i)[\\x80-\\xff]",
                                           "(*NOTEMPTY)a?"};
    struct matcher matcher = {0};
    struct error err = {0};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        struct regex *regex;
        assert_int_equal(regex_compile(text_of(patterns[i]), &regex, &err), 0);
        for (int byte = 0; byte < 0x80; byte++) {
            char bytes[SLACK_BYTES] = {(char)byte};
            struct text subject = {bytes, 1};
            assert_int_equal(matcher_find(&matcher, regex, subject, 0, &err),
                             matcher_find(&matcher, &(struct regex){.unicode = regex->unicode},
                                          subject, 0, &err));
        }
        regex_free(regex);
    }
    matcher_free(&matcher);
}

static void append_json(struct buffer *out, int depth, uint64_t *seed)
{
    static const char *const bare[] = {"1", "-0.25", "12345678901234567890123", "true", "null"};
    static const char *const parts[] = {"a",    "}", "]",      "[{",        "\\\"",
                                        "\\\\", ",", "\u00e9", "0123456789"};
    uint64_t kind = random_below(seed, depth ? 4 : 2), count = random_below(seed, 6);
    if (kind == 0) {
        buffer_append_text(out, text_of(PICK(seed, bare)));
        return;
    }
    buffer_append_byte(out, " \"[{"[kind]);
    for (uint64_t i = 0; i < count; i++) {
        buffer_fill(out, ',', i && kind > 1);
        buffer_append_text(out, text_of(kind == 1 ? PICK(seed, parts) : kind == 3 ? "\"k\":" : ""));
        if (kind > 1)
            append_json(out, depth - 1, seed);
    }
    buffer_append_byte(out, " \"]}"[kind]);
}

static void members_are_found_where_they_were_put(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        SCOPED_ARENA arena = {0};
        SCOPED_BUFFER json = {0};
        size_t begins[4], ends[4];
        for (int i = 0; i < 4; i++) {
            const char *space = random_below(&seed, 4) ? "" : " ";
            buffer_printf(&json, "%c%s\"%s%d\"%s:%s", i ? ',' : '{', space,
                          random_below(&seed, 4) ? "k" : "\\u006b", i, i % 2 ? space : "", space);
            begins[i] = json.size;
            append_json(&json, 3, &seed);
            ends[i] = json.size;
            buffer_fill(&json, '\n', !random_below(&seed, 4));
        }
        buffer_append_byte(&json, '}');
        struct nested_cursor cursor;
        struct value whole = value_of_bytes(VALUE_NESTED, buffer_text(&json), DIALECT_MEASURES);
        assert_int_equal(nested_open(whole, &cursor), NESTED_VALID);
        struct value last =
            nested_find(cursor, value_of_bytes(VALUE_STRING, text_of("K3"), 0), &arena);
        assert_int_equal(last.type == VALUE_MISSING, json.data[begins[3]] == 'n');
        assert_false(last.dialect & DIALECT_MEASURES);
        struct text key, value;
        for (int i = 0; i < 4; i++) {
            assert_true(nested_next_written(&cursor, &key, &value));
            assert_same_text(value, text_between(json.data + begins[i], json.data + ends[i]));
        }
        assert_false(nested_next_written(&cursor, &key, &value));
    }
}

static void vectors_are_narrowed_and_summarized_as_their_cells_are(void **state)
{
    static const char *const spellings[] = {"0",
                                            "7",
                                            "-12",
                                            "0.5",
                                            "10.250",
                                            "-0",
                                            "-0.00",
                                            "123456789012345",
                                            "1,5",
                                            "007",
                                            "1e3",
                                            "0.000000000000000001",
                                            "1234567890123456789",
                                            "true",
                                            "2026-01-05",
                                            "0001-01-01",
                                            "2026-01-05 10:00:00",
                                            "2026-01-05T10:00:00.000000001Z",
                                            "word",
                                            "",
                                            NULL};
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        SCOPED_ARENA arena = {0};
        struct value cells[3];
        struct summary each = {0}, all = {0};
        unsigned dialect = (unsigned)random_below(&seed, 3);
        uint32_t count = 1 + (uint32_t)random_below(&seed, COUNT_OF(cells));
        for (uint32_t row = 0; row < count; row++) {
            const char *text = PICK(&seed, spellings);
            cells[row] =
                text ? value_of_bytes(VALUE_TEXT, padded(text, &arena), dialect) : value_missing();
            cells[row] = round % 2 ? cells[row] : value_narrow(cells[row], &arena);
            summary_add_type(&each, cells[row], &arena);
            each.missing += !text;
        }
        bool is_verbatim;
        const struct vector *vector = vector_of_cells(cells, count, &arena);
        const struct vector *narrowed = vector_narrow(vector, count, &is_verbatim, &arena);
        for (uint32_t row = 0; row < count; row++) {
            struct value_room rooms[2];
            struct value expected = value_narrow(cells[row], &arena);
            assert_int_equal(vector_cell(narrowed, row).type, expected.type);
            assert_same_text(
                value_text(vector_cell(is_verbatim ? vector : narrowed, row), &rooms[0]),
                value_text(expected, &rooms[1]));
        }
        assert_int_equal(
            summary_add_vector(&all, vector, count, SUMMARY_TYPES, &arena, &(struct error){0}), 0);
        assert_int_equal(summary_type(&all), summary_type(&each));
        assert_int_equal(summary_is_mixed(&all), summary_is_mixed(&each));
        if (summary_type(&each) != COLUMN_TEXT)
            assert_memory_equal(&all, &each, offsetof(struct summary, min));
    }
}

static void markers_add_width_but_no_type(void **state)
{
    SCOPED_ARENA arena = {0};
    struct summary summary = {0};
    struct value cells[] = {value_of_bytes(VALUE_TEXT, padded("#N/A", &arena), DIALECT_MEASURES),
                            value_of_bytes(VALUE_TEXT, padded("12", &arena), DIALECT_MEASURES)};
    assert_int_equal(summary_add_vector(&summary, vector_of_cells(cells, 2, &arena), 2,
                                        SUMMARY_WIDTH, &arena, &(struct error){0}),
                     0);
    assert_int_equal(summary_type(&summary), COLUMN_INTEGER);
    assert_int_equal(summary.width, 4);
}

static void append_repetitive(struct buffer *out, size_t size, uint64_t *seed)
{
    while (out->size < size) {
        size_t distance = random_below(seed, MIN(out->size, 1U << random_below(seed, 12)) + 1);
        for (size_t run = random_below(seed, 90); run && out->size < size; run--)
            buffer_append_byte(out, (char)(distance ? out->data[out->size - distance]
                                                    : (int)random_below(seed, 256)));
    }
}

struct collector {
    struct output output;
    struct buffer bytes;
};

static int collect(struct output *output, struct text bytes, struct error *err)
{
    buffer_append_text(&((struct collector *)output)->bytes, bytes);
    return 0;
}

static struct buffer compress(const struct codec *codec, struct pool *pool, struct text plain,
                              size_t step)
{
    struct collector collector = {.output = {collect}};
    struct encoder *encoder;
    struct error err = {0};
    assert_int_equal(codec->encode(&collector.output, pool, &encoder, &err), 0);
    for (size_t at = 0; at < plain.size; at += step)
        assert_int_equal(
            encoder->output.write(&encoder->output,
                                  (struct text){plain.data + at, MIN(step, plain.size - at)}, &err),
            0);
    assert_int_equal(encoder->finish(encoder, &err), 0);
    encoder->close(encoder);
    return collector.bytes;
}

struct replay {
    struct reader reader;
    struct text rest;
};

static ssize_t replay(struct reader *reader, char *to, size_t size, struct error *err)
{
    struct text *rest = &((struct replay *)reader)->rest;
    size = MIN(size, rest->size);
    memcpy(to, rest->data, size);
    *rest = (struct text){rest->data + size, rest->size - size};
    return (ssize_t)size;
}

static void keep_open(struct reader *reader)
{
}

static void check_round_trip(const struct codec *codec, struct pool *pool, struct text plain)
{
    SCOPED_BUFFER alone = compress(codec, NULL, plain, 70001);
    SCOPED_BUFFER shared = compress(codec, pool, plain, plain.size);
    SCOPED_BUFFER back = {0};
    assert_true(text_equal(buffer_text(&alone), buffer_text(&shared)));
    struct replay stored = {{replay, keep_open}, buffer_text(&shared)};
    struct reader *reader;
    struct error err = {0};
    assert_int_equal(codec->decode(&stored.reader, NULL, &reader, &err), 0);
    for (ssize_t got; (got = reader->read(reader, buffer_reserve(&back, MIB), MIB, &err)) > 0;)
        back.size += (size_t)got;
    reader->close(reader);
    assert_int_equal(err.code, 0);
    assert_true(text_equal(buffer_text(&back), plain));
}

static void compression_depends_on_nothing_but_the_text(void **state)
{
    SCOPED_BUFFER plain = {0};
    uint64_t seed = 4;
    /* Bytes that do not shrink, then bytes that are all the same, then some that repeat. */
    while (plain.size < MIB)
        buffer_append_byte(&plain, (char)random_below(&seed, 256));
    buffer_fill(&plain, 0, MIB);
    append_repetitive(&plain, 6 * MIB, &seed);
    struct pool *pool = pool_start(3, &(struct error){0});
    const size_t sizes[] = {0, 1, MIB, MIB + 1, plain.size};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        check_round_trip(&gzip_codec, pool, (struct text){plain.data, sizes[i]});
        check_round_trip(&zstd_codec, pool, (struct text){plain.data, sizes[i]});
    }
    pool_stop(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_and_length_agree_with_the_library),
        cmocka_unit_test(ascii_patterns_match_as_unicode_ones_do),
        cmocka_unit_test(members_are_found_where_they_were_put),
        cmocka_unit_test(vectors_are_narrowed_and_summarized_as_their_cells_are),
        cmocka_unit_test(markers_add_width_but_no_type),
        cmocka_unit_test(compression_depends_on_nothing_but_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
