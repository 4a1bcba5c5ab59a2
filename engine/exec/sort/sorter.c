#include "engine/exec/sort/sorter.h"

#include <stdlib.h>

enum { MARKS_PER_RUN = 1024, MOST_RANGES = 512, FOLDING_FAN_IN = 160 };

static uint32_t run_count(const struct sorter *sorter)
{
    return (uint32_t)BUFFER_COUNT(&sorter->runs, struct sorted_run);
}

static struct sorted_run *run_at(const struct sorter *sorter, uint32_t place)
{
    return BUFFER_ITEMS(&sorter->runs, struct sorted_run) + place;
}

static void run_add_piece(struct sorted_run *run, struct piece *piece)
{
    struct mark *marks = BUFFER_ITEMS(&piece->marks, struct mark);
    for (size_t i = 0; i < BUFFER_COUNT(&piece->marks, struct mark); i++)
        marks[i].piece = piece;
    buffer_append_text(&run->marks, buffer_text(&piece->marks));
    buffer_free(&piece->marks);
    run->size += piece->size;
    run->rows += piece->rows;
    run->held_bytes += piece->data ? piece->size : 0;
    piece_list_add(&run->pieces, piece);
}

static void run_free(struct context *context, struct sorted_run *run)
{
    piece_list_free(context, &run->pieces);
    buffer_free(&run->marks);
}

static void drop_runs(struct sorter *sorter, uint32_t first)
{
    for (uint32_t place = first; place < run_count(sorter); place++)
        run_free(sorter->context, run_at(sorter, place));
    sorter->runs.size = first * sizeof(struct sorted_run);
}

struct weighed_mark {
    const struct mark *mark;
    uint64_t bytes;
};

static int compare_marks(const void *a, const void *b)
{
    return text_compare(mark_key(((const struct weighed_mark *)a)->mark),
                        mark_key(((const struct weighed_mark *)b)->mark));
}

/* Chooses bounds so that each range has about a task's worth of bytes. */
static int cut_ranges(struct sorted_feed *feed, const struct engine *engine, struct error *err)
{
    SCOPED_BUFFER list = {0};
    uint64_t total = 0;
    for (const struct sorted_run *run = feed->runs; run < feed->runs + feed->run_count; run++) {
        size_t count = BUFFER_COUNT(&run->marks, struct mark);
        for (size_t i = 0; i < count; i++) {
            struct weighed_mark entry = {BUFFER_ITEMS(&run->marks, struct mark) + i,
                                         run->size / count};
            buffer_append(&list, &entry, sizeof entry);
        }
        total += run->size;
    }
    struct weighed_mark *marks = BUFFER_ITEMS(&list, struct weighed_mark);
    size_t count = BUFFER_COUNT(&list, struct weighed_mark);
    /* Even a little is shared out, since merging it may be all that a run has to do. */
    uint64_t share = MAX(total / engine->threads / 2, engine->task_bytes / 16);
    uint64_t target = MAX(MIN(share, engine->task_bytes), total / MOST_RANGES), gathered = 0;
    if (count)
        qsort(marks, count, sizeof *marks, compare_marks);
    for (size_t i = 1; i < count; i++) {
        gathered += marks[i - 1].bytes;
        if (gathered >= target && compare_marks(&marks[i - 1], &marks[i]) < 0) {
            buffer_append(&feed->bounds, marks[i].mark, sizeof(struct mark));
            gathered = 0;
        }
    }
    return list.failed || feed->bounds.failed ? error_no_memory(err) : 0;
}

static int next_range(struct feed *base, struct task *task, struct error *err)
{
    const struct sorted_feed *feed = (struct sorted_feed *)base;
    return task->index > BUFFER_COUNT(&feed->bounds, struct mark) ? STOP : 0;
}

static int read_range(struct feed *base, struct task *task)
{
    struct sorted_feed *feed = (struct sorted_feed *)base;
    const struct mark *bounds = BUFFER_ITEMS(&feed->bounds, struct mark);
    bool is_last = task->index == BUFFER_COUNT(&feed->bounds, struct mark);
    SCOPED_MERGE merge;
    merge_open(&merge, task, feed->runs, feed->run_count,
               (struct key_range){task->index ? &bounds[task->index - 1] : NULL,
                                  is_last ? NULL : &bounds[task->index]});
    return feed->read(feed, &merge);
}

static void open_feed(struct sorter *sorter, uint32_t first, struct sorted_feed *feed)
{
    feed->base.next = next_range;
    feed->base.run = read_range;
    feed->run_count = run_count(sorter) - first;
    feed->runs = feed->run_count ? run_at(sorter, first) : NULL;
}

struct compaction {
    struct sorted_feed feed;
    struct sorter *sorter;
    struct sorted_run result;
    size_t spacing;
    bool must_spill;
};

static int compact_range(struct sorted_feed *feed, struct merge *merge)
{
    const struct compaction *compaction = (struct compaction *)feed;
    const struct sorter *sorter = compaction->sorter;
    struct task *task = merge->task;
    while (merge->record) {
        while (merge->record && task->bytes.size < task_piece_bytes(task)) {
            if (sorter->fold) {
                sorter->fold(sorter->owner, merge, &task->bytes);
            } else {
                buffer_append(&task->bytes, merge->record, record_size(merge->record));
                merge_next(merge);
            }
        }
        if (task_check(task) < 0 ||
            (task->bytes.size &&
             records_seal(sorter->context, &task->bytes, compaction->spacing,
                          compaction->must_spill, &task->pieces, &task->error) < 0))
            return error_status(&task->error);
    }
    return 0;
}

