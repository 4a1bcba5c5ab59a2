/*
 * Hadoop's .snappy and .lz4 files. A block is its plain size and then chunks, each after its packed
 * size, until they make that much. All sizes are big-endian, and nothing has a checksum.
 */
#include "formats/codecs/hadoop.h"

#include "formats/codecs/compress.h"

#include <lz4.h>
#include <snappy-c.h>

/* Hadoop's own are 256 KiB. No byte of either codec makes more than 255. */
enum { MOST_CHUNK_BYTES = 64 << 20, BEST_RATIO = 255, SIZE_BYTES = 4 };

bool hadoop_has_magic(struct text start)
{
    return start.size < SIZE_BYTES || __builtin_bswap32(load_u32(start.data)) <= INT32_MAX / 4;
}

static size_t unpack_chunk(struct hadoop_reader *self, char *to, size_t room)
{
    struct text packed = {self->packed.data + SIZE_BYTES, self->packed.size - SIZE_BYTES};
    if (self->is_lz4) {
        int size = LZ4_decompress_safe(packed.data, to, (int)packed.size, (int)room);
        return (size_t)MAX(size, 0);
    }
    return snappy_uncompress(packed.data, packed.size, to, &room) == SNAPPY_OK ? room : 0;
}

/* How much `packed` must hold before there is more to do. */
static size_t bytes_needed(const struct hadoop_reader *self)
{
    return SIZE_BYTES + (self->block_left && self->packed.size >= SIZE_BYTES
                             ? __builtin_bswap32(load_u32(self->packed.data))
                             : 0);
}

static bool take_input(struct hadoop_reader *self, struct member_step *step)
{
    const struct decoder *decoder = &self->base.base;
    if (bytes_needed(self) > MOST_CHUNK_BYTES) {
        step->damage = "a chunk passes the limit of 64 MiB";
        return true;
    }
    step->used = MIN(bytes_needed(self) - self->packed.size, decoder->available);
    buffer_append(&self->packed, decoder->next, step->used);
    if (self->packed.failed || self->packed.size < bytes_needed(self))
        return !self->packed.failed;
    if (self->block_left) {
        size_t room = MIN(MIN(self->block_left, MOST_CHUNK_BYTES), self->packed.size * BEST_RATIO);
        self->plain.size = self->plain_taken = 0;
        if (!buffer_reserve(&self->plain, room))
            return false;
        self->plain.size = unpack_chunk(self, self->plain.data, room);
        self->block_left -= self->plain.size;
        step->damage = self->plain.size ? NULL : "a chunk is invalid";
    } else {
        self->block_left = __builtin_bswap32(load_u32(self->packed.data));
        step->ended = !self->block_left;
    }
    self->packed.size = 0;
    return true;
}

bool hadoop_advance(struct members *members, struct member_step *step)
{
    struct hadoop_reader *self = (struct hadoop_reader *)members;
    if (self->plain_taken == self->plain.size)
        return take_input(self, step);
    step->made = MIN(step->room, self->plain.size - self->plain_taken);
    memcpy(step->to, self->plain.data + self->plain_taken, step->made);
    self->plain_taken += step->made;
    step->ended = !self->block_left && self->plain_taken == self->plain.size;
    return true;
}

void hadoop_release(struct decoder *decoder)
{
    buffer_free(&((struct hadoop_reader *)decoder)->packed);
    buffer_free(&((struct hadoop_reader *)decoder)->plain);
}

static bool begin(struct members *members)
{
    return true;
}

static int decode(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err)
{
    static const struct member_ops ops = {.name = "Hadoop snappy",
                                          .size = sizeof(struct hadoop_reader),
                                          .has_magic = hadoop_has_magic,
                                          .begin = begin,
                                          .advance = hadoop_advance,
                                          .release = hadoop_release};
    return members_decode(&ops, stored, out, err);
}

const struct codec snappy_codec = {.extension = "snappy", .decode = decode};
