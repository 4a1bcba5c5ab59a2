/* Cuts a table's files into tasks, and fits the tasks together again. */
#include "engine/exec/scan/scan.h"

/* A change to one of many small files costs a cache about this share of them. */
enum { GROUPS_OF_SMALL_FILES = 256, MOST_FILES_PER_TASK = 256 };

struct shared_input {
    struct input *input;
    struct range_hasher *range_hasher;
};

uint64_t scanner_weigh(const struct scanner *scanner, const struct table_file *file)
{
    return file->input->identity.size * (file->input->compression ? 4 : 1) +
           scanner->context->engine->task_bytes / MOST_FILES_PER_TASK + 1;
}

static bool is_shared(const struct scanner *scanner, const struct table_file *file)
{
    return (input_file_is_decoded(file->input) && !scanner_cached_length(scanner, file)) ||
           file->input->access == ACCESS_LIVE;
}

static uint64_t length_of(const struct scanner *scanner, const struct table_file *file)
{
    return scanner_cached_length(scanner, file) ?: file->input->identity.size;
}

static const struct stretch *given_in(const struct scanner *scanner, uint32_t place)
{
    return scanner->given != scanner->given_end && scanner->given->first_part == place
               ? scanner->given
               : NULL;
}

static bool is_split(const struct scanner *scanner, const struct table_file *file)
{
    return (file->column_map->splittable || scanner_cached_length(scanner, file)) &&
           scanner_weigh(scanner, file) >= (is_shared(scanner, file)
                                                ? scanner->context->engine->task_bytes
                                                : scanner->small_bytes);
}

/* Ranges shrink as the work runs out, so that the workers finish together. */
static uint64_t range_end(struct scanner *scanner, const struct table_file *file, uint64_t begin)
{
    const struct engine *engine = scanner->context->engine;
    if (is_shared(scanner, file))
        return (begin / engine->task_bytes + 1) * engine->task_bytes;
    const struct stretch *given = given_in(scanner, scanner->next_file);
    uint64_t most = (given ? given->begin : MAX(length_of(scanner, file), begin)) - begin;
    uint64_t share = scanner->fresh_bytes / engine->threads / (scanner->keeps_long_ranges ? 1 : 2);
    uint64_t size = MAX(MIN(share, scanner->range_limit), scanner->range_floor);
    if (scanner->even_range_bytes)
        size = scanner->fresh_bytes / MAX((scanner->fresh_bytes + scanner->even_range_bytes / 2) /
                                              scanner->even_range_bytes,
                                          1);
    uint64_t cell = scanner_cached_length(scanner, file) ? scanner->cache->cell_bytes : 1;
    size = MAX((begin + size + cell / 2) / cell, begin / cell + 1) * cell - begin;
    size = most < size + (scanner->even_range_bytes ? cell : size) / 2 ? most : size;
    scanner->fresh_bytes -= MIN(scanner->fresh_bytes, size);
    return begin + size;
}

static int share_input(struct scanner *scanner, const struct table_file *file, struct error *err)
{
    struct shared_input shared = {0};
    if (!buffer_reserve(&scanner->shared, sizeof shared))
        return error_no_memory(err);
    if (input_open(file->input, true, &shared.input, err) < 0)
        return error_status(err);
    shared.range_hasher = scanner->keeps_range_hashes && file->input->access != ACCESS_LIVE
                              ? range_hasher_new()
                              : NULL;
    input_hash_reads(shared.input, shared.range_hasher);
    buffer_append(&scanner->shared, &shared, sizeof shared);
    return 0;
}

static int next_range(struct scanner *scanner, struct task *task, struct error *err)
{
    const struct table_file *file = &scanner->table->files[scanner->next_file];
    const struct stretch *given = given_in(scanner, scanner->next_file);
    struct split *split = &task->split;
    split->exact = !scanner->begun;
    split->begin = scanner->begun ? scanner->next_offset : file->data_offset;
    if (given && given->begin == split->begin)
        task->kept = scanner->given++->kept;
    split->end = scanner->next_offset =
        task->kept ? given->end : range_end(scanner, file, split->begin);
    if (is_shared(scanner, file)) {
        if (!scanner->begun && share_input(scanner, file, err) < 0)
            return error_status(err);
        size_t count = BUFFER_COUNT(&scanner->shared, struct shared_input);
        task->input = BUFFER_ITEMS(&scanner->shared, struct shared_input)[count - 1].input;
    }
    scanner->begun = task->input ? input_reaches(task->input, split->end)
                                 : split->end < length_of(scanner, file);
    if (!scanner->begun) {
        split->end = UINT64_MAX;
        scanner->next_file++;
    }
    return 0;
}

static void next_small_files(struct scanner *scanner, struct task *task)
{
    const struct table *table = scanner->table;
    uint64_t weight = 0;
    for (; scanner->next_file < table->count && weight < scanner->small_bytes;
         scanner->next_file++) {
        const struct table_file *file = &table->files[scanner->next_file];
        if (!scanner_reads(scanner, file))
            continue;
        if (is_split(scanner, file) || given_in(scanner, scanner->next_file))
            break;
        weight += scanner_weigh(scanner, file);
        task->part_count = scanner->next_file + 1 - task->first_part;
    }
    scanner->fresh_bytes -= MIN(scanner->fresh_bytes, weight);
}

