/* The operator that summarizes a result's columns, and may keep its rows to be read once more. */
#pragma once

#include "engine/exec/core/pipeline.h"

struct spool {
    struct oper base;
    struct row_source source; /* of the rows kept, whose columns are its first slots */
    struct context *context;
    const struct expr_list *columns;
    enum summary_parts parts;
    const struct sink_type *sink_type; /* that the rows are kept for; NULL for a schema */
    struct summary *summaries;
    struct block_list blocks;
    const struct spill_block *unread;
};

#define SCOPED_SPOOL __attribute__((cleanup(spool_free))) struct spool

int spool_init(struct spool *spool, struct context *context, const struct expr_list *columns,
               const struct sink_type *sink_type, struct error *err);
void spool_free(struct spool *spool);
