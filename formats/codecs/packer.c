#include "formats/codecs/packer.h"

#include <stdlib.h>

static int write_bytes(struct output *output, struct text bytes, struct error *err)
{
    struct packer *packer = (struct packer *)output;
    while (bytes.size) {
        if (packer->size == sizeof packer->block) {
            if (packer->pack(packer, false, err) < 0)
                return error_status(err);
            packer->size = 0;
        }
        size_t part = MIN(bytes.size, sizeof packer->block - packer->size);
        memcpy(packer->block + packer->size, bytes.data, part);
        packer->size += part;
        bytes = (struct text){bytes.data + part, bytes.size - part};
    }
    return 0;
}

static int finish(struct encoder *encoder, struct error *err)
{
    struct packer *packer = (struct packer *)encoder;
    return packer->pack(packer, true, err);
}

void *packer_new(struct output *stored, size_t size, struct error *err)
{
    struct packer *packer = calloc(1, size);
    if (!packer) {
        error_no_memory(err);
        return NULL;
    }
    packer->base = (struct encoder){.output.write = write_bytes, .finish = finish};
    packer->stored = stored;
    return packer;
}

int packer_store(struct packer *packer, size_t size, struct error *err)
{
    struct output *stored = packer->stored;
    return size ? stored->write(stored, (struct text){packer->packed, size}, err) : 0;
}
