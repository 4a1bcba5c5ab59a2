#include "engine/base/lane.h"
#include "formats/files/xml/marks.h"

#define SIMD_FUNCTION ALWAYS_INLINE
#define lane_bits short_lane_bits_portable

typedef short_lane lane;

#include "formats/files/xml/marks_loop.h"

uint32_t marks_find_portable(struct text block, char quote, uint32_t *marks)
{
    return marks_find(block, quote, marks);
}
