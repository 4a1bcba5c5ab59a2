/* Every indexer that this processor runs, against a byte-by-byte reading of RFC 4180. */
#include "engine/base/simd.h"
#include "formats/files/csv/index.h"
#include "tests/unit/unit.h"

enum { MOST_BYTES = 20000 };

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
    sample->size = sample->count = sample->lines = 0;
    /* Some are several strips long, of which some have no quote. */
    uint64_t size = random_below(seed, random_below(seed, 16) ? 600 : MOST_BYTES - 100);
    uint64_t rarity = size > 600 && random_below(seed, 2) ? 2000 : 3;
    while (sample->size < size) {
        bool has_quotes = !random_below(seed, rarity), ends_line = !random_below(seed, 4);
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

static uint32_t regular_bytes(const struct sample *sample)
{
    bool is_inside = false;
    for (uint32_t at = 0; at < sample->size; at++) {
        char byte = sample->bytes[at], before = (char)(at ? sample->bytes[at - 1] : ',');
        if (!is_inside && (before == '\r'  ? byte != '\n'
                           : before == '"' ? !strchr("\",\r\n", byte)
                                           : byte == '"' && !strchr(",\n", before)))
            return at;
        is_inside ^= byte == '"';
    }
    return sample->size;
}

static void stops_at_the_first_damage(void **state)
{
    indexer *all[4];
    uint64_t seed = 2;
    unsigned stopped = 0;
    for (size_t round = 0, count = list_indexers(all); round < 20000; round++) {
        struct sample sample;
        uint32_t ends[2][MOST_BYTES + 80];
        make_regular(&sample, random_below(&seed, 2) ? "\n" : "\r\n", &seed);
        /* Every other time, at the edge of a chunk or of a strip. */
        uint64_t at = random_below(&seed, sample.size), edge = at >= 8192 ? 8192 : 64;
        at = at >= edge && random_below(&seed, 2) ? at / edge * edge - random_below(&seed, 2) : at;
        sample.bytes[at] = "\"\rx"[round % 3];
        struct index twin = index_with(index_portable, &sample, '\n', ends[0]);
        struct index fast = index_with(all[round % count], &sample, '\n', ends[1]);
        assert_int_equal(fast.regular, regular_bytes(&sample));
        assert_int_equal(fast.count, twin.count);
        assert_memory_equal(ends[0], ends[1], twin.count * sizeof **ends);
        assert_true(!fast.count || ends[1][fast.count - 1] < fast.regular);
        stopped += twin.regular < sample.size;
    }
    assert_true(stopped > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_every_end_in_regular_text),
                                       cmocka_unit_test(stops_at_the_first_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
