/* What a compressed file holds, as a stream. */
#pragma once

#include "engine/io/codec.h"
#include "engine/io/store.h"

struct unpacked;

/*
 * Without a `scratch_folder` it is decoded as it is read, and going back is slow. With one, what
 * has been decoded is kept in a file there. More than `most_bytes` is an error.
 */
struct unpacked *unpacked_new(const struct codec *codec, uint64_t most_bytes,
                              const char *scratch_folder, struct error *err);
/* `packed` is any stream of the file. Any thread may call. Short only at the end. */
ssize_t unpacked_read_at(struct unpacked *unpacked, struct stream *packed, void *to, size_t size,
                         uint64_t offset, struct error *err);
void unpacked_free(struct unpacked *unpacked); /* accepts NULL */
