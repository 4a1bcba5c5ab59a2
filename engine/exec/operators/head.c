/*
 * Passes the first so many rows. A task may pass as many as were still wanted when it started; the
 * one that turns out to cross the limit is redone with the right number.
 */
#include "engine/exec/core/frame.h"
#include "engine/exec/operators/operators.h"
#include "engine/exec/operators/rejects.h"

#include <stdlib.h>

struct head {
    struct oper base;
    uint32_t place;
    uint64_t wanted;
};

static int push(struct oper *self, struct frame *frame)
{
    struct task *task = frame->task;
    struct quota *quota = &task->quotas[((struct head *)self)->place];
    frame->count = (uint32_t)MIN(frame->count, quota->allowed - quota->used);
    quota->used += frame->count;
    if (quota->used < quota->allowed)
        return self->next->ops->push(self->next, frame);
    /* Whatever went wrong so far did so in rows past the last one wanted. */
    task->fault.code = 0;
    if (!frame->count)
        return STOP;
    if (task->pipeline->source->in_input_order)
        rejects_drop_after(&task->rejects, frame_origin(frame, frame->rows[frame->count - 1]));
    int status = self->next->ops->push(self->next, frame);
    return status ? status : STOP;
}

static void prepare(struct oper *self, struct task *task)
{
    const struct head *head = (struct head *)self;
    task->quotas[head->place] = (struct quota){.allowed = head->wanted};
}

static bool confirm(struct oper *self, struct task *task)
{
    const struct head *head = (struct head *)self;
    struct quota quota = task->quotas[head->place];
    if (!head->wanted)
        task->fault.code = 0;
    return quota.allowed == head->wanted || quota.used < head->wanted;
}

static int commit(struct oper *self, struct task *task, struct error *err)
{
    struct head *head = (struct head *)self;
    head->wanted -= task->quotas[head->place].used;
    return head->wanted ? 0 : STOP;
}

struct oper *head_new(const struct plan_node *node, uint32_t place)
{
    static const struct oper_ops ops = {.push = push,
                                        .prepare = prepare,
                                        .confirm = confirm,
                                        .commit = commit,
                                        .release = oper_free};
    struct head *head = malloc(sizeof *head);
    if (head)
        *head = (struct head){{.ops = &ops}, place, node->limit};
    return (struct oper *)head;
}