static int collect_range(struct feed *feed, struct task *task, struct error *err)
{
    struct sorted_run *result = &((struct compaction *)feed)->result;
    for (struct piece *piece; (piece = piece_list_take(&task->pieces));)
        run_add_piece(result, piece);
    return buffer_check(&result->marks, err);
}

/* Replaces the runs from `first` on with one. */
static int compact(struct sorter *sorter, uint32_t first, bool must_spill, struct error *err)
{
    struct compaction compaction = {.feed = {.base.commit = collect_range, .read = compact_range},
                                    .sorter = sorter,
                                    .result.level = run_at(sorter, first)->level + 1,
                                    .must_spill = must_spill};
    for (uint32_t place = first; place < run_count(sorter); place++)
        compaction.spacing += run_at(sorter, place)->size / MARKS_PER_RUN;
    open_feed(sorter, first, &compaction.feed);
    struct phase phase = {.context = sorter->context, .feed = &compaction.feed.base};
    int status = cut_ranges(&compaction.feed, sorter->context->engine, err);
    if (status == 0)
        status = phase_run(&phase, err);
    sorted_feed_free(&compaction.feed);
    if (status < 0) {
        run_free(sorter->context, &compaction.result);
        return status;
    }
    drop_runs(sorter, first);
    memory_settle(sorter->context->engine);
    buffer_append(&sorter->runs, &compaction.result, sizeof compaction.result);
    return 0;
}

/* Moves what is held in memory to one run on disk, if there is at least `least` of it. */
static int spill_held(struct sorter *sorter, size_t least, struct error *err)
{
    uint32_t first = run_count(sorter);
    size_t held = 0;
    for (uint32_t place = first; place-- > 0;) {
        held += run_at(sorter, place)->held_bytes;
        first = run_at(sorter, place)->held_bytes ? place : first;
    }
    return held >= MAX(least, 1) ? compact(sorter, first, true, err) : 0;
}

int sorter_tidy(struct sorter *sorter, struct error *err)
{
    const struct engine *engine = sorter->context->engine;
    size_t fan_in = MAX(8, MIN(engine->task_bytes / (4 * KIB), 512));
    if (engine->held_bytes > engine->held_limit / 4 * 3 &&
        spill_held(sorter, engine->held_limit / 8, err) < 0)
        return error_status(err);
    for (;;) {
        uint32_t end = run_count(sorter), first = end - 1;
        unsigned level = run_at(sorter, first)->level;
        while (first && run_at(sorter, first - 1)->level <= level)
            first--;
        if (end - first < (sorter->fold && !level ? MIN(fan_in, FOLDING_FAN_IN) : fan_in))
            return 0;
        if (compact(sorter, first, false, err) < 0)
            return error_status(err);
    }
}

int sorter_extend(struct sorter *sorter, struct piece_list *pieces, bool is_new, struct error *err)
{
    if (is_new)
        buffer_append(&sorter->runs, &(struct sorted_run){0}, sizeof(struct sorted_run));
    if (buffer_check(&sorter->runs, err) < 0)
        return error_status(err);
    struct sorted_run *run = run_at(sorter, run_count(sorter) - 1);
    for (struct piece *piece; (piece = piece_list_take(pieces));)
        run_add_piece(run, piece);
    return buffer_check(&run->marks, err);
}

int sorter_add(struct sorter *sorter, struct piece_list *pieces, struct error *err)
{
    while (pieces->first) {
        struct sorted_run run = {0};
        if (!buffer_reserve(&sorter->runs, sizeof run))
            return error_no_memory(err);
        run_add_piece(&run, piece_list_take(pieces));
        buffer_append(&sorter->runs, &run, sizeof run);
        if (buffer_check(&run.marks, err) < 0 || sorter_tidy(sorter, err) < 0)
            return error_status(err);
    }
    return 0;
}

uint64_t sorter_rows_in_memory(const struct sorter *sorter)
{
    uint64_t rows = 0;
    for (uint32_t place = 0; place < run_count(sorter); place++) {
        if (run_at(sorter, place)->held_bytes < run_at(sorter, place)->size)
            return UINT64_MAX;
        rows += run_at(sorter, place)->rows;
    }
    return rows;
}

int sorter_drain(struct sorter *sorter, bool whole, struct sorted_feed *feed, struct error *err)
{
    const struct engine *engine = sorter->context->engine;
    /* Once some has spilled the rest follows, which leaves the memory to the next phase. */
    if (sorter_rows_in_memory(sorter) == UINT64_MAX &&
        spill_held(sorter, engine->held_limit / 8, err) < 0)
        return error_status(err);
    open_feed(sorter, 0, feed);
    return whole ? 0 : cut_ranges(feed, engine, err);
}

void sorted_feed_free(struct sorted_feed *feed)
{
    buffer_free(&feed->bounds);
}

void sorter_free(struct sorter *sorter)
{
    drop_runs(sorter, 0);
    buffer_free(&sorter->runs);
}
