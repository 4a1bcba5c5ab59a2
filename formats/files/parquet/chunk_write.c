#include "formats/files/parquet/chunk_write.h"

#include "formats/codecs/snappy.h"
#include "formats/files/parquet/runs.h"

#include <isa-l/crc.h>

enum { PAGE_ROWS = 1 << 15 };

static void append_page(struct chunk_writer *self, enum page_type type, size_t count,
                        enum encoding encoding, struct text plain, struct written_chunk *chunk,
                        struct buffer *out)
{
    size_t start = out->size;
    self->packed.size = 0;
    snappy_append(&self->packed, plain);
    struct thrift_writer header = {out, 0};
    thrift_put_i32(&header, HEADER_TYPE, type);
    thrift_put_i32(&header, HEADER_PLAIN_BYTES, (int64_t)plain.size);
    thrift_put_i32(&header, HEADER_STORED_BYTES, (int64_t)self->packed.size);
    thrift_put_i32(
        &header, HEADER_CHECKSUM,
        (int32_t)crc32_gzip_refl(0, (const uint8_t *)self->packed.data, self->packed.size));
    struct thrift_writer details =
        thrift_put_struct(&header, type == PAGE_DATA ? HEADER_DATA : HEADER_DICTIONARY);
    thrift_put_i32(&details, DATA_VALUES, (int64_t)count);
    thrift_put_i32(&details, DATA_ENCODING, encoding);
    if (type == PAGE_DATA) {
        thrift_put_i32(&details, DATA_DEFINITION_ENCODING, ENCODING_RLE);
        thrift_put_i32(&details, DATA_REPETITION_ENCODING, ENCODING_RLE);
    }
    thrift_end(&details);
    thrift_end(&header);
    chunk->plain_bytes += out->size - start + plain.size;
    buffer_append_text(out, buffer_text(&self->packed));
    chunk->stored_bytes += out->size - start;
    out->failed |= self->packed.failed || self->page.failed || self->levels.failed;
}

static void append_levels(struct chunk_writer *self, struct text levels, uint32_t greatest)
{
    uint16_t *numbers =
        greatest ? (void *)buffer_reserve(&self->levels, (levels.size + 8) * sizeof *numbers)
                 : NULL;
    if (!numbers)
        return;
    for (size_t i = 0; i < levels.size; i++)
        numbers[i] = (uint8_t)levels.data[i];
    size_t start = self->page.size + sizeof(uint32_t);
    buffer_fill(&self->page, 0, sizeof(uint32_t));
    runs_append(&self->page, numbers, levels.size, bits_for(greatest));
    if (!self->page.failed)
        store_u32(self->page.data + start - sizeof(uint32_t), (uint32_t)(self->page.size - start));
}

static void append_truths(struct buffer *page, struct text truths)
{
    for (size_t at = 0; at < truths.size; at += 8)
        buffer_append_byte(
            page,
            (char)(load_prefix(truths.data + at, truths.size - at) * 0x0102040810204080 >> 56));
}

/* runs_append() pads the last group, over what are the next page's codes. */
static void append_codes(struct chunk_writer *self, uint16_t *codes, size_t count)
{
    uint16_t next[8];
    unsigned bits = bits_for((self->coding.count - 1) | 1);
    memcpy(next, codes + count, sizeof next);
    buffer_append_byte(&self->page, (char)bits);
    runs_append(&self->page, codes, count, bits);
    memcpy(codes + count, next, sizeof next);
}

static void write_statistics(const struct node *leaf, struct text values, size_t nulls,
                             struct buffer *out)
{
    struct thrift_writer statistics = {out, 0};
    struct text least, greatest;
    out->size = 0;
    thrift_put_i64(&statistics, STATISTICS_NULLS, (int64_t)nulls);
    if (plain_find_bounds(leaf, values, &least, &greatest)) {
        thrift_put_bytes(&statistics, STATISTICS_GREATEST, greatest);
        thrift_put_bytes(&statistics, STATISTICS_LEAST, least);
    }
    thrift_end(&statistics);
}

