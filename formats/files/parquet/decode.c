#include "formats/files/parquet/decode.h"

#include "engine/base/limits.h"
#include "engine/vectors/bit_packing.h"

bool encoding_suits(enum encoding encoding, const struct node *leaf)
{
    switch (encoding) {
    case ENCODING_RLE:
        return leaf->physical == PHYSICAL_BOOLEAN;
    case ENCODING_DELTA:
        return leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
    case ENCODING_DELTA_LENGTHS:
    case ENCODING_DELTA_BYTES:
        return leaf->physical >= PHYSICAL_BYTES;
    case ENCODING_STREAM_SPLIT:
        return leaf->physical != PHYSICAL_BOOLEAN && leaf->physical != PHYSICAL_BYTES;
    default:
        return encoding == ENCODING_PLAIN || encoding_has_codes(encoding);
    }
}

/* Leaves `rest` past the numbers. If they are damaged, there are none to take. */
static void begin_delta(struct delta *delta, struct text *rest)
{
    if (!delta_begin(delta, *rest) || !delta_find_end(*delta, rest))
        delta->left = 0;
}

void decoder_begin(struct value_decoder *decoder, const struct node *leaf, enum encoding encoding,
                   struct text bytes)
{
    *decoder = (struct value_decoder){leaf, encoding, bytes, .previous = decoder->previous};
    decoder->previous.size = 0;
    if (encoding_has_codes(encoding) && text_take(&decoder->rest, 1))
        decoder->runs = (struct runs){decoder->rest, .bits = (uint8_t)*bytes.data};
    if (encoding == ENCODING_RLE && text_take(&decoder->rest, sizeof(uint32_t)))
        decoder->runs = (struct runs){decoder->rest, .bits = 1};
    if (encoding == ENCODING_DELTA_BYTES)
        begin_delta(&decoder->prefixes, &decoder->rest);
    if (encoding >= ENCODING_DELTA && encoding <= ENCODING_DELTA_BYTES)
        begin_delta(&decoder->numbers, &decoder->rest);
}

KERNEL void widen(const char *restrict from, size_t count, int64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (int32_t)load_u32(from + 4 * i);
}

KERNEL void wrap_to_32_bits(int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = (int32_t)numbers[i];
}

/* `from` has values of one width, side by side. */
static void take_fixed(const struct node *leaf, const char *from, size_t count,
                       struct stored_values out)
{
    uint32_t width = leaf_width(leaf);
    if (!leaf_has_bytes(leaf) && width == sizeof(int32_t))
        widen(from, count, out.words);
    else if (!leaf_has_bytes(leaf))
        memcpy(out.words, from, count * width);
    for (size_t i = 0; leaf_has_bytes(leaf) && i < count; i++) {
        out.texts[i] = from + i * width;
        out.sizes[i] = width;
    }
}

static bool take_sized(struct text *rest, size_t count, struct stored_values out)
{
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t size = load_u32(rest->data + at);
        out.texts[i] = rest->data + at + sizeof size;
        out.sizes[i] = size;
        if (UNLIKELY((at += sizeof size + size) > rest->size))
            return false;
    }
    return text_take(rest, at);
}

static bool take_plain(struct value_decoder *decoder, size_t count, struct stored_values out)
{
    const struct node *leaf = decoder->leaf;
    if (leaf->physical == PHYSICAL_BYTES)
        return take_sized(&decoder->rest, count, out);
    if (leaf->physical == PHYSICAL_BOOLEAN) {
        if ((decoder->taken + count + 7) / 8 > decoder->rest.size)
            return false;
        bits_unpack_range(decoder->rest.data, 1, decoder->taken, count, out.words);
        return true;
    }
    const char *from = text_take(&decoder->rest, count * leaf_width(leaf));
    if (from)
        take_fixed(leaf, from, count, out);
    return from;
}

/* Each byte of a value lies in a stream of its own. */
static bool take_split(struct value_decoder *decoder, size_t count, struct stored_values out,
                       struct arena *arena)
{
    size_t width = leaf_width(decoder->leaf), total = decoder->rest.size / width;
    char *joined = decoder->taken + count <= total && total * width == decoder->rest.size
                       ? arena_alloc(arena, count * width)
                       : NULL;
    for (size_t byte = 0; joined && byte < width; byte++) {
        const char *stream = decoder->rest.data + byte * total + decoder->taken;
        for (size_t i = 0; i < count; i++)
            joined[i * width + byte] = stream[i];
    }
    if (joined)
        take_fixed(decoder->leaf, joined, count, out);
    return joined;
}

static bool take_by_lengths(struct value_decoder *decoder, size_t count, struct stored_values out)
{
    if (!delta_take(&decoder->numbers, count, out.words))
        return false;
    for (size_t i = 0; i < count; i++) {
        out.sizes[i] = (uint32_t)out.words[i];
        if (!(out.texts[i] = text_take(&decoder->rest, out.sizes[i])))
            return false;
    }
    return true;
}

/* The values are suffixes, each to follow a start of the one before. */
static bool add_prefixes(struct value_decoder *decoder, size_t count, struct stored_values out,
                         struct arena *arena)
{
    int64_t *prefixes = arena_alloc(arena, count * sizeof *prefixes);
    if (!prefixes || !buffer_reserve(&decoder->previous, 1) ||
        !delta_take(&decoder->prefixes, count, prefixes))
        return false;
    struct text previous = buffer_text(&decoder->previous);
    for (size_t i = 0; i < count; i++) {
        size_t shared = (uint32_t)prefixes[i], size = shared + out.sizes[i];
        char *to = shared <= previous.size && arena->used_bytes + size < 16U * LIMIT_RECORD_BYTES
                       ? arena_alloc(arena, size)
                       : NULL;
        if (!to)
            return false;
        memcpy(mempcpy(to, previous.data, shared), out.texts[i], out.sizes[i]);
        previous = (struct text){out.texts[i] = to, out.sizes[i] = (uint32_t)size};
    }
    decoder->previous.size = 0;
    buffer_append_text(&decoder->previous, previous);
    return !decoder->previous.failed;
}

static bool take_deltas(struct value_decoder *decoder, size_t count, struct stored_values out,
                        struct arena *arena)
{
    const struct node *leaf = decoder->leaf;
    if (decoder->encoding == ENCODING_DELTA) {
        if (!delta_take(&decoder->numbers, count, out.words))
            return false;
        if (leaf->physical == PHYSICAL_INT32)
            wrap_to_32_bits(out.words, count);
        return true;
    }
    bool is_sound =
        take_by_lengths(decoder, count, out) &&
        (decoder->encoding == ENCODING_DELTA_LENGTHS || add_prefixes(decoder, count, out, arena));
    for (size_t i = 0; is_sound && leaf->physical == PHYSICAL_FIXED && i < count; i++)
        is_sound = out.sizes[i] == leaf->type.size;
    return is_sound;
}

bool decoder_take(struct value_decoder *decoder, size_t count, struct stored_values out,
                  struct arena *arena)
{
    enum encoding encoding = decoder->encoding;
    bool is_sound = !count                              ? true
                    : encoding == ENCODING_PLAIN        ? take_plain(decoder, count, out)
                    : encoding == ENCODING_STREAM_SPLIT ? take_split(decoder, count, out, arena)
                    : encoding == ENCODING_RLE || encoding_has_codes(encoding)
                        ? runs_take(&decoder->runs, count, out.words)
                        : take_deltas(decoder, count, out, arena);
    decoder->taken += count;
    arena->failed |= decoder->previous.failed;
    return is_sound;
}
