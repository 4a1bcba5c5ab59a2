/* The operator that ends a query: it gives the rows to a sink, or with no sink only counts them. */
#pragma once

#include "engine/exec/core/pipeline.h"

struct writer {
    struct oper base;
    struct context *context;
    struct sink *sink;
    const struct expr_list *columns;
    bool in_source_order; /* the columns are the first slots, one after another */
    uint64_t rows;
};

void writer_init(struct writer *writer, struct context *context, struct sink *sink,
                 const struct expr_list *columns);
/* Appends the parts that the task has encoded, and frees them. */
int sink_append_blocks(struct sink *sink, struct task *task, struct error *err);
/* Encodes and appends the rows of a source whose first slots are the sink's columns. */
int sink_append_source(struct sink *sink, struct context *context, struct row_source *source,
                       struct error *err);
/* The times as text, if the plan has a zone. A failure sets the task's error. */
struct columns columns_in_zone(struct frame *frame, const struct columns *columns);
/*
 * Markers are missing, except in text. A sink that stores them for later still has them checked.
 * `type` may be NULL. A failure sets the task's error.
 */
struct columns columns_for_sink(struct frame *frame, const struct columns *columns,
                                const struct sink_type *type);