void chunk_write(struct chunk_writer *self, const struct node *leaf, struct entries entries,
                 struct written_chunk *chunk, struct buffer *out)
{
    struct coding *coding = &self->coding;
    size_t count = entries_count_values(&entries, leaf);
    uint16_t *codes = coding_find(coding, leaf, entries.values, count)
                          ? BUFFER_ITEMS(&coding->codes, uint16_t)
                          : NULL;
    *chunk = (struct written_chunk){entries.definitions.size, .statistics = chunk->statistics};
    write_statistics(leaf, codes ? buffer_text(&coding->entries) : entries.values,
                     chunk->entry_count - count, &chunk->statistics);
    out->failed |= chunk->statistics.failed || coding->slots.failed || coding->codes.failed ||
                   coding->entries.failed;
    if (codes)
        append_page(self, PAGE_DICTIONARY, coding->count, ENCODING_PLAIN,
                    buffer_text(&coding->entries), chunk, out);
    chunk->dictionary_bytes = chunk->stored_bytes;
    /* With codes the values go unused, so any of one width spare a walk over them. */
    struct node walked = *leaf;
    walked.physical = codes ? PHYSICAL_BOOLEAN : leaf->physical;
    while (entries.definitions.size && !out->failed) {
        struct entries own = entries_take_rows(&entries, &walked, PAGE_ROWS);
        self->page.size = 0;
        append_levels(self, own.repetitions, leaf->repetition);
        append_levels(self, own.definitions, leaf->definition);
        if (codes) {
            append_codes(self, codes, entries_count_values(&own, leaf));
            codes += entries_count_values(&own, leaf);
        } else if (leaf->physical == PHYSICAL_BOOLEAN) {
            append_truths(&self->page, own.values);
        } else {
            buffer_append_text(&self->page, own.values);
        }
        append_page(self, PAGE_DATA, own.definitions.size,
                    codes ? ENCODING_DICTIONARY : ENCODING_PLAIN, buffer_text(&self->page), chunk,
                    out);
    }
}

void chunk_describe(const struct written_chunk *chunk, const struct node *leaf, struct text path,
                    uint64_t offset, struct buffer *out)
{
    static const uint8_t encodings[] = {ENCODING_PLAIN, ENCODING_RLE, ENCODING_DICTIONARY};
    size_t encoding_count = chunk->dictionary_bytes ? 3 : 2;
    struct thrift_writer column = {out, 0};
    thrift_put_i64(&column, CHUNK_OFFSET, 0);
    struct thrift_writer meta = thrift_put_struct(&column, CHUNK_META);
    thrift_put_i32(&meta, META_TYPE, leaf->physical);
    thrift_put_list(&meta, META_ENCODINGS, THRIFT_I32, encoding_count);
    for (size_t i = 0; i < encoding_count; i++)
        buffer_append_zigzag(out, encodings[i]);
    buffer_append_text(out, path);
    meta.last_id = META_PATH;
    thrift_put_i32(&meta, META_CODEC, PAGE_SNAPPY);
    thrift_put_i64(&meta, META_VALUES, (int64_t)chunk->entry_count);
    thrift_put_i64(&meta, META_PLAIN_BYTES, (int64_t)chunk->plain_bytes);
    thrift_put_i64(&meta, META_STORED_BYTES, (int64_t)chunk->stored_bytes);
    thrift_put_i64(&meta, META_DATA_OFFSET, (int64_t)(offset + chunk->dictionary_bytes));
    if (chunk->dictionary_bytes)
        thrift_put_i64(&meta, META_DICTIONARY_OFFSET, (int64_t)offset);
    thrift_put_field(&meta, META_STATISTICS, THRIFT_STRUCT);
    buffer_append_text(out, buffer_text(&chunk->statistics));
    thrift_end(&meta);
    thrift_end(&column);
}

void chunk_writer_free(struct chunk_writer *self)
{
    coding_free(&self->coding);
    buffer_free(&self->page);
    buffer_free(&self->packed);
    buffer_free(&self->levels);
}
