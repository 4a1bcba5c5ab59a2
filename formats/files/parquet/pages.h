/* The pages of one column chunk, each read and decompressed only if it is opened. */
#pragma once

#include "engine/io/input.h"
#include "formats/files/parquet/footer.h"
#include "formats/files/parquet/page_codecs.h"

struct page_header {
    enum page_type type;
    uint32_t plain_bytes, stored_bytes;
    uint32_t value_count; /* with the nulls */
    enum encoding encoding;
    uint32_t repetition_bytes, definition_bytes; /* of a v2 page, where they are not compressed */
    bool is_compressed, has_checksum;
    bool has_old_repetitions, has_old_definitions; /* they are not in the usual runs */
    uint32_t checksum;
};

/* Set the first three; the rest starts zeroed. A failure with EINVAL gives just its cause. */
struct pages {
    struct input *input;
    struct page_codecs *codecs;
    struct error *err;
    enum page_codec codec;
    struct page_header header;
    uint64_t offset, end; /* of the page's body; of the chunk */
    struct text at_hand;  /* the chunk's bytes from `offset` on */
    struct buffer stored, plain;
};

/* `bytes` is the whole chunk, if the caller has read it; else NULL. */
void pages_begin(struct pages *pages, const struct column_chunk *chunk, const char *bytes);
/* Reads the next header. It is damage if there is none. */
int pages_next(struct pages *pages);
/* The levels that a v2 page has apart, and the rest. They last until the next call, with slack. */
int pages_open(struct pages *pages, struct text *levels, struct text *rest);
void pages_free(struct pages *pages);

#define DAMAGED_PAGE "a page is damaged"
