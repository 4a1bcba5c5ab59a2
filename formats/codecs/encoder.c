#include "formats/codecs/encoder.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 512 << 10 };

static int write_bytes(struct output *output, struct text bytes, struct error *err)
{
    struct block_encoder *self = (struct block_encoder *)output;
    while (bytes.size) {
        if (compressor_next(&self->compressor)->plain.size == BLOCK_BYTES &&
            compressor_submit(&self->compressor, err) < 0)
            return error_status(err);
        struct buffer *plain = &compressor_next(&self->compressor)->plain;
        struct text part = {bytes.data, MIN(bytes.size, BLOCK_BYTES - plain->size)};
        if (!buffer_reserve(plain, BLOCK_BYTES - plain->size))
            return error_no_memory(err);
        buffer_append_text(plain, part);
        if (self->ops->add_to_checksum)
            self->checksum = self->ops->add_to_checksum(self->checksum, part);
        self->plain_bytes += part.size;
        text_take(&bytes, part.size);
    }
    return 0;
}

static int finish(struct encoder *encoder, struct error *err)
{
    struct block_encoder *self = (struct block_encoder *)encoder;
    compressor_next(&self->compressor)->is_last = true;
    if (compressor_submit(&self->compressor, err) < 0 ||
        compressor_drain(&self->compressor, err) < 0)
        return error_status(err);
    return self->ops->write_trailer ? self->ops->write_trailer(self, err) : 0;
}

static void close_encoder(struct encoder *encoder)
{
    compressor_free(&((struct block_encoder *)encoder)->compressor);
    free(encoder);
}

int block_encoder_open(const struct block_encoder_ops *ops, struct output *stored,
                       struct pool *pool, struct encoder **out, struct error *err)
{
    struct block_encoder *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct block_encoder){.base = {{write_bytes}, finish, close_encoder},
                                   .compressor = {.pool = pool,
                                                  .stored = stored,
                                                  .compress = ops->compress,
                                                  .free_state = ops->free_state},
                                   .ops = ops};
    /* It goes with the first block, so that a query that fails early has written nothing. */
    buffer_append_text(&compressor_next(&self->compressor)->packed, ops->header);
    *out = &self->base;
    return 0;
}
