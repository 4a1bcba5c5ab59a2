#include "formats/codecs/compressor.h"

static void run(struct pool_job *job)
{
    struct compressor_block *block = CONTAINER_OF(job, struct compressor_block, job);
    block->compressor->compress(block);
}

static struct compressor_block *take_oldest(struct compressor *compressor)
{
    compressor->written++;
    return compressor_last_written(compressor);
}

/* False if no worker had started on the block. The caller may itself be the only worker. */
static bool wait_for(struct compressor *compressor, struct compressor_block *block)
{
    if (!compressor->pool || pool_withdraw(compressor->pool, &block->job))
        return false;
    pool_wait(compressor->pool, &block->job);
    return true;
}

static int write_oldest(struct compressor *compressor, struct error *err)
{
    struct compressor_block *block = take_oldest(compressor);
    if (!wait_for(compressor, block))
        compressor->compress(block);
    int status = output_write_buffer(compressor->stored, &block->packed, err);
    block->plain.size = block->packed.size = block->records = 0;
    return status;
}

int compressor_submit(struct compressor *compressor, struct error *err)
{
    struct compressor_block *block = compressor_next(compressor);
    if (buffer_check(&block->plain, err) < 0)
        return error_status(err);
    block->compressor = compressor;
    block->job.run = run;
    if (compressor->pool)
        pool_submit(compressor->pool, &block->job);
    bool is_full =
        ++compressor->submitted - compressor->written == compressor_block_count(compressor);
    return is_full ? write_oldest(compressor, err) : 0;
}

int compressor_drain(struct compressor *compressor, struct error *err)
{
    while (compressor->written < compressor->submitted)
        if (write_oldest(compressor, err) < 0)
            return error_status(err);
    return 0;
}

void compressor_free(struct compressor *compressor)
{
    while (compressor->written < compressor->submitted)
        wait_for(compressor, take_oldest(compressor));
    for (size_t i = 0; i < COMPRESSOR_BLOCKS; i++) {
        struct compressor_block *block = &compressor->blocks[i];
        buffer_free(&block->plain);
        buffer_free(&block->packed);
        if (block->state)
            compressor->free_state(block->state);
    }
}
