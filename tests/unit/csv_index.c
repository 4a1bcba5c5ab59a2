/* Every indexer that this processor runs, against a byte-by-byte reading of RFC 4180. */
#include "engine/base/simd.h"
#include "formats/files/csv/index.h"
#include "tests/unit/unit.h"

enum { MOST_BYTES = 700 };

struct sample {
    char bytes[MOST_BYTES + SLACK_BYTES];
    uint32_t ends[MOST_BYTES];
    uint32_t size, count, lines;
};

static void put(struct sample *sample, const char *text)
{
    sample->size = (uint32_t)(stpcpy(sample->bytes + sample->size, text) - sample->bytes);
}

static void make_regular(struct sample *sample, const char *line_end, uint64_t *seed)
{
    static const char *const quoted[] = {"a", ",", "\n", "\r", "\"\"", "é", "words and more"};
    *sample = (struct sample){0};
    for (uint64_t size = random_below(seed, MOST_BYTES - 100); sample->size < size;) {
        bool has_quotes = !random_below(seed, 3), ends_line = !random_below(seed, 4);
        put(sample, has_quotes ? "\"" : "");
        for (uint64_t parts = random_below(seed, 5); parts; parts--)
            put(sample, has_quotes ? quoted[random_below(seed, COUNT_OF(quoted))] : "7");
        put(sample, has_quotes ? "\"" : "");
        put(sample, ends_line ? line_end : ",");
        sample->ends[sample->count++] = sample->size - 1;
        sample->lines += ends_line;
    }
}

static struct index index_with(indexer *find_ends, const struct sample *sample, char line_end,
                               uint32_t *ends)
{
    struct index index = {.ends = ends};
    find_ends((struct text){sample->bytes, sample->size}, ',', line_end, &index);
    return index;
}

static size_t list_indexers(indexer **all)
{
    size_t count = 0;
    all[count++] = index_portable;
    all[count++] = index_choose();
#ifdef __x86_64__
    if (simd_level == SIMD_AVX2) {
        all[count++] = index_avx2;
        all[count++] = index_avx2_pext;
    }
#endif
    return count;
}

static void finds_every_end_in_regular_text(void **state)
{
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    indexer *all[4];
    uint64_t seed = 1;
    for (size_t round = 0, count = list_indexers(all); round < 30000; round++) {
        struct sample sample;
        uint32_t ends[MOST_BYTES + 80];
        size_t kind = random_below(&seed, 3);
        make_regular(&sample, line_ends[kind], &seed);
        struct index index = index_with(all[round % count], &sample, kind < 2 ? '\n' : '\r', ends);
        assert_int_equal(index.regular, sample.size);
        assert_int_equal(index.lines, sample.lines);
        assert_int_equal(index.count, sample.count);
        assert_memory_equal(ends, sample.ends, sample.count * sizeof *ends);
    }
}

static void twins_stop_at_the_same_damage(void **state)
{
    uint64_t seed = 2;
    unsigned stopped = 0;
    for (int round = 0; round < 20000; round++) {
        struct sample sample;
        uint32_t ends[2][MOST_BYTES + 80];
        make_regular(&sample, round % 2 ? "\n" : "\r\n", &seed);
        sample.bytes[random_below(&seed, sample.size)] = "\"\rx"[round % 3];
        struct index twin = index_with(index_portable, &sample, '\n', ends[0]);
        struct index fast = index_with(index_choose(), &sample, '\n', ends[1]);
        assert_int_equal(fast.regular, twin.regular);
        assert_int_equal(fast.count, twin.count);
        assert_memory_equal(ends[0], ends[1], twin.count * sizeof **ends);
        stopped += twin.regular < sample.size;
    }
    assert_true(stopped > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_every_end_in_regular_text),
                                       cmocka_unit_test(twins_stop_at_the_same_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
