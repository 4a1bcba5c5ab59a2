#include "formats/codecs/snappy.h"

#include "engine/base/alloc_guard.h"

#include <snappy-c.h>

struct packing {
    struct text plain;
    char *to;
    size_t size;
};

static int pack(void *context)
{
    struct packing *packing = context;
    return snappy_compress(packing->plain.data, packing->plain.size, packing->to, &packing->size);
}

void snappy_append(struct buffer *out, struct text plain)
{
    size_t most = snappy_max_compressed_length(plain.size);
    struct packing packing = {plain, buffer_reserve(out, most), most};
    if (packing.to && alloc_guard_run(pack, &packing, &(struct error){0}) == SNAPPY_OK)
        out->size += packing.size;
    else
        out->failed = true;
}
