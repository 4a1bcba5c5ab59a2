#include "formats/files/parquet/delta.h"

#include "engine/vectors/bit_packing.h"
#include "formats/files/parquet/thrift.h"

bool delta_begin(struct delta *delta, struct text bytes)
{
    uint64_t per_block, first;
    *delta = (struct delta){.rest = bytes, .is_at_first = true};
    if (!text_take_varint(&delta->rest, &per_block) ||
        !text_take_varint(&delta->rest, &delta->parts_per_block) ||
        !text_take_varint(&delta->rest, &delta->left) || !text_take_varint(&delta->rest, &first) ||
        per_block > INT32_MAX || !delta->parts_per_block)
        return false;
    delta->per_part = per_block / delta->parts_per_block;
    delta->last = (uint64_t)zigzag_decode(first);
    return delta->per_part && delta->per_part % 8 == 0;
}

static bool begin_part(struct delta *delta)
{
    uint64_t least;
    if (delta->parts_left) {
        delta->widths++;
    } else if (text_take_varint(&delta->rest, &least) &&
               (delta->widths = text_take(&delta->rest, delta->parts_per_block))) {
        delta->least_step = (uint64_t)zigzag_decode(least);
        delta->parts_left = delta->parts_per_block;
    } else {
        return false;
    }
    size_t bits = (uint8_t)*delta->widths, size = MIN(delta->per_part * bits / 8, delta->rest.size);
    delta->parts_left--;
    delta->left_in_part = delta->per_part;
    delta->packed = text_take(&delta->rest, size);
    return bits <= 64 && size * 8 >= MIN(delta->left, delta->per_part) * bits;
}

bool delta_take(struct delta *delta, size_t count, int64_t *out)
{
    if (count > delta->left)
        return false;
    if (count && delta->is_at_first) {
        *out++ = (int64_t)delta->last;
        delta->is_at_first = false;
        delta->left--;
        count--;
    }
    while (count) {
        if (!delta->left_in_part && !begin_part(delta))
            return false;
        size_t some = MIN(count, delta->left_in_part);
        uint64_t last = delta->last, least_step = delta->least_step;
        bits_unpack_range(delta->packed, (uint8_t)*delta->widths,
                          delta->per_part - delta->left_in_part, some, out);
        for (size_t i = 0; i < some; i++)
            out[i] = (int64_t)(last += (uint64_t)out[i] + least_step);
        delta->last = last;
        delta->left_in_part -= some;
        delta->left -= some;
        count -= some;
        out += some;
    }
    return true;
}

bool delta_find_end(struct delta delta, struct text *out)
{
    for (delta.left -= delta.left > 0; delta.left; delta.left -= MIN(delta.left, delta.per_part))
        if (!begin_part(&delta))
            return false;
    *out = delta.rest;
    return true;
}
