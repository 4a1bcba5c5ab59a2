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
/*
 * Markers are missing, except in text. A sink that stores them for later still has them checked.
 * `type` may be NULL. A failure sets the task's error.
 */
struct columns columns_for_sink(struct frame *frame, const struct columns *columns,
                                const struct sink_type *type);
