/* A codec turns stored bytes into the bytes that a format reads, from the start onwards. */
#pragma once

#include "engine/base/pool.h"
#include "engine/io/output.h"

#include <sys/types.h>

struct reader {
    /* Returns some bytes, or 0 at the end. */
    ssize_t (*read)(struct reader *reader, char *to, size_t size, struct error *err);
    void (*close)(struct reader *reader); /* also closes the reader below it */
};

/* An output that passes other bytes on to the one below it. */
struct encoder {
    struct output output;
    int (*finish)(struct encoder *encoder, struct error *err);
    void (*close)(struct encoder *encoder);
};

struct codec {
    const char *extension;
    /* On success the new reader owns `stored`. `setting` is the codec's own, such as an encoding.
     */
    int (*decode)(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err);
    /* Optional. Its bytes depend neither on write sizes nor on `pool`, which may be NULL. */
    int (*encode)(struct output *stored, struct pool *pool, struct encoder **out,
                  struct error *err);
};