/* Where nothing is parsed, starting and merging a task's groups is much of its work. */
static void size_ranges(struct scanner *scanner)
{
    const struct engine *engine = scanner->context->engine;
    for (const struct stretch *each = scanner->given; each != scanner->given_end; each++)
        scanner->fresh_bytes -= MIN(scanner->fresh_bytes, each->weight);
    uint64_t share = scanner->fresh_bytes / engine->threads;
    scanner->range_limit *= scanner->keeps_long_ranges ? 4 : 1;
    scanner->range_floor = MAX(MIN(share / 32, 2 * engine->task_bytes), engine->task_bytes / 2 + 1);
    if (scanner->keeps_long_ranges && scanner_parses_nothing(scanner))
        scanner->even_range_bytes = share / 2;
}

/* A task with a part count reads that many whole files; one without reads its split. */
static int next(struct row_source *source, struct task *task, struct error *err)
{
    struct scanner *scanner = (struct scanner *)source;
    const struct table *table = scanner->table;
    if (!task->index)
        size_ranges(scanner);
    while (scanner->next_file < table->count &&
           !scanner_reads(scanner, &table->files[scanner->next_file]))
        scanner->next_file++;
    if ((scanner->has_read_all = scanner->next_file == table->count))
        return STOP;
    task->first_part = scanner->next_file;
    const struct stretch *given = given_in(scanner, scanner->next_file);
    if (given && given->part_count) {
        task->part_count = given->part_count;
        task->kept = scanner->given++->kept;
        scanner->next_file += task->part_count;
        return 0;
    }
    if (given || scanner->begun || is_split(scanner, &table->files[scanner->next_file]))
        return next_range(scanner, task, err);
    next_small_files(scanner, task);
    return 0;
}

static bool confirm(struct row_source *source, struct task *task)
{
    const struct scanner *scanner = (struct scanner *)source;
    struct split *split = &task->split;
    if (task->part_count || split->exact)
        return true;
    split->begin = scanner->expected;
    split->exact = true;
    return split->started_at == scanner->expected;
}

static void close_oldest(struct scanner *scanner, struct buffer *range_hashes)
{
    struct shared_input *oldest = BUFFER_ITEMS(&scanner->shared, struct shared_input);
    input_close(&oldest->input);
    range_hasher_end(oldest->range_hasher, range_hashes);
    scanner->shared.size -= sizeof *oldest;
    memmove(oldest, oldest + 1, scanner->shared.size);
}

/*
 * Where little comes of a range, a longer one spreads what each task costs to set up and merge.
 * Where rows combine but much still comes of it, a much longer one makes little more.
 */
static void adapt_ranges(struct scanner *scanner, const struct task *task)
{
    uint64_t usual = 2 * scanner->context->engine->task_bytes;
    bool shrinks = task_output_bytes(task) < (task->split.stopped_at - task->split.begin) / 32;
    if (scanner->keeps_long_ranges)
        scanner->range_limit = (shrinks && scanner->range_limit <= 4 * usual ? 4 : 16) * usual;
    else
        scanner->range_limit = shrinks ? MIN(2 * scanner->range_limit, 4 * usual) : usual;
}

static int commit(struct row_source *source, struct task *task, struct error *err)
{
    struct scanner *scanner = (struct scanner *)source;
    struct progress *progress = scanner->context->progress;
    const struct table_file *file = scanner->table->files + task->first_part;
    progress->rows_read += task->rows_read;
    for (uint32_t i = 0; i < task->part_count; i++)
        progress->bytes_done += scanner_reads(scanner, &file[i]) ? file[i].input->identity.size : 0;
    if (task->part_count)
        return 0;
    bool is_last = task->split.end == UINT64_MAX;
    uint64_t reached = is_last ? file->input->identity.size
                       : task->input && input_file_is_decoded(file->input)
                           ? input_stored_offset(task->input)
                           : (uint64_t)((uint128)task->split.end * file->input->identity.size /
                                        MAX(length_of(scanner, file), 1));
    progress->bytes_done += reached - scanner->counted;
    scanner->counted = is_last ? 0 : reached;
    scanner->expected = task->split.stopped_at;
    adapt_ranges(scanner, task);
    if (task->input && is_last)
        close_oldest(scanner, &task->range_hashes);
    else if (task->input)
        input_release(task->input, task->split.end - 1);
    return 0;
}

void scanner_init(struct scanner *scanner, struct context *context, const struct table *table,
                  const struct plan_node *scan)
{
    *scanner = (struct scanner){.base = {.next = next,
                                         .run = scanner_run,
                                         .confirm = confirm,
                                         .commit = commit,

                                         .in_input_order = true},
                                .context = context,
                                .table = table,
                                .scan = scan,
                                .range_limit = 2 * context->engine->task_bytes};
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        scanner->fresh_bytes += scanner_reads(scanner, file) ? scanner_weigh(scanner, file) : 0;
    scanner->small_bytes =
        MIN(scanner->fresh_bytes / GROUPS_OF_SMALL_FILES + 1, context->engine->task_bytes);
}

void scanner_free(struct scanner *scanner)
{
    while (scanner->shared.size)
        close_oldest(scanner, NULL);
    buffer_free(&scanner->shared);
}
