/* A codec turns stored bytes into the bytes that a format reads, from the start onwards. */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

struct reader {
    /* Returns some bytes, or 0 at the end. */
    ssize_t (*read)(struct reader *reader, char *to, size_t size, struct error *err);
    void (*close)(struct reader *reader); /* also closes the reader below it */
};

struct codec {
    const char *extension;
    /* On success the new reader owns `stored`. `setting` is the codec's own, such as an encoding.
     */
    int (*decode)(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err);
};
