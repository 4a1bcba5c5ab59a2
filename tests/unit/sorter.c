/* The external sort against qsort(), in memory and on disk. A payload is its record's number. */
#include "engine/exec/sort/sorter.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { RECORDS = 12000, MOST_KEY_BYTES = 80 };

static struct item_to_sort {
    char key[MOST_KEY_BYTES];
    uint32_t number;
} items[RECORDS];

static int compare_items(const void *a, const void *b)
{
    const struct item_to_sort *x = a, *y = b;
    int order = strcmp(x->key, y->key);
    return order ? order : (int)x->number - (int)y->number;
}

/* Keys repeat, and share a start that may be longer than a boundary key. */
static void make_items(size_t shared_bytes, uint64_t *seed)
{
    for (uint32_t number = 0; number < RECORDS; number++) {
        struct item_to_sort *item = &items[number];
        *item = (struct item_to_sort){0};
        memset(item->key, 'p', shared_bytes);
        for (size_t i = random_below(seed, 20); i--;)
            item->key[shared_bytes + i] = "\x01m\xff"[random_below(seed, 3)];
    }
}

/* Most runs are then in order, and some are but for two neighbours. */
static void nearly_sort_items(uint64_t *seed)
{
    qsort(items, RECORDS, sizeof *items, compare_items);
    for (size_t at = 1; at < RECORDS; at += 1 + random_below(seed, 1000)) {
        struct item_to_sort moved = items[at];
        items[at] = items[at - 1];
        items[at - 1] = moved;
    }
}

static void add_runs(struct sorter *sorter, uint64_t *seed)
{
    struct error err = {0};
    SCOPED_BUFFER records = {0};
    for (uint32_t number = 0; number < RECORDS; number++) {
        struct item_to_sort *item = &items[number];
        item->number = number;
        size_t at = record_begin(&records);
        buffer_append(&records, item->key, strlen(item->key) + 1);
        record_end_key(&records, at);
        buffer_append(&records, &number, sizeof number);
        record_end(&records, at);
        if (random_below(seed, 150) && number + 1 < RECORDS)
            continue;
        struct block_list blocks = {0};
        assert_int_equal(records_sort(&records, NO_LIMIT, &(struct text){0}, &err), 0);
        assert_int_equal(records_seal(sorter->context, &records, 500, false, &blocks, &err), 0);
        assert_int_equal(sorter_add(sorter, &blocks, &err), 0);
    }
}

static int read_numbers(struct sorted_source *source, struct merge *merge)
{
    for (; merge->record; merge_next(merge))
        buffer_append_text(&merge->task->bytes, record_payload(merge->record));
    return task_check(merge->task);
}

static int collect(struct row_source *source, struct task *task, struct error *err)
{
    buffer_append_text(((struct sorted_source *)source)->owner, buffer_text(&task->bytes));
    return 0;
}

static void check_sort(size_t held_limit, uint64_t *seed)
{
    struct error err = {0};
    struct engine engine = {.cache_folder = "/tmp",
                            .threads = 2,
                            .task_bytes = 16 << 10,
                            .block_bytes = 4 << 10,
                            .held_limit = held_limit,
                            .pool = pool_start(2, &err)};
    struct context context;
    struct progress progress = {0};
    context_init(&context, &engine, &progress);
    struct sorter sorter = {.context = &context};
    add_runs(&sorter, seed);

    SCOPED_BUFFER numbers = {0};
    struct sorted_source source = {.base.commit = collect, .read = read_numbers, .owner = &numbers};
    assert_int_equal(sorter_drain(&sorter, false, &source, &err), 0);
    assert_int_equal(
        pipeline_run(&(struct pipeline){.context = &context, .source = &source.base}, &err), 0);
    qsort(items, RECORDS, sizeof *items, compare_items);
    assert_int_equal(BUFFER_COUNT(&numbers, uint32_t), RECORDS);
    for (size_t i = 0; i < RECORDS; i++)
        assert_int_equal(BUFFER_ITEMS(&numbers, uint32_t)[i], items[i].number);
    assert_int_equal(engine.stats.bytes_spilled > 0, held_limit < 1 << 20);

    sorted_source_free(&source);
    sorter_free(&sorter);
    assert_int_equal(engine.held_bytes, 0);
    context_free(&context);
    pool_stop(engine.pool);
}

static void the_sort_is_stable_in_any_memory(void **state)
{
    const size_t limits[] = {0, 100 << 10, 64 << 20}, shared[] = {0, 7, 15, BOUNDARY_KEY_BYTES + 3};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        for (size_t j = 0; j < COUNT_OF(shared); j++) {
            make_items(shared[j], &seed);
            check_sort(limits[i], &seed);
            nearly_sort_items(&seed);
            check_sort(limits[i], &seed);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_sort_is_stable_in_any_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
