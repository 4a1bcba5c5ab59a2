#include "formats/files/parquet/runs.h"

#include "engine/vectors/bit_packing.h"

enum { GROUP = 8, MOST_BITS = 32 };

static bool begin_run(struct runs *runs)
{
    uint64_t head;
    if (runs->bits > MOST_BITS || !text_take_varint(&runs->rest, &head) || head > UINT32_MAX)
        return false;
    runs->taken = 0;
    if (head & 1) {
        /* Some writers leave out what pads the last group. */
        size_t size = MIN(head / 2 * runs->bits, runs->rest.size);
        runs->left = runs->bits ? size * 8 / runs->bits : head / 2 * GROUP;
        runs->packed = text_take(&runs->rest, size);
        return true;
    }
    size_t size = (runs->bits + 7) / 8;
    const char *number = text_take(&runs->rest, size);
    runs->packed = NULL;
    runs->left = number ? head / 2 : 0;
    runs->number = number ? (int64_t)load_prefix(number, size) : 0;
    return number;
}

KERNEL void fill(int64_t *out, size_t count, int64_t number)
{
    for (size_t i = 0; i < count; i++)
        out[i] = number;
}

bool runs_take(struct runs *runs, size_t count, int64_t *out)
{
    while (count) {
        if (!runs->left && !begin_run(runs))
            return false;
        size_t some = MIN(count, runs->left);
        if (runs->packed)
            bits_unpack_range(runs->packed, runs->bits, runs->taken, some, out);
        else
            fill(out, some, runs->number);
        runs->taken += some;
        runs->left -= some;
        count -= some;
        out += some;
    }
    return true;
}

/* Some writers pack the levels of a column even if it has no null. */
static bool packs_only_ones(const struct runs *runs, size_t count)
{
    uint8_t all = UINT8_MAX;
    for (size_t at = runs->taken / 8; at < (runs->taken + count + 7) / 8; at++)
        all &= (uint8_t)runs->packed[at];
    return all == UINT8_MAX;
}

bool runs_take_same(struct runs *runs, size_t count, int64_t number)
{
    struct runs ahead = *runs;
    while (count) {
        if (!ahead.left && !begin_run(&ahead))
            return false;
        size_t some = MIN(count, ahead.left);
        if (ahead.packed ? ahead.bits != 1 || number != 1 || !packs_only_ones(&ahead, some)
                         : ahead.number != number)
            return false;
        ahead.taken += some;
        ahead.left -= some;
        count -= some;
    }
    *runs = ahead;
    return true;
}

static void append_packed(struct buffer *out, const uint16_t *numbers, size_t groups, unsigned bits)
{
    char *to = groups ? buffer_reserve(out, VARINT_MAX_BYTES + groups * bits) : NULL;
    if (!to)
        return;
    to = varint_put(to, groups << 1 | 1);
    for (; groups; groups--, numbers += GROUP, to += bits) {
        uint64_t low = 0, high = 0;
        for (unsigned i = 0; i < GROUP / 2; i++) {
            low |= (uint64_t)numbers[i] << i * bits;
            high |= (uint64_t)numbers[i + GROUP / 2] << i * bits;
        }
        uint128 both = low | (uint128)high << GROUP / 2 * bits;
        memcpy(to, &both, sizeof both);
    }
    buffer_commit(out, to);
}

static bool is_same_group(const uint16_t *numbers, uint16_t number)
{
    uint64_t four = number * 0x0001000100010001U;
    return load_u64(numbers) == four && load_u64(numbers + GROUP / 2) == four;
}

/* A run of one number is whole groups, and is written only if it saves bytes. */
void runs_append(struct buffer *out, uint16_t *numbers, size_t count, unsigned bits)
{
    size_t groups = (count + GROUP - 1) / GROUP, packed_from = 0;
    for (size_t i = count; i < groups * GROUP; i++)
        numbers[i] = numbers[count - 1];
    for (size_t group = 0, end; group < groups; group = MAX(end, group + 1)) {
        uint16_t number = numbers[group * GROUP];
        for (end = group; end < groups && is_same_group(numbers + end * GROUP, number);)
            end++;
        if ((end - group) * bits < 8 && end - group < groups)
            continue;
        append_packed(out, numbers + packed_from * GROUP, group - packed_from, bits);
        buffer_append_varint(out, (MIN(end * GROUP, count) - group * GROUP) << 1);
        buffer_append(out, &number, (bits + 7) / 8);
        packed_from = end;
    }
    append_packed(out, numbers + packed_from * GROUP, groups - packed_from, bits);
}
