/* The digests of a stage's rows. tests/mount/test_old_state.py ties them to the stored ones. */
#include "engine/jobs/storage/rows_digest.h"

#include "tests/unit/unit.h"

enum { ROWS = 4, MEASURES = DIALECT_POINT | DIALECT_MEASURES };

struct digests {
    struct cache_key values, all;
};

/* "" is a missing value. */
static struct digests digests_of(const char *const texts[ROWS], unsigned dialect, uint32_t step)
{
    SCOPED_ARENA arena = {0};
    struct rows_digest digest = {0};
    struct value cells[ROWS];
    for (uint32_t row = 0; row < ROWS; row++) {
        struct value text = value_of_bytes(VALUE_TEXT, text_of(texts[row]), dialect);
        cells[row] = text.size ? value_copy(text, &arena) : value_missing();
    }
    assert_int_equal(rows_digest_begin(&digest, 1, &(struct error){0}), 0);
    for (uint32_t row = 0; row < ROWS; row += step) {
        SCOPED_BUFFER prepared = {0};
        const struct vector *vector = vector_of_cells(cells + row, step, &arena);
        rows_digest_prepare(&(struct columns){&vector, 1, step}, &prepared);
        rows_digest_add(&digest, buffer_text(&prepared), step);
    }
    struct cache_key values = rows_digest_of_values(&digest, (const char *[]){"x"});
    struct digests digests = {values, rows_digest_with_details(&digest, values)};
    rows_digest_free(&digest);
    return digests;
}

static void details_count_for_fingerprints_but_not_for_writes(void **state)
{
    static const struct {
        const char *texts[ROWS];
        unsigned dialect;
    } cases[] = {{{"1", "", "", "2"}, MEASURES},
                 {{"1", "NA", "", "2"}, MEASURES},
                 {{"1", "", "NA", "2"}, MEASURES},
                 {{"1", "-", "", "2"}, MEASURES},
                 {{"1", "", "", "2"}, MEASURES | DIALECT_PLAIN}};
    struct digests blank = digests_of(cases[0].texts, MEASURES, ROWS);
    assert_true(cache_key_equal(blank.all, blank.values));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct digests own = digests_of(cases[i].texts, cases[i].dialect, ROWS);
        assert_true(cache_key_equal(own.values, blank.values));
        for (size_t j = 0; j < COUNT_OF(cases); j++)
            assert_int_equal(
                cache_key_equal(own.all, digests_of(cases[j].texts, cases[j].dialect, 1).all),
                i == j);
    }
}

static void a_marker_among_words_is_a_word(void **state)
{
    assert_false(cache_key_equal(
        digests_of((const char *[]){"DE", "NA", "", ""}, DIALECT_WORDS, ROWS).values,
        digests_of((const char *[]){"DE", "", "", ""}, DIALECT_WORDS, ROWS).values));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(details_count_for_fingerprints_but_not_for_writes),
        cmocka_unit_test(a_marker_among_words_is_a_word)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
