/* The fast on plain 64-bit words. */
#include "engine/values/nested.h"
#include "formats/files/json/fast_scan.h"

#define SIMD_TARGET

ALWAYS_INLINE bool lead_matches(const struct lead *lead, const char *at)
{
    if (lead->doubt)
        return false;
    for (uint32_t done = 0; done < lead->size; done += 8)
        if (load_prefix(at + done, lead->size - done) !=
            load_prefix(lead->bytes + done, lead->size - done))
            return false;
    return true;
}

ALWAYS_INLINE const char *skip_plain(const char *at, bool stops_at_high)
{
    for (;; at += 8) {
        uint64_t word = load_u64(at);
        uint64_t stops =
            nested_string_stops(word) | (stops_at_high ? word & 0x8080808080808080 : 0);
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
}

ALWAYS_INLINE const char *skip_number(const char *at)
{
    return fast_scan_any_number(at);
}

#include "formats/files/json/fast_scan_loop.h"

const struct fast_scan_ops fast_scan_portable = {.take_records = take_records,
                                                 .skip_value = skip_any_value};
