/* Writes a zip archive from start to end. libarchive would compress it on one thread. */
#pragma once

#include "engine/io/codec.h"

/* Set `stored` and `pool`; the rest starts zeroed. It must not move. */
struct zip_writer {
    struct output counter;
    struct output *stored;
    struct pool *pool; /* or NULL */
    uint64_t offset;
    struct buffer directory;
    uint16_t count;

    /* The member being written. */
    const char *name;
    uint64_t header_offset;
    struct encoder *encoder;
};

/* Ends any member before it. The name is borrowed until the next. */
int zip_writer_begin(struct zip_writer *zip, const char *name, struct error *err);
/* A member must stay below 4 GiB, and so must the archive. */
int zip_writer_write(struct zip_writer *zip, struct text bytes, struct error *err);
int zip_writer_finish(struct zip_writer *zip, struct error *err);
void zip_writer_free(struct zip_writer *zip);
