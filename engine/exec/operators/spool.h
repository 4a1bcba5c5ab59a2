/*
 * The operator that summarizes a result's columns, and may keep its rows to be read once more.
 *
 * Given an output to hold, it keeps only the first rows of a large scan. Their summaries are the
 * guess with which it begins the sink, and later tasks encode their own rows. Every row is still
 * summarized, and once the sink would write anything differently, the run has to start again.
 */
#pragma once

#include "engine/exec/core/pipeline.h"

struct spool {
    struct oper base;
    struct row_source source; /* of the rows kept, whose columns are its first slots */
    struct context *context;
    const struct expr_list *columns;
    enum summary_parts parts;
    struct sink *sink; /* that the rows are kept for; NULL for a schema */
    struct summary *summaries;
    struct block_list blocks;
    const struct spill_block *unread;

    struct restartable *output; /* set by the caller to allow a guess */
    struct summary *guess;      /* NULL until the sink is begun; it owns nothing else */
    struct error begin_error;
    uint64_t spooled_bytes, tasks_seen;
    _Atomic uint64_t first_encoding_task;
};

#define SCOPED_SPOOL __attribute__((cleanup(spool_free))) struct spool

int spool_init(struct spool *spool, struct context *context, const struct expr_list *columns,
               struct sink *sink, struct error *err);
/* After a guess: gives the sink the rows that are still kept. */
int spool_flush(struct spool *spool, struct error *err);
void spool_free(struct spool *spool);
