/* The tasks' half of a tally. */
#include "engine/exec/aggregate/group.h"
#include "engine/exec/hash/tuples.h"
#include "engine/values/number.h"

enum { LEAST_ROWS_TO_JUDGE = 256, MANY_GROUPS = 32768, SAMPLE_BITS = 12, MOST_DIGITS = 18 };
#define NO_KEY UINT64_MAX

static uint64_t tag_of_kind(struct value value)
{
    return value.type == VALUE_TEXT ? value_tag(0, VALUE_TEXT, value.dialect) : value.tag;
}

static uint64_t read_long_key(struct value text)
{
    uint64_t key = 0;
    for (uint32_t at = 0; at < MIN(text.size, MOST_DIGITS); at++) {
        if (!is_digit(text.data[at]))
            return NO_KEY;
        key = key * 10 + (uint64_t)(text.data[at] - '0');
    }
    return text.size && text.size <= MOST_DIGITS ? key : NO_KEY;
}

/*
 * Sets each row's key, or NO_KEY where the value does not print as a plain whole number. False if
 * a value is of another kind than `tag`, since it might print the same as one of that kind.
 */
static bool read_keys(const struct cells *cells, uint64_t tag, uint64_t *keys)
{
    struct value numbers[BATCH_ROWS];
    const struct value *values = cells->values;
    memcpy(numbers, values, cells->rows * sizeof *values);
    numbers_read_short(numbers, cells->rows);
    for (uint32_t row = 0; row < cells->rows; row++) {
        struct value value = values[row], number = numbers[row];
        if (UNLIKELY(tag_of_kind(value) != tag)) {
            if (value.type != VALUE_MISSING)
                return false;
            keys[row] = NO_KEY;
        } else if (value.type == VALUE_TEXT && UNLIKELY(value.data[0] <= '0')) {
            keys[row] = value.size == 1 && value.data[0] == '0' ? 0 : NO_KEY;
        } else if (LIKELY(number.tag == value_integer(0).tag)) {
            keys[row] = number.units < 0 ? NO_KEY : (uint64_t)number.units;
        } else {
            keys[row] = read_long_key(value);
        }
    }
    return true;
}

/* Among n keys drawn from g, about n * n / 2g pairs are equal. */
static bool are_many(const uint64_t *keys, uint32_t count)
{
    uint16_t rows[1 << SAMPLE_BITS] = {0};
    uint64_t repeats = 0;
    for (uint32_t row = 0; row < count; row++) {
        uint16_t *seen = &rows[keys[row] * 0x9e3779b97f4a7c15 >> (64 - SAMPLE_BITS)];
        repeats += keys[row] != NO_KEY && *seen && keys[*seen - 1] == keys[row];
        *seen = (uint16_t)(row + 1);
    }
    return repeats * 2 * MANY_GROUPS < (uint64_t)count * count;
}

/* Fills one word of each tuple. False if a value does not fit. */
static bool pack_column(const struct value *values, uint32_t count, bool only_counts, uint64_t *to,
                        size_t width)
{
    const int64_t limit = INT64_MAX >> TALLY_SCALE_BITS;
    for (const struct value *end = values + count; values < end; values++, to += width) {
        if (LIKELY(values->type == VALUE_DECIMAL && values->units < limit &&
                   values->units > -limit))
            *to = (uint64_t)values->units << TALLY_SCALE_BITS | values->scale;
        else if (values->type == VALUE_MISSING || only_counts)
            *to = values->type == VALUE_MISSING ? TALLY_MISSING : 0;
        else
            return false;
    }
    return true;
}

static bool pack(const struct group *group, const struct cells *cells, uint64_t *tuples)
{
    const struct expr_list *aggregates = &group->shuffle.stage->aggregates;
    for (uint32_t i = 0, column = 1; i < aggregates->count; i++) {
        const struct expr *aggregate = aggregates->items[i];
        if (aggregate->args.count &&
            !pack_column(cells_column(cells, column), cells->rows, aggregate->op == OP_COUNT,
                         tuples + column, cells->columns))
            return false;
        column += aggregate->args.count;
    }
    return true;
}

/* Returns how many tuples stay. */
static size_t part_ways(struct cells *cells, const uint64_t *keys, uint64_t *tuples)
{
    size_t width = cells->columns, left = 0;
    for (size_t row = 0; row < cells->rows; row++) {
        uint64_t *tuple = tuples + (row - left) * width;
        if (UNLIKELY(keys[row] == NO_KEY)) {
            for (uint32_t column = 0; column < width; column++)
                cells_column(cells, column)[left] = cells_column(cells, column)[row];
            left++;
            continue;
        }
        for (size_t word = 1; left && word < width; word++)
            tuple[word] = tuples[row * width + word];
        tuple[0] = keys[row];
    }
    size_t taken = cells->rows - left;
    cells->rows = (uint32_t)left;
    return taken;
}

static bool decide(const struct cells *cells, struct task *task)
{
    const struct engine *engine = task_context(task)->engine;
    uint32_t row = 0;
    while (row + 1 < cells->rows && cells->values[row].type == VALUE_MISSING)
        row++;
    struct value first = cells->values[row];
    task->tally_tag = tag_of_kind(first);
    return cells->rows >= LEAST_ROWS_TO_JUDGE && engine->held_bytes < engine->held_limit &&
           (first.type == VALUE_TEXT ? is_digit(first.data[0]) : first.tag == value_integer(0).tag);
}

int tally_take(const struct group *group, struct tally_taker *taker, struct cells *cells,
               struct task *task)
{
    if (taker->mode == TALLY_DECLINED || !group->tally.is_possible || !cells->rows)
        return 0;
    uint64_t keys[BATCH_ROWS];
    size_t tuple_bytes = cells->columns * sizeof *keys;
    bool is_first = taker->mode == TALLY_UNDECIDED;
    taker->mode = TALLY_DECLINED;
    if ((is_first && !decide(cells, task)) || !read_keys(cells, task->tally_tag, keys) ||
        (is_first && !are_many(keys, cells->rows)))
        return 0;
    size_t ahead = taker->tuples.capacity ? 0 : task_block_bytes(task) / 2;
    uint64_t *tuples = (void *)buffer_reserve(&taker->tuples, cells->rows * tuple_bytes + ahead);
    if (!tuples)
        return error_no_memory(&task->error);
    if (!pack(group, cells, tuples))
        return 0;
    taker->mode = TALLY_TAKING;
    taker->tuples.size += part_ways(cells, keys, tuples) * tuple_bytes;
    return taker->tuples.size > task_block_bytes(task) / 2 ? tally_seal(group, taker, task) : 0;
}

int tally_seal(const struct group *group, struct tally_taker *taker, struct task *task)
{
    struct buffer *tuples = &taker->tuples;
    size_t width = group->shuffle.inputs.count;
    task->only_tallies_numbers = taker->mode == TALLY_TAKING;
    if (!tuples->size)
        return 0;
    SCOPED_BUFFER spare = {0};
    if (!buffer_reserve(&spare, tuples->size))
        return error_no_memory(&task->error);
    tuples_sort((struct tuples){BUFFER_ITEMS(tuples, uint64_t),
                                BUFFER_COUNT(tuples, uint64_t) / width, width},
                BUFFER_ITEMS(&spare, uint64_t));
    /* Tuples cannot spill, so past the budget the rest of the task goes the usual way. */
    struct engine *engine = task_context(task)->engine;
    if (engine->held_bytes > engine->held_limit)
        taker->mode = TALLY_DECLINED;
    return spill_block_hold(task_context(task), tuples, &task->tallies, &task->error);
}
