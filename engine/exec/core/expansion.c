#include "engine/exec/core/expansion.h"

#include "engine/vectors/rows.h"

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

struct expansion *expansion_begin(struct frame *parent, const struct plan_node *node,
                                  struct oper *next)
{
    static const struct batch_ops ops = {.load_vector = load_vector, .origin = origin};
    struct task *task = parent->task;
    struct expansion *self = arena_alloc(&task->scratch, sizeof *self);
    if (!self) {
        error_no_memory(&task->error);
        return NULL;
    }
    self->batch = (struct batch){.ops = &ops};
    self->parent = parent;
    self->next = next;
    self->is_packed = node->side;
    self->has_repeats = !node->side;
    self->has_origins = node->builds_input;
    self->width = node->side ? join_input(node, true).carried->count : 1;
    self->unpacking = NULL;
    self->frame = frame_of(task, &self->batch, node->columns);
    self->frame.arena = task_borrow_arena(task);
    return self;
}

int expansion_flush(struct expansion *expansion)
{
    int status = frame_push(&expansion->frame, expansion->next);
    expansion->batch.count = 0;
    expansion->unpacking = NULL;
    return status;
}

int expansion_end(struct expansion *expansion, int status)
{
    if (status == 0)
        status = expansion_flush(expansion);
    task_return_arena(expansion->frame.task, &expansion->frame.arena);
    return status;
}
