#include "formats/files/parquet/pages.h"

#include <isa-l/crc.h>

enum { MOST_PAGE_BYTES = 1 << 30, MOST_HEADER_BYTES = 16 << 20, READ_AHEAD_BYTES = 2 << 10 };

void pages_begin(struct pages *pages, const struct column_chunk *chunk, const char *bytes)
{
    pages->codec = chunk->codec;
    pages->header.stored_bytes = 0;
    pages->offset = chunk->offset;
    pages->end = chunk->offset + chunk->size;
    pages->at_hand = (struct text){bytes, bytes ? chunk->size : 0};
}

static void advance(struct pages *pages, size_t size)
{
    pages->offset += size;
    if (!text_take(&pages->at_hand, size))
        pages->at_hand.size = 0;
}

/* Has `size` bytes at hand, or all that the chunk has left. A read takes in the next header too. */
static int fill(struct pages *pages, size_t size)
{
    size_t left = pages->end - pages->offset;
    if (pages->at_hand.size >= MIN(size, left))
        return 0;
    pages->stored.size = 0;
    ssize_t got = input_append(pages->input, &pages->stored, MIN(size + READ_AHEAD_BYTES, left),
                               pages->offset, pages->err);
    pages->at_hand = buffer_text(&pages->stored);
    return got < 0                         ? (int)got
           : (size_t)got < MIN(size, left) ? error_set(pages->err, EINVAL, "the file is cut short")
                                           : 0;
}

/* A dictionary's header starts as a v1 page's does. */
static void take_details(struct thrift *thrift, struct thrift_field details,
                         struct page_header *out)
{
    int64_t numbers[V2_IS_COMPRESSED + 1] = {[V2_IS_COMPRESSED] = true};
    FOR_THRIFT_FIELDS (field, thrift, details.type)
        if (field.id > 0 && field.id <= V2_IS_COMPRESSED && field.type <= THRIFT_I64)
            numbers[field.id] = thrift_count(thrift, field);
    bool is_v2 = details.id == HEADER_DATA_V2;
    out->value_count = (uint32_t)numbers[DATA_VALUES];
    out->encoding = (enum encoding)numbers[is_v2 ? V2_ENCODING : DATA_ENCODING];
    out->definition_bytes = is_v2 ? (uint32_t)numbers[V2_DEFINITION_BYTES] : 0;
    out->repetition_bytes = is_v2 ? (uint32_t)numbers[V2_REPETITION_BYTES] : 0;
    out->is_compressed = !is_v2 || numbers[V2_IS_COMPRESSED];
    out->has_old_definitions = !is_v2 && numbers[DATA_DEFINITION_ENCODING] != ENCODING_RLE;
    out->has_old_repetitions = !is_v2 && numbers[DATA_REPETITION_ENCODING] != ENCODING_RLE;
}

static struct page_header take_header(struct thrift *thrift)
{
    struct page_header header = {0};
    FOR_THRIFT_FIELDS (field, thrift, THRIFT_STRUCT) {
        if (field.id == HEADER_TYPE)
            header.type = thrift_count(thrift, field);
        else if (field.id == HEADER_PLAIN_BYTES || field.id == HEADER_STORED_BYTES)
            *(field.id == HEADER_PLAIN_BYTES ? &header.plain_bytes : &header.stored_bytes) =
                thrift_count(thrift, field);
        else if (field.id == HEADER_DATA || field.id == HEADER_DICTIONARY ||
                 field.id == HEADER_DATA_V2)
            take_details(thrift, field, &header);
        else if (field.id == HEADER_CHECKSUM)
            header.checksum = (uint32_t)thrift_number(thrift, field);
        header.has_checksum |= field.id == HEADER_CHECKSUM;
    }
    return header;
}

int pages_next(struct pages *pages)
{
    advance(pages, pages->header.stored_bytes);
    for (size_t size = 1;; size = 4 * pages->at_hand.size) {
        if (fill(pages, size) < 0)
            return error_status(pages->err);
        struct thrift thrift = {pages->at_hand, false};
        pages->header = take_header(&thrift);
        if (!thrift.has_failed) {
            advance(pages, pages->at_hand.size - thrift.rest.size);
            break;
        }
        if (pages->at_hand.size >= MIN(pages->end - pages->offset, MOST_HEADER_BYTES))
            return error_set(pages->err, EINVAL, DAMAGED_PAGE ", or missing");
    }
    const struct page_header *header = &pages->header;
    if (header->stored_bytes > pages->end - pages->offset ||
        header->repetition_bytes + header->definition_bytes >
            MIN(header->stored_bytes, header->plain_bytes))
        return error_set(pages->err, EINVAL, DAMAGED_PAGE ": its sizes are impossible");
    return 0;
}

static int decompress(struct pages *pages, struct text *bytes, size_t size)
{
    pages->plain.size = 0;
    char *to = buffer_reserve(&pages->plain, size);
    int status = to ? page_decompress(pages->codecs, pages->codec, *bytes, to, size) : -ENOMEM;
    *bytes = (struct text){to, size};
    if (status == -ENOTSUP)
        return error_set(pages->err, EINVAL, "it is compressed with %s, which siftfs does not read",
                         pages->codec == PAGE_LZO ? "LZO" : "an unknown codec");
    return status == -ENOMEM ? error_no_memory(pages->err)
           : status ? error_set(pages->err, EINVAL, DAMAGED_PAGE ": it does not decompress")
                    : 0;
}

int pages_open(struct pages *pages, struct text *levels, struct text *rest)
{
    const struct page_header *header = &pages->header;
    if (MAX(header->plain_bytes, header->stored_bytes) > MOST_PAGE_BYTES)
        return error_set(pages->err, EINVAL, "a page passes the limit of 1 GiB");
    if (fill(pages, header->stored_bytes) < 0)
        return error_status(pages->err);
    *rest = (struct text){pages->at_hand.data, header->stored_bytes};
    if (header->has_checksum &&
        crc32_gzip_refl(0, (const uint8_t *)rest->data, rest->size) != header->checksum)
        return error_set(pages->err, EINVAL, DAMAGED_PAGE ": its checksum is wrong");
    levels->size = header->repetition_bytes + header->definition_bytes;
    levels->data = text_take(rest, levels->size);
    /* A page of only nulls may have no bytes to decompress. */
    if (pages->codec == PAGE_UNCOMPRESSED || !header->is_compressed || !rest->size)
        return 0;
    return decompress(pages, rest, header->plain_bytes - levels->size);
}

void pages_free(struct pages *pages)
{
    buffer_free(&pages->stored);
    buffer_free(&pages->plain);
}
