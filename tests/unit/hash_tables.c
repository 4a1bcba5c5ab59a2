/* The hash table and the join table, against arrays that a key's number indexes. */
#include "engine/exec/hash/join_table.h"
#include "tests/unit/unit.h"

enum { KEYS = 6000, BATCHES = 8 };
enum shape { DENSE, SPARSE, SHORT_TEXT, LONG_TEXT, COLLIDING_TEXT, TWO_PARTS, SHAPES };

struct drawn {
    struct hash_keys keys;
    uint32_t numbers[BATCH_ROWS];
};

static struct value key_for(enum shape shape, uint32_t number, uint32_t part, struct arena *arena)
{
    if (shape == TWO_PARTS)
        return value_integer(part ? number / 70 : number % 70);
    if (shape <= SPARSE)
        return value_integer(((int64_t)number - 100) * (shape == DENSE ? 1 : (int64_t)1 << 40));
    const char *text = arena_printf(arena, "k%0*u", shape == SHORT_TEXT ? 1 : 30, number);
    return value_of_bytes(VALUE_TEXT, text_of(text), 0);
}

static uint32_t width_of(enum shape shape)
{
    return shape == TWO_PARTS ? 2 : 1;
}

/* A batch of keys whose numbers are from `least` up to but not including `end`. */
static void draw(struct drawn *out, enum shape shape, uint32_t least, uint32_t end, uint64_t *seed,
                 struct arena *arena)
{
    struct evaluator evaluator = {0};
    struct eval eval = {&(struct frame){.evaluator = &evaluator}, arena};
    const struct vector *vectors[2];
    struct value cells[BATCH_ROWS];
    for (uint32_t row = 0; row < BATCH_ROWS; row++)
        out->numbers[row] = least + (uint32_t)random_below(seed, end - least);
    for (uint32_t part = 0; part < width_of(shape); part++) {
        for (uint32_t row = 0; row < BATCH_ROWS; row++)
            cells[row] = key_for(shape, out->numbers[row], part, arena);
        vectors[part] = vector_of_cells(cells, BATCH_ROWS, arena);
    }
    assert_true(hash_keys_make(&out->keys, &eval, (struct expr *[2]){0},
                               &(struct columns){vectors, width_of(shape), BATCH_ROWS}, false));
    /* Only the bytes can tell these apart. */
    for (uint32_t row = 0; shape == COLLIDING_TEXT && row < BATCH_ROWS; row++) {
        out->keys.parts->low[row] = out->numbers[row] / 4;
        out->keys.hashes[row] =
            hash_add_part(0, out->keys.parts->low[row], out->keys.parts->high[row]);
    }
}

static void fill(struct hash_table *table, enum shape shape, uint64_t *seed)
{
    SCOPED_ARENA arena = {0};
    char **known = ARENA_NEW(&arena, char *, KEYS), *entries[BATCH_ROWS];
    uint16_t added[BATCH_ROWS];
    struct drawn drawn;
    size_t total = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        draw(&drawn, shape, 0, KEYS, seed, &arena);
        if (table->size)
            hash_table_find(table, &drawn.keys, selection_of_all(BATCH_ROWS), entries);
        for (uint32_t row = 0; table->size && row < BATCH_ROWS; row++)
            assert_ptr_equal(entries[row], known[drawn.numbers[row]]);
        int count = hash_table_add(table, &drawn.keys, entries, added), next = 0;
        for (uint32_t row = 0; row < BATCH_ROWS; row++) {
            if (!known[drawn.numbers[row]]) {
                char *own = entries[row] + (size_t)table->width * PART_BYTES;
                assert_int_equal(added[next++], row);
                assert_int_equal(load_u64(own), 0);
                store_u64(own, UINT64_MAX);
                known[drawn.numbers[row]] = hash_table_entry(table, total++);
            }
            assert_ptr_equal(entries[row], known[drawn.numbers[row]]);
        }
        assert_int_equal(count, next);
        assert_int_equal(hash_table_count(table), total);
    }
}

static void a_growing_table_has_one_entry_for_each_key(void **state)
{
    uint64_t seed = 1;
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        struct hash_table table = {.width = width_of(shape),
                                   .fixed_bytes = width_of(shape) * PART_BYTES + 8};
        fill(&table, shape, &seed);
        hash_table_clear(&table);
        fill(&table, shape, &seed);
        hash_table_free(&table);
    }
}

/* A row's payload is its key's number, and its place among that key's rows. */
static void build(struct join_table *index, enum shape shape, uint32_t *counts, uint64_t *seed,
                  struct arena *arena)
{
    struct key_summary summary = {.count = (uint64_t)BATCHES * BATCH_ROWS,
                                  .least = key_for(shape, KEYS / 3, 0, arena).units,
                                  .greatest = key_for(shape, KEYS / 3 * 2 - 1, 0, arena).units,
                                  .has_others = shape > SPARSE};
    join_table_init(index, width_of(shape));
    assert_true(join_table_reserve(index, &summary));
    assert_int_equal(index->table.is_direct, shape == DENSE);
    for (int batch = 0; batch < BATCHES; batch++) {
        char *rows[BATCH_ROWS];
        struct drawn drawn;
        draw(&drawn, shape, KEYS / 3, KEYS / 3 * 2, seed, arena);
        for (uint32_t row = 0; row < BATCH_ROWS; row++) {
            rows[row] = arena_alloc(arena, 128);
            char *payload = join_row_put(index, rows[row], &drawn.keys, row);
            store_u32(store_u32(payload, drawn.numbers[row]), counts[drawn.numbers[row]]++);
        }
        join_table_add(index, rows, BATCH_ROWS);
    }
}

static void probe(struct join_table *index, const struct drawn *drawn, const uint32_t *counts)
{
    uint16_t rows[BATCH_ROWS], passed[BATCH_ROWS];
    char *lasts[BATCH_ROWS];
    bool may_match[BATCH_ROWS] = {0};
    for (uint32_t i = join_table_filter(index, &drawn->keys, passed); i--;)
        may_match[passed[i]] = true;
    uint32_t found = join_table_find(index, &drawn->keys, rows, lasts), next = 0;
    for (uint32_t row = 0; row < BATCH_ROWS; row++) {
        uint32_t number = drawn->numbers[row];
        if (!counts[number])
            continue;
        assert_true(may_match[row] && next < found && rows[next] == row);
        const char *match = lasts[next];
        for (uint32_t place = 0; place < counts[number]; place++) {
            match = join_row_next(index, match);
            assert_int_equal(load_u32(join_row_payload(index, match)), number);
            assert_int_equal(load_u32(join_row_payload(index, match) + 4), place);
        }
        assert_ptr_equal(match, lasts[next++]);
    }
    assert_int_equal(found, next);
}

static void a_join_table_gives_the_rows_of_a_key_in_order(void **state)
{
    uint64_t seed = 2;
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        SCOPED_ARENA arena = {0};
        uint32_t *counts = ARENA_NEW(&arena, uint32_t, KEYS);
        struct join_table index;
        build(&index, shape, counts, &seed, &arena);
        for (int batch = 0; batch < BATCHES; batch++) {
            /* After a batch that mostly matches, the Bloom filter is passed over. */
            uint32_t margin = batch % 3 ? 0 : KEYS / 3;
            struct drawn drawn;
            draw(&drawn, shape, margin, KEYS - margin, &seed, &arena);
            probe(&index, &drawn, counts);
        }
        join_table_free(&index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_growing_table_has_one_entry_for_each_key),
        cmocka_unit_test(a_join_table_gives_the_rows_of_a_key_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
