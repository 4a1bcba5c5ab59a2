#include "engine/exec/core/expansion.h"

#include "engine/vectors/rows.h"

/* A function makes a text for every row, however few different rows they repeat. */
enum { MOST_BATCH_BYTES = 4 << 20, MANY_REPEATS = 16 };

/* The first columns of the packed rows of one selection. */
struct unpacking {
    uint32_t count, done;
    uint16_t rows[BATCH_ROWS];
    const char *cursors[BATCH_ROWS];
    const struct vector *vectors[];
};

static const struct vector *load_packed(struct expansion *self, uint32_t column,
                                        struct selection rows, struct arena *arena)
{
    struct unpacking *known = self->unpacking;
    if (!known || known->count != rows.count ||
        memcmp(known->rows, rows.rows, rows.count * sizeof *rows.rows) != 0) {
        if (!known && !(known = self->unpacking = arena_alloc(
                            &self->frame.arena, sizeof *known + self->width * sizeof(void *))))
            return &VECTOR_MISSING;
        known->count = rows.count;
        known->done = 0;
        memcpy(known->rows, rows.rows, rows.count * sizeof *rows.rows);
        for (uint32_t i = 0; i < rows.count; i++)
            known->cursors[i] = self->packed[rows.rows[i]] + (self->has_origins ? ORIGIN_BYTES : 0);
        rows_fetch(known->cursors, rows.count, self->width);
    }
    for (; known->done <= column; known->done++)
        known->vectors[known->done] = rows_unpack(known->cursors, rows.count, &self->frame.arena);
    arena->failed |= self->frame.arena.failed;
    return known->vectors[column];
}

/* Each old row is loaded once, however often it repeats. */
static const struct vector *load_old(const struct expansion *self, uint32_t slot,
                                     struct selection rows, struct arena *arena)
{
    struct selection parents = {self->parent_rows, rows.count};
    uint16_t *codes = NULL;
    if (self->has_repeats || rows.count < self->batch.count) {
        uint16_t *distinct = arena_alloc(arena, 2 * sizeof *distinct * rows.count);
        if (!distinct)
            return &VECTOR_MISSING;
        codes = distinct + rows.count;
        uint32_t count = 0, last = UINT32_MAX;
        for (uint32_t i = 0; i < rows.count; i++) {
            uint16_t row = self->parent_rows[rows.rows[i]];
            count += row != last;
            distinct[codes[i] = (uint16_t)(count - 1)] = row;
            last = row;
        }
        parents = (struct selection){distinct, count};
    }
    const struct expr *reference = plan_slot(self->frame.evaluator->plan, slot)->reference;
    const struct vector *entries = eval(&(struct eval){self->parent, arena}, reference, parents);
    arena->failed |= self->parent->arena.failed;
    return parents.count == rows.count
               ? entries
               : vector_of_dictionary(entries, parents.count, codes, rows.count, arena);
}

static const struct vector *load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                        struct arena *arena)
{
    struct expansion *self = (struct expansion *)batch;
    if (column >= PARENT_SLOT)
        return load_old(self, column - PARENT_SLOT, rows, arena);
    if (self->is_packed)
        return load_packed(self, column, rows, arena);
    struct value *cells = arena_alloc(arena, rows.count * sizeof *cells);
    for (uint32_t i = 0; cells && i < rows.count; i++)
        cells[i] = self->elements[rows.rows[i]];
    return cells ? vector_of_cells(cells, rows.count, arena) : &VECTOR_MISSING;
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct expansion *self = (struct expansion *)batch;
    return self->has_origins ? origin_decode(&(const char *){self->packed[row]})
                             : frame_origin(self->parent, self->parent_rows[row]);
}

static const struct batch_ops OPS = {.load_vector = load_vector, .origin = origin};

struct expansion *expansion_begin(struct frame *parent, const struct plan_node *node,
                                  struct oper *next)
{
    struct task *task = parent->task;
    struct expansion *self = arena_alloc(&task->scratch, sizeof *self);
    if (!self) {
        error_no_memory(&task->error);
        return NULL;
    }
    self->batch = (struct batch){.ops = &OPS};
    self->widest_addition = 0;
    self->parent = parent;
    self->next = next;
    self->is_packed = node->side || node->outputs.count > 1;
    self->has_repeats = !node->side;
    self->has_origins = node->builds_input;
    self->width = node->side ? join_input(node, true).carried->count : node->outputs.count;
    self->unpacking = NULL;
    self->frame = frame_of(task, &self->batch, node->columns);
    self->frame.arena = task_borrow_arena(task);
    return self;
}

/* The most bytes that one of those rows has, in the columns that its source loads. */
static size_t widest_of(struct frame *source, struct selection rows)
{
    struct arena *scratch = &source->task->scratch, mark = *scratch;
    size_t sizes[BATCH_ROWS / MANY_REPEATS] = {0}, widest = 0;
    for (uint32_t slot = 0; slot < plan_slot_count(source->evaluator->plan); slot++) {
        if (source->columns[slot] == NO_COLUMN)
            continue;
        const struct vector *vector =
            batch_load_vector(source->batch, source->columns[slot], rows, scratch);
        for (uint32_t i = 0; i < rows.count; i++) {
            sizes[i] += rows_bound(&(struct columns){&vector, 1, rows.count}, i);
            widest = MAX(widest, sizes[i]);
        }
        arena_rewind(scratch, &mark);
    }
    return widest;
}

/* Counts what all expansions up to this one add, and those rows of the source that repeat much. */
static size_t widest_row(const struct expansion *self)
{
    const struct expansion *each = self;
    size_t added = self->widest_addition;
    bool has_repeats = self->has_repeats;
    while (each->parent->batch->ops == &OPS) {
        each = (const struct expansion *)each->parent->batch;
        added += each->widest_addition;
        has_repeats |= each->has_repeats;
    }
    uint16_t repeated[BATCH_ROWS / MANY_REPEATS];
    uint32_t count = 0;
    /* A row that is met twice in steps of this length has repeats, and none with many is missed. */
    for (uint32_t at = 0, last = UINT32_MAX; has_repeats && at < self->batch.count;
         at += MANY_REPEATS / 2) {
        uint16_t row = self->parent_rows[at];
        for (const struct expansion *from = self; from != each; row = from->parent_rows[row])
            from = (const struct expansion *)from->parent->batch;
        if (row == last && (!count || repeated[count - 1] != row))
            repeated[count++] = row;
        last = row;
    }
    return added + (count ? widest_of(each->parent, (struct selection){repeated, count}) : 0);
}

int expansion_flush(struct expansion *self)
{
    size_t most = MAX(MOST_BATCH_BYTES / (widest_row(self) + 1), 1);
    int status = 0;
    for (uint32_t left = self->batch.count; left && status == 0;) {
        uint32_t count = self->batch.count = (uint32_t)MIN(left, most);
        status = frame_push(&self->frame, self->next);
        self->unpacking = NULL;
        if (!(left -= count))
            break;
        memmove(self->parent_rows, self->parent_rows + count, left * sizeof *self->parent_rows);
        if (self->is_packed)
            memmove(self->packed, self->packed + count, left * sizeof *self->packed);
        else
            memmove(self->elements, self->elements + count, left * sizeof *self->elements);
    }
    self->batch.count = 0;
    return status;
}

int expansion_end(struct expansion *expansion, int status)
{
    if (status == 0)
        status = expansion_flush(expansion);
    task_return_arena(expansion->frame.task, &expansion->frame.arena);
    return status;
}
