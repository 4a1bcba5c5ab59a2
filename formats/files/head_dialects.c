#include "formats/files/head_dialects.h"

#include "engine/values/dialect.h"
#include "engine/values/nested.h"

/* A head of thousands of rows, each with a key of its own, would take their square. */
enum { MOST_CELLS = 1 << 20 };

struct voting {
    struct scan scan;
    struct dialect_votes *votes;
    struct arena scratch;
    uint64_t cells, good, bad;
};

static int pass_over(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    return 0;
}

static int stop(struct scan *scan, uint64_t offset, const char *reason)
{
    return 1;
}

struct scan head_scan(struct input *input, const struct read_options *options,
                      const struct file_schema *file_schema, struct split *head, struct error *err)
{
    head->end = head->begin + HEAD_BYTES;
    head->exact = true;
    return (struct scan){.input = input,
                         .file_schema = file_schema,
                         .options = options,
                         .split = head,
                         .block_bytes = 64 * KIB,
                         .err = err,
                         .reject = pass_over,
                         .refuse = stop};
}

static int count_bad(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    ((struct voting *)scan)->bad += !unfinished;
    return 0;
}

static int vote(struct scan *scan, struct batch *batch)
{
    struct voting *voting = (struct voting *)scan;
    struct value values[BATCH_ROWS];
    for (uint32_t column = 0; column < names_count(&scan->file_schema->columns); column++) {
        if (dialect_is_decided(&voting->votes[column]))
            continue;
        batch_load_cells(batch, column, selection_of_all(batch->count), values, &voting->scratch);
        for (uint32_t row = 0; row < batch->count; row++)
            if (UNLIKELY(values[row].type == VALUE_NESTED))
                values[row] = nested_element_text(values[row], &voting->scratch);
        dialect_vote(&voting->votes[column], values, batch->count, &voting->scratch);
        for (uint32_t row = 0; row < batch->count; row++)
            voting->votes[column].measures += value_is_number(values[row]);
    }
    if (voting->scratch.failed)
        return error_no_memory(scan->err);
    arena_reset(&voting->scratch);
    voting->good += batch->count;
    voting->cells += (uint64_t)batch->count * names_count(&scan->file_schema->columns);
    return voting->cells > MOST_CELLS;
}

int head_dialects_settle(int (*scan)(struct scan *scan), struct input *input,
                         const struct read_options *options, uint64_t offset,
                         struct file_schema *file_schema, struct error *err)
{
    uint32_t width = names_count(&file_schema->columns);
    SCOPED_ARENA arena = {0};
    struct split head = {.begin = offset};
    struct voting voting = {.scan = head_scan(input, options, file_schema, &head, err),
                            .votes = ARENA_NEW(&arena, struct dialect_votes, width)};
    voting.scan.emit = vote;
    voting.scan.reject = count_bad;
    buffer_fill(&file_schema->dialects, 0, width);
    if (arena.failed || file_schema->dialects.failed)
        return error_no_memory(err);
    int status = scan(&voting.scan);
    arena_free(&voting.scratch);
    file_schema->is_mostly_bad = voting.bad > voting.good;
    dialect_settle(voting.votes, width, options->dialect, DIALECT_POINT,
                   (uint8_t *)file_schema->dialects.data);
    return MIN(status, 0);
}
