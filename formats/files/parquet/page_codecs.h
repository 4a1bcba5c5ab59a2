#pragma once

#include "engine/base/bytes.h"
#include "formats/files/parquet/spec.h"

/* What the codecs keep from one page to the next. Starts zeroed. */
struct page_codecs {
    struct ZSTD_DCtx_s *zstd;
    struct inflate_state *inflater;
};

/*
 * Fills `to`, which is followed by slack. Returns 0; -EINVAL if the page does not give just `size`
 * bytes; -ENOTSUP for a codec that is not read; or -ENOMEM.
 */
int page_decompress(struct page_codecs *codecs, enum page_codec codec, struct text packed, char *to,
                    size_t size);
void page_codecs_free(struct page_codecs *codecs);
